package simswarm

import "syscall"

// holdPort binds a stopped node's port without listening. Connections are refused as before and the node can
// listen there again, but the kernel gives the port to nobody else. A failure only loses that protection.
func holdPort(port int) (release func()) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	return func() { _ = syscall.Close(fd) }
}
