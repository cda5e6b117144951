package integration

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

var linkRates = flag.String("rates", "2mbit 10mbit", "the speeds of BenchmarkNarrowLink, as tc spells them")

// remoteSwarm is a simulated swarm in one network namespace, and the host for a monitor in another.
type remoteSwarm struct {
	*simswarm.Swarm
	monitor *testenv.Host
}

func startRemoteSwarm(t testing.TB, scenario simswarm.Scenario) remoteSwarm {
	t.Helper()
	network := testenv.NewNetwork(t)
	servers, monitor := network.Host(t, "10.1.0.1"), network.Host(t, "10.1.0.2")
	servers.Run(t, "ip route add local 10.2.0.0/16 dev lo")
	monitor.Run(t, "ip route add 10.2.0.0/16 via "+servers.IP)
	port := simswarm.NewSharedPort(servers.Listen(t, ":0"), netip.MustParseAddr("10.2.0.1"))
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{SharedPort: port}))
	t.Cleanup(swarm.Close)
	if err := swarm.Load(scenario); err != nil {
		t.Fatal(err)
	}
	return remoteSwarm{swarm, monitor}
}

// watch starts serve on the monitor's host. Requests reach it through a proxy, and not over its link.
func (s remoteSwarm) watch(t testing.TB, args ...string) watched {
	t.Helper()
	p, inside := s.monitor.Serve(t, append([]string{"serve", "--initial-peers", s.InitialPeers()[0]}, args...)...)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(simswarm.Must(url.Parse(inside))) },
		Transport: s.monitor.Client().Transport,
	})
	t.Cleanup(proxy.Close)
	return watched{p, proxy.URL}
}

func tbf(rate string) string { return "rate " + rate + " burst 32k latency 200ms" }

// BenchmarkNarrowLink has serve, with its defaults but no pause between crawls, watch 100 sound servers from behind tc's token bucket.
func BenchmarkNarrowLink(b *testing.B) {
	for rate := range strings.FieldsSeq(*linkRates) {
		b.Run(rate, func(b *testing.B) {
			swarm := startRemoteSwarm(b, simswarm.Generate(100, 342, 1))
			swarm.monitor.Throttle(b, tbf(rate))
			w := swarm.watch(b, "--update-period", "1s")
			var (
				view    swarmView
				seconds []float64
				failed  float64
			)
			for range 1 + benchRuns {
				started := time.Now()
				view = w.nextView(b, view)
				w.expectNoFalseStatement(b, swarm.Swarm, view)
				if seconds = append(seconds, time.Since(started).Seconds()); view.Stale {
					failed++
				}
			}
			reportFigures(b, map[string]float64{"first-crawl-s": seconds[0], "crawl-s": medianOf(seconds[1:]), "failed-crawls": failed})
		})
	}
}

// BenchmarkTenThousand has serve, on one core, watch as many servers as a crawl takes.
func BenchmarkTenThousand(b *testing.B) {
	const servers, blocks, warmCrawls = 10000, 20000, 2
	scenario := simswarm.Generate(servers, blocks, 1)
	swarm := startRemoteSwarm(b, scenario)
	entries := 0
	for _, record := range scenario.Records {
		if record.Keys[0] != simswarm.PetalsIndex {
			entries += len(record.Keys)
		}
	}
	b.Setenv("GOMAXPROCS", "1")
	w := swarm.watch(b, "--update-period", "10s")
	var view swarmView
	figures, cpu := map[string]float64{}, 0.0
	for crawl := range 1 + warmCrawls {
		view = w.nextView(b, view)
		metrics := w.metrics(b)
		if online := countOnline(b, w.mustRead(b, "/api/v1/state")); online != servers || int(metrics["swarmvitals_crawl_entries"]) != entries || view.Stale {
			b.Fatalf("crawl %d found %d servers online and %v of %d entries: %.2000v", crawl, online, metrics["swarmvitals_crawl_entries"], entries, fmt.Sprint(view.Findings))
		}
		prefix := map[bool]string{true: "first-"}[crawl == 0]
		for unit, value := range map[string]float64{
			"crawl-s": view.Crawl.Seconds, "cpu-s": metrics["process_cpu_seconds_total"] - cpu, "received-MB": view.Crawl.BytesReceived / 1e6,
		} {
			figures[prefix+unit] = max(figures[prefix+unit], value)
		}
		cpu = metrics["process_cpu_seconds_total"]
	}
	figures["peak-MB"] = w.peakMegabytes(b)
	reportFigures(b, figures)
}
