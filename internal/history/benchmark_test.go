//go:build unix

package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/fleet/sample"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// churn is a swarm of 200 servers. In a day, the average one is unreachable once for 15 minutes and moves once.
// Every other day it leaves for an hour, and half the time comes back with a new ID. Five of them flap every 20 minutes.
type churn struct {
	random *rand.Rand
	models []health.Model
	peers  []health.Peer
	gone   []bool
}

func newChurn() *churn {
	r := healthtest.Report(origin, healthtest.Large(200)...)
	peers := slices.DeleteFunc(r.Peers, func(p health.Peer) bool { return p.Bootstrap })
	return &churn{rand.New(rand.NewPCG(1, 1)), r.Models, peers, make([]bool, len(peers))}
}

// next returns the Report of a minute later.
func (c *churn) next(at time.Time) *health.Report {
	every := func(minutes int) bool { return c.random.IntN(minutes) == 0 }
	refused := []finding.Finding{finding.New(finding.PortClosed, "The connection was refused: nothing listens on port 31330.")}
	r := &health.Report{AttemptedAt: at, UpdatedAt: at, Bootstrap: []health.Bootstrap{{PeerID: "one", Online: true}, {PeerID: "two", Online: !every(1000)}}}
	servers := map[string][]health.Server{}
	for i := range c.peers {
		p, s := &c.peers[i], c.peers[i].Servers[0]
		switch {
		case c.gone[i]:
			if c.gone[i] = !every(60); !c.gone[i] && every(2) {
				p.ID = healthtest.PeerID(fmt.Sprint(at, i))
			}
		case s.State == health.Unreachable:
			if every(15) {
				s.State, p.Findings = health.Online, nil
			}
		case every(1440) || i < 5 && every(20):
			s.State, p.Findings, p.LastFailure = health.Unreachable, refused, &health.Failure{Time: at, Cause: refused[0]}
		case every(1440):
			blocks := c.models[slices.IndexFunc(c.models, func(m health.Model) bool { return m.Prefix == s.Model })].NumBlocks
			start := min(max(c.random.IntN(blocks+s.Len())-s.Len(), 0), blocks-s.Len())
			s.Range = health.Range{Start: start, End: start + s.Len()}
		case i >= 5 && every(2880):
			c.gone[i] = true
		}
		s.PeerID, p.State, p.FirstSeen = p.ID, s.State, at
		if p.Servers = []health.Server{s}; !c.gone[i] {
			r.Peers, servers[s.Model] = append(r.Peers, *p), append(servers[s.Model], s)
		}
	}
	slices.SortFunc(r.Peers, func(a, b health.Peer) int { return strings.Compare(a.ID, b.ID) })
	for _, m := range c.models {
		r.Models = append(r.Models, withServers(m, servers[m.Prefix], c.random.Float64()))
	}
	return r
}

func BenchmarkMonthInSQLite(b *testing.B) {
	opts := Options{DataDir: b.TempDir()}
	benchmarkMonth(b, opts, func(*History) (size int64) {
		for _, file := range must(filepath.Glob(filepath.Join(opts.DataDir, "*"))) {
			size += must(os.Stat(file)).Size()
		}
		return size
	})
}

// benchmarkMonth records 30 days at one crawl a minute, which takes a minute or so, and then times each page's queries.
func benchmarkMonth(b *testing.B, opts Options, size func(*History) int64) {
	ctx, now, swarm, h := b.Context(), time.Now(), newChurn(), lead(b, opts, 0)
	for n := 30 * 24 * 60; n >= 0; n-- {
		at := now.Add(-time.Duration(n) * time.Minute)
		if h.Observe(swarm.next(at)); n%15 == 0 {
			record(b, h)
		}
		if n%360 == 0 {
			must(0, h.prune(ctx, at))
		}
	}
	var events, peers float64
	must(0, h.db.row(ctx, "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM peers)").Scan(&events, &peers))
	b.Run("size", func(b *testing.B) {
		b.ReportMetric(float64(size(h))/1e6, "MB")
		b.ReportMetric(events, "events")
		b.ReportMetric(peers, "peers")
	})

	subjectPage := func(s Subject, f Filter) {
		for _, w := range Windows() {
			must(h.Uptime(ctx, s, w, now))
			must(h.Series(ctx, s, w, now))
		}
		must(h.Events(ctx, f))
		must(h.SimulatedUntil(ctx))
	}
	flapping := swarm.peers[0]
	for _, page := range []struct {
		name    string
		queries func()
	}{
		{"overview", func() {
			for _, s := range []Subject{Model("model-0"), Model("model-1"), Model("model-2"), Model("model-3"), Bootstrap("one"), Bootstrap("two")} {
				for _, w := range Windows() {
					must(h.Uptime(ctx, s, w, now))
				}
			}
			must(h.Events(ctx, Filter{}))
		}},
		{"model", func() { subjectPage(Model("model-0"), Filter{Model: "model-0"}) }},
		{"flapping peer", func() {
			subjectPage(Peer(flapping.ID), Filter{PeerID: flapping.ID})
			must(h.KnownPeer(ctx, flapping.ID))
			must(h.Namesakes(ctx, flapping.Name, flapping.ID, 0))
		}},
		{"search", func() { must(h.SearchPeers(ctx, "host", MaxLimit)) }},
		{"oldest events", func() {
			must(h.Events(ctx, Filter{Cursor: fmt.Sprintf(cursorFormat, millis(now.Add(-29*day)), 0), Limit: MaxLimit}))
		}},
		{"events of rare kinds", func() { must(h.Events(ctx, Filter{Kinds: []event.Kind{event.CrawlFailed, event.CrawlResumed}})) }},
		{"events of common kinds", func() {
			must(h.Events(ctx, Filter{Kinds: []event.Kind{event.ServerUnreachable, event.ServerRecovered}}))
		}},
		{"events that match nothing", func() {
			must(h.Events(ctx, Filter{Model: "model-0", Kinds: []event.Kind{event.BootstrapDown, event.CrawlFailed}, Since: now.Add(-30 * day), Until: now}))
		}},
		{"events of an unknown peer", func() { must(h.Events(ctx, Filter{PeerID: "stranger", Since: now.Add(-30 * day), Until: now})) }},
	} {
		b.Run(page.name, func(b *testing.B) {
			defer reportCPU(b, cpuTime())
			for b.Loop() {
				page.queries()
			}
		})
	}
	b.Run("recording a crawl", func(b *testing.B) {
		defer reportCPU(b, cpuTime())
		for b.Loop() {
			now = now.Add(time.Minute)
			record(b, h, swarm.next(now))
		}
	})
	b.Run("pruning", func(b *testing.B) {
		for b.Loop() {
			must(0, h.prune(ctx, now))
		}
	})
}

// BenchmarkThousandContainers times 30 seconds of 1,000 containers, written once a second.
func BenchmarkThousandContainers(b *testing.B) {
	h, at := open(b, Options{DataDir: b.TempDir()}), origin
	values := map[sample.Metric]float64{}
	for _, metric := range storedMetrics {
		values[metric] = 1.5
	}
	defer reportCPU(b, cpuTime())
	for b.Loop() {
		for n := range 1000 {
			at = at.Add(30 * time.Millisecond)
			h.AddSample(sample.Sample{Time: at, Tenant: "lab", Endpoint: fmt.Sprint(n % 100), Container: fmt.Sprintf("%032d", n), Values: values})
			if n%33 == 0 {
				record(b, h)
			}
		}
	}
	b.ReportMetric(float64(must(os.Stat(filepath.Join(h.opts.DataDir, sqliteFile))).Size())/float64(1000*b.N), "B/sample")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reportCPU adds a figure that other work on the machine hardly changes. It leaves out a PostgreSQL server's share.
func reportCPU(b *testing.B, before time.Duration) {
	b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
}
