package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// startChain returns a swarm whose model "chain" has one server for each block, and a monitor that has crawled it once.
func startChain(t testing.TB, servers int, args ...string) (*simswarm.Swarm, watched) {
	t.Helper()
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	t.Cleanup(swarm.Close)
	for i := range servers {
		simswarm.Must(swarm.Add(fmt.Sprint("server-", i), simswarm.NodeOptions{}))
	}
	swarm.Index(simswarm.PetalsIndex, "chain", servers, "")
	for i, n := range swarm.Nodes()[1:] {
		swarm.Announce(n, "chain", i, i+1, simswarm.Info{Throughput: 100})
	}
	w := watchSwarm(t, swarm.InitialPeers(), args...)
	w.crawls(t)()
	return swarm, w
}

func (w watched) peerState(t testing.TB, n *simswarm.Node) judge.State {
	t.Helper()
	var reply struct{ State judge.State }
	w.decode(t, "/api/v2/peers/"+n.ID().String(), &reply)
	return reply.State
}

// The period is an hour, so whatever changes does so without a crawl.
func TestACrashShowsBetweenCrawlsAndV1KeepsItsGrace(t *testing.T) {
	t.Parallel()
	swarm, w := startChain(t, 4, "--update-period", "1h")
	crashed := swarm.Node("server-2")
	crashed.Stop()
	testenv.WaitFor(t, "the crash in v2", func() bool { return w.peerState(t, crashed) == judge.Unreachable })

	if m := w.nextView(t, swarmView{}).Models[0]; m.Verdict != judge.Broken || len(m.Missing) != 1 || m.Missing[0] != (blocks.Range{Start: 2, End: 3}) {
		t.Errorf("the model is %+v", m)
	}
	if page := string(w.mustRead(t, "/")); !strings.Contains(page, "Broken") {
		t.Error("the page does not call the model broken")
	}
	state := w.mustRead(t, "/api/v1/state")
	if countOnline(t, state) != 4 || !strings.Contains(string(state), `"reachability_issues":[]`) || strings.Contains(string(state), `"broken"`) {
		t.Errorf("v1 has given up its grace: %s", state)
	}
	for path, want := range map[string]string{"/api/v2/events": `"model_broken"`, "/api/v2/alerts": `"pending"`} {
		testenv.WaitFor(t, want+" in "+path, func() bool { return strings.Contains(string(w.mustRead(t, path)), want) })
	}
}

// BenchmarkDetection times serve, with its defaults, from a server's crash to its state in v2.
func BenchmarkDetection(b *testing.B) {
	const crashes = 5
	swarm, w := startChain(b, 100)
	var seconds []float64
	for _, n := range swarm.Nodes()[1 : 1+crashes] {
		time.Sleep(9*time.Second + rand.N(3*time.Second)) // so that the crashes are apart, and spread over the period
		started := time.Now()
		n.Stop()
		testenv.WaitFor(b, "the crash in v2", func() bool { return w.peerState(b, n) == judge.Unreachable })
		seconds = append(seconds, time.Since(started).Seconds())
	}
	reportFigures(b, map[string]float64{"detection-s": medianOf(seconds), "slowest-s": slices.Max(seconds)})
}

// BenchmarkChurn has ten servers a second join 30 steady ones, crash after 4 s and never come back.
// It compares the cost of serve before that, and once their records have expired, while the living still name them.
func BenchmarkChurn(b *testing.B) {
	const steady, passing, lifetime, crawls = 30, 1200, 40, 30
	swarm, w := startChain(b, steady, "--update-period", "1s")
	next, figures := w.crawls(b), map[string]float64{}
	measure := func(phase string) {
		next()
		before, goroutines := w.metrics(b), 0.0
		after := before
		for range crawls {
			next()
			after = w.metrics(b)
			goroutines = max(goroutines, after["go_goroutines"])
			if online := countOnline(b, w.mustRead(b, "/api/v1/state")); online != steady {
				b.Fatalf("%d of %d servers are online", online, steady)
			}
		}
		for unit, series := range map[string]string{
			"calls": "swarmvitals_swarm_calls_total", "dials": "swarmvitals_swarm_dials_total", "cpu-s": "process_cpu_seconds_total",
		} {
			figures[phase+"-"+unit+"/crawl"] = (after[series] - before[series]) / crawls
		}
		figures[phase+"-goroutines"], figures[phase+"-MB"] = goroutines, after["process_resident_memory_bytes"]/1e6
	}
	measure("before")

	var living []*simswarm.Node
	pace := time.Tick(100 * time.Millisecond)
	for i := range passing + lifetime {
		if <-pace; i < passing {
			living = append(living, simswarm.Must(swarm.Add(fmt.Sprint("passing-", i), simswarm.NodeOptions{})))
			swarm.Announce(living[i], "chain", i%steady, i%steady+1, simswarm.Info{Throughput: 100, TTL: 8 * time.Second})
		}
		if i >= lifetime {
			living[i-lifetime].Stop()
		}
		if i%20 == 0 || i == passing+lifetime-1 {
			swarm.Index(simswarm.PetalsIndex, "chain", steady, "")
			for block, n := range swarm.Nodes()[1 : 1+steady] {
				swarm.Announce(n, "chain", block, block+1, simswarm.Info{Throughput: 100})
			}
		}
	}
	testenv.WaitFor(b, "the records of the dead to expire", func() bool {
		return len(simswarm.Must(rowStates(w.mustRead(b, "/api/v1/state")))["chain"]) == steady
	})
	next = w.crawls(b)
	measure("after")
	figures["peak-MB"] = w.peakMegabytes(b)

	fresh := watchSwarm(b, swarm.InitialPeers())
	fresh.crawls(b)()
	figures["new-monitor-calls"] = fresh.metrics(b)["swarmvitals_crawl_calls"]
	reportFigures(b, figures)
}
