//go:build !linux

package simswarm

// holdPort does nothing: only on Linux does a bound port both refuse connections and let its node listen again.
func holdPort(int) (release func()) { return func() {} }
