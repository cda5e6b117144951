package testenv

import (
	"net"
	"testing"
)

// Listen opens a TCP listener on the host, which lasts until the test ends.
func (h *Host) Listen(t testing.TB, addr string) (listener net.Listener) {
	t.Helper()
	err := h.inside(func() (err error) {
		listener, err = net.Listen("tcp4", addr)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
