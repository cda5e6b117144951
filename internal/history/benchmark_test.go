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

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// churn is a swarm of 200 servers. In a day, the average one is unreachable once for 15 minutes and moves once.
// Every other day it leaves for an hour, and half the time comes back with a new ID. Five of them flap every 20 minutes.
type churn struct {
	random *rand.Rand
	first  *seen.Observation
	peers  []churningPeer
	// report is judged anew only when a peer changes.
	report *judge.Report
}

// crawlMinutes is longer than the default period, to save time. What is stored depends on the changes, and not on the crawls.
const crawlMinutes = 5

type churningPeer struct {
	seen.PeerReading
	model  int
	record seen.Record
	gone   bool
}

func newChurn() *churn {
	c := &churn{random: rand.New(rand.NewPCG(1, 1)), first: healthtest.Observation(origin, healthtest.Large(200)...)}
	for model, m := range c.first.Reading.Models {
		for _, record := range m.Records {
			record.Expiry = 0
			c.peers = append(c.peers, churningPeer{PeerReading: c.first.Reading.Peers[len(c.peers)], model: model, record: record})
		}
	}
	return c
}

// step changes a peer as the time between two crawls might, and reports whether it did.
func (c *churn) step(p *churningPeer, flaps bool, at time.Time) bool {
	every := func(minutes int) bool { return c.random.IntN(minutes) < crawlMinutes }
	refused := healthtest.Refused("")
	switch {
	case p.gone && every(60):
		if p.gone = false; c.random.IntN(2) == 0 {
			p.ID, p.FirstSeen = healthtest.PeerID(fmt.Sprint(at, p.ID)), at
		}
	case p.gone:
		return false
	case p.Failures > 0 && every(15):
		p.Failures, p.Probe = 0, &seen.Probe{Answered: true, RoundTrip: 20 * time.Millisecond}
	case p.Failures > 0:
		return false
	case every(1440) || flaps && every(20):
		p.Failures, p.LastFailure = 2, &seen.FailedProbe{Time: at, Error: refused[0]}
		p.Probe = &seen.Probe{Errors: refused}
	case every(1440):
		numBlocks, length := c.first.Reading.Models[p.model].NumBlocks, p.record.Len()
		start := min(max(c.random.IntN(numBlocks+length)-length, 0), numBlocks-length)
		p.record.Range = blocks.Range{Start: start, End: start + length}
		p.record.Value = healthtest.Observation(at, healthtest.Model{Servers: []server{{Name: "host", Start: start, End: start + length}}}).Reading.Models[0].Records[0].Value
	case !flaps && every(2880):
		p.gone = true
	default:
		return false
	}
	return true
}

// next returns the Lists of the next crawl, in which every figure has changed a little.
func (c *churn) next(at time.Time) subject.Lists {
	for i := range c.peers {
		if c.step(&c.peers[i], i < 5, at) {
			c.report = nil
		}
	}
	if c.report == nil {
		c.report = judge.Assess(c.observation(at))
	}
	r := *c.report
	r.AttemptedAt = at
	lists := swarm.Lists(&r, crawlMinutes*time.Minute)
	for _, s := range lists.Statuses {
		for figure := range s.Figures {
			s.Figures[figure] *= 1 + c.random.Float64()/10
		}
	}
	return lists
}

func (c *churn) observation(at time.Time) *seen.Observation {
	reading := &seen.Reading{Time: at}
	for _, m := range c.first.Reading.Models {
		reading.Models = append(reading.Models, seen.ModelReading{ModelSpec: m.ModelSpec, Official: true})
	}
	for _, p := range slices.SortedFunc(slices.Values(c.peers), func(a, b churningPeer) int { return strings.Compare(a.ID, b.ID) }) {
		if p.record.Subkey = p.ID; !p.gone {
			reading.Peers = append(reading.Peers, p.PeerReading)
			reading.Models[p.model].Records = append(reading.Models[p.model].Records, p.record)
		}
	}
	return &seen.Observation{Time: at, Reading: reading, Bootstrap: []seen.Bootstrap{{PeerID: "one", Answered: true}, {PeerID: "two", Answered: c.random.IntN(1000) >= crawlMinutes}}}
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

// benchmarkMonth records 30 days, which takes a minute or so, and then times each page's queries.
func benchmarkMonth(b *testing.B, opts Options, size func(*History) int64) {
	ctx, now, servers, h := b.Context(), time.Now(), newChurn(), lead(b, opts, 0)
	for n := 30 * 24 * 60; n >= 0; n -= crawlMinutes {
		at := now.Add(-time.Duration(n) * time.Minute)
		if h.Observe(servers.next(at)); n%60 == 0 {
			record(b, h)
		}
		if n%360 == 0 {
			must(0, h.prune(ctx, at))
			if h.db.postgres { // as its autovacuum would have, in six real hours
				must(0, h.db.exec(ctx, "VACUUM ANALYZE"))
			}
		}
	}
	var events, peers float64
	must(0, h.db.row(ctx, "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM peers)").Scan(&events, &peers))
	b.Run("size", func(b *testing.B) {
		b.ReportMetric(float64(size(h))/1e6, "MB")
		b.ReportMetric(events, "events")
		b.ReportMetric(peers, "peers")
	})

	subjectPage := func(s subject.Subject, f Filter) {
		for _, w := range Windows() {
			must(h.Uptime(ctx, s, w.Ending(now)))
			must(h.Series(ctx, s, w.Ending(now), figures...))
		}
		must(h.Events(ctx, f))
		must(h.SimulatedUntil(ctx))
	}
	flapping := servers.peers[0]
	for _, page := range []struct {
		name    string
		queries func()
	}{
		{"overview", func() {
			for _, s := range []subject.Subject{subject.Model("model-0"), subject.Model("model-1"), subject.Model("model-2"), subject.Model("model-3"), subject.Bootstrap("one"), subject.Bootstrap("two")} {
				for _, w := range Windows() {
					must(h.Uptime(ctx, s, w.Ending(now)))
				}
			}
			must(h.Events(ctx, Filter{}))
		}},
		{"model", func() { subjectPage(subject.Model("model-0"), Filter{Model: "model-0"}) }},
		{"flapping peer", func() {
			subjectPage(subject.Peer(flapping.ID), Filter{Members: []string{flapping.ID}})
			must(h.KnownPeer(ctx, flapping.ID))
			must(h.Namesakes(ctx, "host-0", flapping.ID, 0))
		}},
		{"outages of all servers", func() {
			must(h.Outages(ctx, OutageFilter{Period: Month.Ending(now), Kinds: []subject.Kind{subject.PeerKind}}))
		}},
		{"report", func() {
			must(h.Totals(ctx, Month.Ending(now), []subject.Kind{subject.ModelKind, subject.PeerKind}, figures...))
		}},
		{"search", func() { must(h.SearchPeers(ctx, "host", MaxLimit)) }},
		{"oldest events", func() {
			must(h.Events(ctx, Filter{Cursor: cursor{millis(now.Add(-29 * day)), 0}.String(), Limit: MaxLimit}))
		}},
		{"events of rare kinds", func() {
			must(h.Events(ctx, Filter{Kinds: []subject.EventKind{swarm.EventCrawlFailed, swarm.EventCrawlResumed}}))
		}},
		{"events of common kinds", func() {
			must(h.Events(ctx, Filter{Kinds: []subject.EventKind{swarm.EventServerUnreachable, swarm.EventServerRecovered}}))
		}},
		{"events that match nothing", func() {
			must(h.Events(ctx, Filter{Model: "model-0", Kinds: []subject.EventKind{swarm.EventBootstrapDown, swarm.EventCrawlFailed}, Since: now.Add(-30 * day), Until: now}))
		}},
		{"events of an unknown peer", func() {
			must(h.Events(ctx, Filter{Members: []string{"stranger"}, Since: now.Add(-30 * day), Until: now}))
		}},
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
			h.Observe(servers.next(now))
			record(b, h)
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
