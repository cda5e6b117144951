package integration

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

var fullSoak = flag.Bool("soak", false, "run TestSoak in full: 2,000 crawls and 500 streams, with the race detector")

// soakSlack is how far each level may rise. Even the short form exceeds it by one goroutine or socket a crawl.
var soakSlack = map[string]float64{"go_goroutines": 30, "process_open_fds": 20, "go_memstats_next_gc_bytes": 16e6}

func TestSoak(t *testing.T) {
	crawls, streams := 60, 50
	swarm := startChurn(t)
	addr := testenv.FreeAddr(t)
	cmd := testenv.Command(t, "serve", "--listen", addr, "--initial-peers", swarm.InitialPeers()[0], "--update-period", "50ms")
	if *fullSoak {
		crawls, streams, cmd.Path = 2000, 500, buildWithRaceDetector(t)
	}
	w := watched{testenv.Start(t, cmd), "http://" + addr}
	testenv.WaitForPort(t, addr)
	next := w.crawls(t)
	next()

	ctx, cancel := context.WithCancel(t.Context())
	var visitors sync.WaitGroup
	var requests atomic.Int64
	defer visitors.Wait()
	defer cancel()
	for range streams {
		conn := sendRaw(t, addr, "GET /api/v2/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
		context.AfterFunc(ctx, func() { conn.Close() })
		visitors.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	}
	for _, path := range []string{"/", "/api/v1/state", "/api/v2/swarm", "/metrics", "/events", "/models/steady"} {
		visitors.Go(func() {
			for pace := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-pace {
				requests.Add(1)
				if _, err := w.read(path); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}

	// Each level is the least within a fifth of the run, which leaves out what a crawl or a request holds in passing.
	var slow []net.Conn
	levels := make([]map[string]float64, 5)
	for crawl := 0; crawl < crawls && !t.Failed(); crawl++ {
		next()
		states := simswarm.Must(rowStates(w.mustRead(t, "/api/v1/state")))["steady"]
		for _, n := range swarm.steady {
			if state := states[n.ID().String()]; state != "online" {
				t.Errorf("in crawl %d, the healthy server %s is %q", crawl, n.Name(), state)
			}
		}
		if crawl%4 == 0 {
			swarm.churn(t, crawl/4)
		}
		// Slow clients never finish their request, or never read. Each gives up after a while.
		request := []string{"GET / HTTP/1.1\r\nHo", strings.Repeat("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", 50), "GET /api/v2/stream HTTP/1.1\r\nHost: localhost\r\n\r\n"}
		if slow = append(slow, sendRaw(t, addr, request[crawl%3])); len(slow) > 9 {
			slow[0].Close()
			slow = slow[1:]
		}
		fifth, metrics := crawl*5/crawls, w.metrics(t)
		if levels[fifth] == nil {
			levels[fifth] = maps.Clone(metrics)
		}
		for name := range soakSlack {
			levels[fifth][name] = min(levels[fifth][name], metrics[name])
		}
	}
	if t.Failed() {
		return
	}
	if open := w.metrics(t)["swarmvitals_streams"]; open < float64(streams) {
		t.Errorf("%v of %d streams are still open", open, streams)
	}
	t.Logf("%d crawls, %d streams, %d other requests", crawls, streams, requests.Load())
	for name, slack := range soakSlack {
		early, late := levels[1][name], levels[4][name]
		if t.Logf("%s: %.0f in the second fifth, %.0f in the last", name, early, late); late > early+slack || early == 0 {
			t.Errorf("%s is not flat", name)
		}
	}

	// A fifth's first value of a counter is also its least. The dead grow in number, and their cost must not.
	for _, name := range []string{"swarmvitals_swarm_dials_total", "swarmvitals_swarm_calls_total"} {
		early, late := levels[2][name]-levels[1][name], w.metrics(t)[name]-levels[4][name]
		if t.Logf("%s: %.0f in the second fifth, %.0f in the last", name, early, late); late > 3*early+100 || early == 0 {
			t.Errorf("%s grows with the dead", name)
		}
	}

	cancel()
	visitors.Wait()
	if err := w.Process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := w.Wait(); err != nil { // the race detector makes it exit with 66
		t.Errorf("the monitor ended with %v", err)
	}
}

func buildWithRaceDetector(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "swarmvitals")
	build := exec.Command("go", "build", "-race", "-o", binary, "./cmd/swarmvitals")
	build.Dir = testenv.Root()
	build.Env = append(build.Environ(), "CGO_ENABLED=1")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build -race: %v\n%s", err, output)
	}
	return binary
}

func sendRaw(t *testing.T, addr, request string) net.Conn {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	if _, err := io.WriteString(conn, request); err != nil {
		t.Fatal(err)
	}
	return conn
}

// churning is a swarm in which some servers never fail, some keep crashing, and others come once and go for good.
type churning struct {
	*simswarm.Swarm
	steady, flaky, passing []*simswarm.Node
}

func startChurn(t *testing.T) *churning {
	s := &churning{Swarm: simswarm.Must(simswarm.Start(simswarm.Options{}))}
	t.Cleanup(s.Close)
	for i := range 8 {
		var options simswarm.NodeOptions
		if i == 0 {
			options.Via = s.Bootstrap()
		}
		s.steady = append(s.steady, simswarm.Must(s.Add(fmt.Sprint("steady-", i), options)))
	}
	for i := range 4 {
		s.flaky = append(s.flaky, simswarm.Must(s.Add(fmt.Sprint("flaky-", i), simswarm.NodeOptions{})))
	}
	s.announceAll()
	return s
}

func (s *churning) churn(t *testing.T, step int) {
	if n := s.flaky[step/2%len(s.flaky)]; step%2 == 0 {
		n.Stop()
	} else if err := n.Restart(); err != nil {
		t.Fatal(err)
	}
	if s.passing = append(s.passing, simswarm.Must(s.Add(fmt.Sprint("passing-", step), simswarm.NodeOptions{}))); len(s.passing) > 2 {
		if s.passing[0].Stop(); step%4 == 0 { // the others go on naming the rest
			s.passing[0].Forget()
		}
		s.passing = s.passing[1:]
	}
	s.announceAll()
}

func (s *churning) announceAll() {
	s.Index(simswarm.PetalsIndex, "steady", 16, "")
	s.Index(simswarm.PetalsIndex, "flaky", len(s.flaky), "")
	for i, n := range s.steady {
		s.Announce(n, "steady", 2*i, 2*i+2, simswarm.Info{Throughput: 100})
	}
	for i, n := range s.flaky {
		s.Announce(n, "flaky", i, i+1, simswarm.Info{Throughput: 100})
	}
	for _, n := range s.passing {
		s.Announce(n, "steady", 0, 8, simswarm.Info{Throughput: 100, TTL: time.Second})
	}
}
