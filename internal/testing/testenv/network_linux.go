package testenv

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Network is a set of network namespaces on one bridge. None of them has a route out, or to the test's own namespace.
type Network struct {
	bridge *Host
	hosts  int
}

// Host is a network namespace. Its link to the others is eth0.
type Host struct {
	// IP is the address of eth0.
	IP string

	network *Network
	holder  int    // the process that keeps the namespace alive
	port    string // the bridge's end of eth0
}

// NewNetwork makes a network that lasts until the test ends. Without root it skips the test.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	n := &Network{bridge: newNamespace(t)}
	n.bridge.Run(t, "ip link add name bridge0 up type bridge")
	return n
}

func newNamespace(t testing.TB) *Host {
	t.Helper()
	cmd := exec.Command("cat") // it ends with its input, so even a killed test leaves no namespace behind
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	h := &Host{holder: Start(t, cmd).Process.Pid}
	h.Run(t, "ip link set lo up")
	return h
}

// Host adds a host with an IPv4 address. It reaches the other hosts of its /24.
func (n *Network) Host(t testing.TB, ip string) *Host {
	t.Helper()
	h := newNamespace(t)
	n.hosts++
	h.IP, h.network, h.port = ip, n, "port"+strconv.Itoa(n.hosts)
	n.bridge.Run(t, fmt.Sprintf("ip link add name %s up master bridge0 type veth peer name eth0 netns %d", h.port, h.holder))
	h.Run(t, "ip address add "+ip+"/24 dev eth0")
	h.Run(t, "ip link set eth0 up")
	return h
}

// Namespace returns the file that stands for the host, as nsenter --net takes it.
func (h *Host) Namespace() string { return fmt.Sprintf("/proc/%d/ns/net", h.holder) }

// Enter changes a command that has not been started so that it runs on the host, and returns it.
func (h *Host) Enter(t testing.TB, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	cmd.Args = append([]string{"nsenter", "--net=" + h.Namespace(), "--", cmd.Path}, cmd.Args[1:]...)
	cmd.Path = Program(t, "nsenter")
	return cmd
}

// Run runs a command line on the host, such as one of ip, tc or nft. Spaces part its words, and there is no shell.
func (h *Host) Run(t testing.TB, line string) {
	t.Helper()
	words := strings.Fields(line)
	if output, err := h.Enter(t, exec.Command(Program(t, words[0]), words[1:]...)).CombinedOutput(); err != nil { //nolint:gosec // the test's own command
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
}

// Throttle limits the host's link in both directions, with the parameters of tc-tbf such as
// "rate 5mbit burst 32k latency 200ms". It returns a function that lifts the limit.
func (h *Host) Throttle(t testing.TB, tbf string) (lift func()) {
	t.Helper()
	h.Run(t, "tc qdisc replace dev eth0 root tbf "+tbf)
	h.network.bridge.Run(t, "tc qdisc replace dev "+h.port+" root tbf "+tbf)
	return func() {
		h.Run(t, "tc qdisc del dev eth0 root")
		h.network.bridge.Run(t, "tc qdisc del dev "+h.port+" root")
	}
}

// Filter applies nftables rules to the packets that arrive over eth0, such as "numgen random mod 100 < 5 drop".
// It returns a function that removes them.
func (h *Host) Filter(t testing.TB, rules ...string) (remove func()) {
	t.Helper()
	h.Run(t, "nft add table ip test")
	h.Run(t, "nft add chain ip test input { type filter hook input priority 0 ; }")
	for _, rule := range rules {
		h.Run(t, "nft add rule ip test input iifname eth0 "+rule)
	}
	return func() { h.Run(t, "nft delete table ip test") }
}

// Dial connects from the host to an IP address and port.
func (h *Host) Dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	err = h.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}

// inside runs open on a thread in the host's namespace. The sockets that it makes stay there.
func (h *Host) inside(open func() error) error {
	namespace, err := os.Open(h.Namespace())
	if err != nil {
		return err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine and nothing else runs in the namespace
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			err = open()
		}
	}()
	<-done
	return err
}

// Client returns an HTTP client that connects from the host.
func (h *Host) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: h.Dial, DisableKeepAlives: true}, Timeout: patience}
}

// Serve starts a command that serves HTTP on the host, as the function Serve does on loopback. Client reaches its URL.
func (h *Host) Serve(t testing.TB, args ...string) (*Process, string) {
	t.Helper()
	_, port, _ := net.SplitHostPort(FreeAddr(t)) // FreeAddr gives a valid one
	addr := net.JoinHostPort(h.IP, port)
	p := Start(t, h.Enter(t, Command(t, append(args, "--listen", addr)...)))
	WaitFor(t, "a listener at "+addr, func() bool {
		conn, err := h.Dial(t.Context(), "tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return p, "http://" + addr
}
