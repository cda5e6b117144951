package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// These benchmarks measure whole programs, and repeat their work by themselves: run them with -benchtime 1x.
// They fail on a wrong result, never on a slow one. docs/performance.md has the method.

var runningHundred = flag.String("hundred", "", "the bootstrap `multiaddr` of a running hundred swarm, in place of starting one")

const (
	hundredEntries = 2039
	benchRuns      = 3
	benchPairs     = 5
	benchCrawls    = 10
	// warmUpCrawls outlast the first trials, which ask for every block twice.
	warmUpCrawls = 30
	// tenCrawls has trials fall due every ten crawls of a second, as they do at the defaults. They are due one probe time-out early.
	tenCrawls = "18s"
)

func medianOf(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func reportFigures(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op") // which hides it
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}

func BenchmarkHundred(b *testing.B) {
	bootstrap := *runningHundred
	if bootstrap == "" {
		bootstrap = testenv.StartRealSwarm(b, testenv.Recorded("hundred/scenario.json")).InitialPeers[0]
	}
	b.Run("serve", func(b *testing.B) {
		// Each run of serve has a baseline of its own just before it, so that both meet the same machine.
		runs := map[string][]float64{}
		for range benchPairs {
			baseline := measureBaseline(b, bootstrap)
			figures := measureServe(b, bootstrap, 100, hundredEntries, warmUpCrawls, "--update-period", "1s", "--inference-period", tenCrawls)
			if figures["servers-tried"] != 100 {
				b.Fatalf("%v of 100 servers passed a trial of inference", figures["servers-tried"])
			}
			figures["baseline-s"], figures["times-faster"] = baseline, baseline/figures["crawl-s"]
			for unit, value := range figures {
				runs[unit] = append(runs[unit], value)
			}
		}
		figures := map[string]float64{"least-times-faster": slices.Min(runs["times-faster"]), "most-times-faster": slices.Max(runs["times-faster"])}
		for unit, values := range runs {
			figures[unit] = medianOf(values)
		}
		reportFigures(b, figures)
	})
	b.Run("status", func(b *testing.B) {
		var runs, baselines []float64
		for range benchRuns {
			baselines = append(baselines, measureBaseline(b, bootstrap))
			cmd := testenv.Command(b, "status", "--json", "--inference", "off", "--initial-peers", bootstrap)
			started := time.Now()
			state, _ := cmd.Output() // it exits with 1, for each model has a gap
			runs = append(runs, time.Since(started).Seconds())
			if online := countOnline(b, state); online != 100 {
				b.Fatalf("%d of 100 servers are online", online)
			}
		}
		baseline := medianOf(baselines)
		reportFigures(b, map[string]float64{"baseline-s": baseline, "status-s": medianOf(runs), "times-faster": baseline / medianOf(runs)})
	})
}

// measureBaseline returns the seconds that a new client of hivemind's takes to read the block keys.
func measureBaseline(b *testing.B, bootstrap string) float64 {
	var read struct{ Seconds, Entries float64 }
	printed, err := testenv.Python(b, "tools/realswarm.py", "--baseline", bootstrap).Output()
	if err := errors.Join(err, json.Unmarshal(printed, &read)); err != nil {
		b.Fatalf("hivemind's client: %v", err)
	}
	if read.Entries != hundredEntries {
		b.Logf("hivemind's client found %v of %d entries", read.Entries, hundredEntries)
	}
	return read.Seconds
}

// measureServe runs serve, and fetches the three hot routes after each crawl. It measures the crawls after the first warmUp.
func measureServe(b *testing.B, bootstrap string, servers, entries, warmUp int, flags ...string) map[string]float64 {
	w := watchSwarm(b, []string{bootstrap}, flags...)
	defer w.Kill()
	next := w.crawls(b)
	crawl := func() map[string]float64 {
		next()
		w.mustRead(b, "/")
		online, metrics := countOnline(b, w.mustRead(b, "/api/v1/state")), w.metrics(b)
		if found := int(metrics["swarmvitals_crawl_entries"]); online != servers || found != entries {
			maps.DeleteFunc(metrics, func(series string, _ float64) bool {
				return !strings.HasPrefix(series, "swarmvitals_crawl_") && !strings.HasPrefix(series, "swarmvitals_findings")
			})
			b.Fatalf("a crawl found %d of %d servers online, and %d of %d entries: %v", online, servers, found, entries, metrics)
		}
		return metrics
	}
	var first map[string]float64
	for range warmUp {
		first = crawl()
	}
	var (
		last    map[string]float64
		seconds []float64
	)
	for range benchCrawls {
		last = crawl()
		seconds = append(seconds, last["swarmvitals_crawl_duration_seconds"])
	}
	mean := func(counter string) float64 { return (last[counter] - first[counter]) / benchCrawls }
	var tried float64
	for series, servers := range last {
		if strings.HasPrefix(series, "swarmvitals_model_inference_servers") && strings.Contains(series, `state="passed"`) {
			tried += servers
		}
	}
	return map[string]float64{
		"servers-tried":     tried,
		"crawl-s":           medianOf(seconds),
		"calls/crawl":       mean("swarmvitals_swarm_calls_total"),
		"sent-MB/crawl":     mean("swarmvitals_swarm_sent_bytes_total") / 1e6,
		"received-MB/crawl": mean("swarmvitals_swarm_received_bytes_total") / 1e6,
		"cpu-s/crawl":       mean("process_cpu_seconds_total"),
		"peak-MB":           w.peakMegabytes(b),
	}
}

// generatedSwarm starts a simulated swarm with the proportions of hundred.
// entries counts what its answering nodes hold under the block keys.
func generatedSwarm(b *testing.B, servers int) (swarm *simswarm.Swarm, entries func() int) {
	swarm = simswarm.Must(simswarm.Start(simswarm.Options{}))
	b.Cleanup(swarm.Close)
	scenario := simswarm.Generate(servers, servers*342/100, 1)
	if err := swarm.Load(scenario); err != nil {
		b.Fatal(err)
	}
	return swarm, func() (count int) {
		for key, entries := range swarm.Entries(scenario.Keys()...) {
			if key != simswarm.PetalsIndex {
				count += len(entries)
			}
		}
		return count
	}
}

func BenchmarkGrowth(b *testing.B) {
	var small map[string]float64
	for _, servers := range []int{100, 1000} {
		b.Run(fmt.Sprint(servers, "-servers"), func(b *testing.B) {
			swarm, entries := generatedSwarm(b, servers)
			figures := measureServe(b, swarm.InitialPeers()[0], servers, entries(), 1, "--update-period", "5s", "--inference", "off")
			if small == nil {
				small = figures
			} else {
				figures["times-cpu"], figures["times-memory"] = figures["cpu-s/crawl"]/small["cpu-s/crawl"], figures["peak-MB"]/small["peak-MB"]
			}
			reportFigures(b, figures)
		})
	}
}

func BenchmarkSilentFifth(b *testing.B) {
	for _, monitor := range []string{"started-after", "started-before"} {
		b.Run(monitor, func(b *testing.B) {
			swarm, entries := generatedSwarm(b, 100)
			client := simswarm.Must(dht.New(dht.Config{InitialPeers: swarm.InitialPeers()}))
			defer client.Close()
			crawler := simswarm.Must(health.NewCrawler(client, health.Config{}))
			var last *seen.Observation
			if monitor == "started-before" {
				last = crawler.Crawl(b.Context(), nil)
			}
			for _, n := range swarm.Nodes()[1:21] {
				n.SetSilent(true)
			}
			var slowest time.Duration
			for range benchRuns {
				if last = crawler.Crawl(b.Context(), last); last.Failure != "" {
					b.Fatal(last.Failure)
				}
				if found := last.Reading.Cost.Entries; found != entries() {
					b.Fatalf("a crawl found %d of the %d entries that answering nodes hold", found, entries())
				}
				slowest = max(slowest, last.Reading.Cost.Duration)
			}
			reportFigures(b, map[string]float64{"slowest-crawl-s": slowest.Seconds(), "time-outs": slowest.Seconds() / dht.DefaultTimeout.Seconds()})
		})
	}
}

func BenchmarkHTTP(b *testing.B) {
	swarm, _ := generatedSwarm(b, 100)
	w := watchSwarm(b, swarm.InitialPeers())
	w.crawls(b)()
	for _, route := range []struct{ name, path string }{{"state", "/api/v1/state"}, {"page", "/"}} {
		for _, encoding := range []string{"identity", "gzip"} {
			b.Run(route.name+"-"+encoding, func(b *testing.B) {
				request := simswarm.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, w.url+route.path, nil))
				request.Header.Set("Accept-Encoding", encoding)
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					b.Fatal(err)
				}
				body, err := io.ReadAll(response.Body)
				if err := errors.Join(err, response.Body.Close()); err != nil {
					b.Fatal(err)
				}
				kind, length := response.Header.Get("Content-Type"), strconv.Itoa(len(body))
				bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", kind)
					w.Header().Set("Content-Length", length)
					_, _ = w.Write(body)
				}))
				defer bare.Close()

				var ours, shares []float64
				for range benchRuns {
					rate := wrkRate(b, w.url+route.path, encoding)
					ours, shares = append(ours, rate), append(shares, 100*rate/wrkRate(b, bare.URL, encoding))
				}
				reportFigures(b, map[string]float64{"requests/s": medianOf(ours), "%-of-bare": medianOf(shares), "body-kB": float64(len(body)) / 1e3})
			})
		}
	}
}

func wrkRate(b *testing.B, url, encoding string) (perSecond float64) {
	printed, err := exec.Command(testenv.Program(b, "wrk"), "-t1", "-c32", "-d3s", "-H", "Accept-Encoding: "+encoding, url).CombinedOutput()
	_, rate, _ := strings.Cut(string(printed), "Requests/sec:")
	if _, scanErr := fmt.Sscan(rate, &perSecond); err != nil || scanErr != nil || strings.Contains(string(printed), "Non-2xx") {
		b.Fatalf("wrk: %v\n%s", err, printed)
	}
	return perSecond
}
