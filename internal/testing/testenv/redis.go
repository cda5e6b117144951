package testenv

import (
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// RedisPassword is the password of every Redis server that this package starts.
const RedisPassword = "redis-test-password" //nolint:gosec // for servers on loopback that live as long as a test

// Redis starts a redis-server that keeps nothing on disk, so that Stop loses its data.
func Redis(t testing.TB) *StoreServer {
	t.Helper()
	addr := FreeAddr(t)
	s := &StoreServer{URL: "redis://:" + RedisPassword + "@" + addr, Addrs: []string{addr}, t: t}
	s.commands = [][]string{redisCommand(t, addr)}
	s.ready = func() bool { return redisCall(t, addr, "ping") == "PONG" }
	s.Start()
	return s
}

// RedisCluster starts a Redis Cluster of three masters. Stop loses its data, but not its layout.
func RedisCluster(t testing.TB) *StoreServer {
	t.Helper()
	const nodes, slots = 3, 16384
	addrs := distinctAddrs(t, 2*nodes)
	buses := addrs[nodes:]
	s := &StoreServer{Addrs: addrs[:nodes], t: t}
	s.URL = "redis+cluster://:" + RedisPassword + "@" + strings.Join(s.Addrs, ",")
	for i, addr := range s.Addrs {
		s.commands = append(s.commands, append(redisCommand(t, addr), "--cluster-enabled", "yes", "--cluster-port", portOf(buses[i])))
	}
	everyNodeSays := func(want string, call ...string) func() bool {
		return func() bool {
			for _, addr := range s.Addrs {
				if !strings.Contains(redisCall(t, addr, call...), want) {
					return false
				}
			}
			return true
		}
	}
	s.ready = everyNodeSays("PONG", "ping")
	s.Start()
	for i, addr := range s.Addrs {
		for _, call := range [][]string{
			{"cluster", "addslotsrange", strconv.Itoa(i * slots / nodes), strconv.Itoa((i+1)*slots/nodes - 1)},
			{"cluster", "meet", "127.0.0.1", portOf(s.Addrs[(i+1)%nodes]), portOf(buses[(i+1)%nodes])},
		} {
			if reply := redisCall(t, addr, call...); reply != "OK" {
				t.Fatalf("%v: %s", call, reply)
			}
		}
	}
	s.ready = everyNodeSays("cluster_state:ok", "cluster", "info")
	WaitFor(t, "the Redis Cluster to form", s.ready)
	return s
}

func redisCommand(t testing.TB, addr string) []string {
	return []string{
		Program(t, "redis-server"), "--bind", "127.0.0.1", "--port", portOf(addr),
		"--requirepass", RedisPassword, "--dir", t.TempDir(), "--save", "",
	}
}

// redisCall returns the reply to a call, or the text of its error.
func redisCall(t testing.TB, addr string, call ...string) string {
	args := append([]string{"-h", "127.0.0.1", "-p", portOf(addr), "-a", RedisPassword, "--no-auth-warning"}, call...)
	reply, _ := exec.Command(Program(t, "redis-cli"), args...).CombinedOutput() //nolint:gosec // the test's own arguments
	return strings.TrimSpace(string(reply))
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // FreeAddr made it
	return port
}
