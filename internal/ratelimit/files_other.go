//go:build !unix

package ratelimit

import "math"

// OpenFiles returns how many files the process may have open, which only Unix limits.
func OpenFiles() int { return math.MaxInt32 }
