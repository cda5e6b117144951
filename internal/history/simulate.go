package history

import (
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// SimulatedUntil returns the end of the past that Simulate made up, and the zero time if all is real.
func (h *History) SimulatedUntil(ctx context.Context) (time.Time, error) {
	var until int64
	err := h.read(ctx, func(ctx context.Context) error {
		return h.db.row(ctx, `SELECT coalesce(max(simulated_until), 0) FROM swarms WHERE swarm = ?`, h.opts.Swarm).Scan(&until)
	})
	return fromMillis(until), err
}

// Simulate makes up a week that leads to the demo's first good Report. Call it before Observe gets that Report:
// it does nothing if the swarm has any history.
func (h *History) Simulate(ctx context.Context, first *health.Report) error {
	const coarse = 30 * time.Minute
	past, t := newPast(first), newTracker(baseline{}, coarse)
	for ago := simulated; ago > 0; {
		// The monitor itself was off for a while, to show what unknown time looks like.
		if off := (outage{from: 4*day + 6*time.Hour, to: 4 * day}); !off.covers(ago) {
			t.crawl(past.report(ago))
		}
		if ago > day {
			ago -= coarse
		} else {
			ago -= tiers[0].step
		}
	}
	t.crawl(past.report(time.Millisecond))
	b := t.seal()
	for i := range b.events {
		b.events[i].Summary += " (Simulated.)"
	}
	maps.DeleteFunc(b.summaries, func(key summaryKey, _ sums) bool {
		return key.step == tiers[0].step.Milliseconds() && key.at < stepStart(first.AttemptedAt.Add(-day), tiers[0].step)
	})

	err := h.db.transact(ctx, func(tx session) error {
		row, err := h.lockSwarm(ctx, tx, 0)
		if err != nil || row.seenAt != 0 {
			return err
		}
		if err := h.saveState(ctx, tx, baselineState, b.baseline); err != nil {
			return err
		}
		if err := b.write(ctx, tx, h.opts.Swarm, row.lastEvent); err != nil {
			return err
		}
		return tx.exec(ctx, `UPDATE swarms SET simulated_until = ? WHERE swarm = ?`, millis(first.AttemptedAt), h.opts.Swarm)
	})
	if err == nil {
		h.sawWrite(b.token)
	}
	return err
}

const simulated = 7 * day

// outage is a time in which a peer was unreachable or, if gone, not announced. It is measured back from the first Report.
type outage struct {
	from, to time.Duration
	gone     bool
}

func (o outage) covers(ago time.Duration) bool { return o.to < ago && ago <= o.from }

// past is a script of what happened to the peers of a Report.
type past struct {
	first   *health.Report
	outages map[string][]outage
	// earlierID is the ID that some servers had until three days ago.
	earlierID map[string]string
}

func newPast(first *health.Report) past {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // every demo has the same kind of past
	p := past{first, map[string][]outage{}, map[string]string{}}
	for i, server := range first.Peers {
		for n := range i % 3 {
			within := []time.Duration{day, simulated}[(i/3+n)%2]
			to := time.Hour + time.Duration(random.Int64N(int64(within-3*time.Hour)))
			length := time.Duration(10+random.IntN(80)) * time.Minute
			p.outages[server.ID] = append(p.outages[server.ID], outage{to + length, to, random.IntN(2) == 0})
		}
		if server.Name != "" && !server.Bootstrap && i%4 == 0 {
			const ed25519Identity = "\x00\x24\x08\x01\x12\x20" // how a peer ID wraps such a key
			key := sha256.Sum256([]byte(server.ID))
			p.earlierID[server.ID] = peer.ID(ed25519Identity + string(key[:])).String()
			p.outages[server.ID] = append(p.outages[server.ID], outage{3*day + time.Hour, 3 * day, false})
		}
	}
	return p
}

func (p past) outage(id string, ago time.Duration) (outage, bool) {
	if i := slices.IndexFunc(p.outages[id], func(o outage) bool { return o.covers(ago) }); i >= 0 {
		return p.outages[id][i], true
	}
	return outage{}, false
}

// report has only what the tracker reads.
func (p past) report(ago time.Duration) *health.Report {
	at := p.first.AttemptedAt.Add(-ago)
	r := &health.Report{AttemptedAt: at, UpdatedAt: at}
	for i, b := range p.first.Bootstrap {
		// The first one stays up, or the crawls would have failed.
		_, out := p.outage(b.PeerID, ago)
		r.Bootstrap = append(r.Bootstrap, health.Bootstrap{PeerID: b.PeerID, Online: b.Online && (i == 0 || !out)})
	}
	load := 1 - 0.12*(1-math.Cos(2*math.Pi*ago.Hours()/24)) - 0.03*math.Abs(math.Sin(2.3*ago.Hours())) // a daily rhythm

	servers := map[string][]health.Server{}
	for _, now := range p.first.Peers {
		o, out := p.outage(now.ID, ago)
		if o.gone || len(now.Servers) == 0 {
			continue
		}
		then := health.Peer{ID: now.ID, Name: now.Name, State: now.State, Findings: now.Findings, Probed: now.Probed}
		then.RoundTrip = time.Duration(float64(now.RoundTrip) / load)
		if id := p.earlierID[now.ID]; id != "" && ago > 3*day {
			then.ID = id
		}
		if out {
			then.State, then.Findings = health.Unreachable, []finding.Finding{finding.New(finding.PortClosed, "The connection was refused.")}
		}
		for _, s := range now.Servers {
			info := *s.Info
			info.Throughput *= load
			if s.PeerID, s.Info = then.ID, &info; out {
				s.State = health.Unreachable
			}
			then.Servers, servers[s.Model] = append(then.Servers, s), append(servers[s.Model], s)
		}
		r.Peers = append(r.Peers, then)
	}
	slices.SortFunc(r.Peers, func(a, b health.Peer) int { return strings.Compare(a.ID, b.ID) })
	for _, m := range p.first.Models {
		r.Models = append(r.Models, withServers(m, servers[m.Prefix], load))
	}
	return r
}

// withServers returns the model as it would be with these servers.
func withServers(m health.Model, servers []health.Server, load float64) health.Model {
	m.Servers, m.Blocks, m.Missing, m.Findings = servers, make([]health.Block, m.NumBlocks), nil, nil
	for _, s := range servers {
		for i := s.Start; i < s.End && s.State == health.Online; i++ {
			m.Blocks[i].Online++
			m.Blocks[i].Throughput += s.Info.Throughput
		}
	}
	for i, block := range m.Blocks {
		switch last := len(m.Missing) - 1; {
		case block.Online > 0:
		case last >= 0 && m.Missing[last].End == i:
			m.Missing[last].End++
		default:
			m.Missing = append(m.Missing, health.Range{Start: i, End: i + 1})
		}
	}
	switch {
	case !m.Whole():
		m.Verdict, m.FastestRoute = health.Broken, nil
	case m.FastestRoute != nil:
		m.FastestRoute = &health.Route{TokensPerSecond: m.FastestRoute.TokensPerSecond * load}
	}
	return m
}
