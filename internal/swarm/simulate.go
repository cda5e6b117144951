package swarm

import (
	"crypto/sha256"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	day           = 24 * time.Hour
	simulatedTime = 7 * day
)

// SimulatedPast makes up a week of crawls that leads to the demo's first good one. Each is judged as a real one would be.
func SimulatedPast(first *seen.Observation) iter.Seq[subject.Lists] {
	const coarse, fine = 30 * time.Minute, 5 * time.Minute
	// The monitor itself was off for a while, to show what unknown time looks like.
	off := absence{from: 4*day + 6*time.Hour, to: 4 * day}
	return func(yield func(subject.Lists) bool) {
		script := newScript(first)
		for ago := simulatedTime; ago >= 0; {
			if !off.covers(ago) && !yield(script.lists(max(ago, time.Millisecond), coarse)) {
				return
			}
			if ago > day {
				ago -= coarse
			} else {
				ago -= fine
			}
		}
	}
}

// absence is a time in which a peer was unreachable or, if gone, not announced. It is measured back from the first crawl.
type absence struct {
	from, to time.Duration
	gone     bool
}

func (a absence) covers(ago time.Duration) bool { return a.to < ago && ago <= a.from }

// script is what happened to the peers of the first crawl.
type script struct {
	first    *seen.Observation
	trials   *seen.Trials
	absences map[string][]absence
	// earlierID is the ID that some servers had until three days ago.
	earlierID map[string]string
}

func newScript(first *seen.Observation) script {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // every demo has the same kind of past
	s := script{first, faultsSince(first.Reading.Trials, first.Time.Add(-simulatedTime)), map[string][]absence{}, map[string]string{}}
	for i, server := range judge.Assess(first).Peers {
		for n := range i % 3 {
			within := []time.Duration{day, simulatedTime}[(i/3+n)%2]
			to := time.Hour + time.Duration(random.Int64N(int64(within-3*time.Hour)))
			length := time.Duration(10+random.IntN(80)) * time.Minute
			s.absences[server.ID] = append(s.absences[server.ID], absence{to + length, to, random.IntN(2) == 0})
		}
		if server.Name != "" && !server.Bootstrap && i%4 == 0 {
			const ed25519Identity = "\x00\x24\x08\x01\x12\x20" // how a peer ID wraps such a key
			key := sha256.Sum256([]byte(server.ID))
			s.earlierID[server.ID] = peer.ID(ed25519Identity + string(key[:])).String()
			s.absences[server.ID] = append(s.absences[server.ID], absence{3*day + time.Hour, 3 * day, false})
		}
	}
	return s
}

// peerAt returns the ID that a peer had, and whether it was absent and how.
func (s script) peerAt(id string, ago time.Duration) (then string, how absence, absent bool) {
	if then = id; s.earlierID[id] != "" && ago > 3*day {
		then = s.earlierID[id]
	}
	if i := slices.IndexFunc(s.absences[id], func(a absence) bool { return a.covers(ago) }); i >= 0 {
		return then, s.absences[id][i], true
	}
	return then, absence{}, false
}

func (s script) lists(ago, period time.Duration) subject.Lists {
	lists := Lists(judge.Assess(s.observation(ago)), period)
	load := 1 - 0.12*(1-math.Cos(2*math.Pi*ago.Hours()/24)) - 0.03*math.Abs(math.Sin(2.3*ago.Hours())) // a daily rhythm
	for _, status := range lists.Statuses {
		for figure, factor := range map[subject.Figure]float64{Throughput: load, Speed: load, MeasuredSpeed: load, FirstToken: 1 / load, RoundTrip: 1 / load} {
			if _, known := status.Figures[figure]; known {
				status.Figures[figure] *= factor
			}
		}
	}
	return lists
}

func (s script) observation(ago time.Duration) *seen.Observation {
	at, first := s.first.Time.Add(-ago), s.first.Reading
	refused := seen.Errors{{Stage: seen.Connecting, Class: seen.Refused}}
	o := &seen.Observation{Time: at, Reading: &seen.Reading{Time: at, Period: first.Period, Timeout: first.Timeout, Trials: s.trials}}
	for i, b := range s.first.Bootstrap {
		// The first one stays up, or the crawls would have failed.
		if _, _, absent := s.peerAt(b.PeerID, ago); absent && i > 0 {
			b.Answered, b.Errors = false, refused
		}
		o.Bootstrap = append(o.Bootstrap, b)
	}
	departures := map[string][]seen.Departure{}
	for _, p := range first.Peers {
		id, how, absent := s.peerAt(p.ID, ago)
		p.ID, p.FirstSeen = id, at
		since := s.first.Time.Add(-how.from)
		switch {
		case how.gone:
			for _, held := range p.Holds {
				if !held.Loading && p.Probe.Reached() {
					departures[held.Model] = append(departures[held.Model], seen.Departure{PeerID: id, Name: held.Name, Range: held.Range, Time: since})
				}
			}
			continue
		case absent && p.Probe.Reached():
			p.Probe, p.Failures, p.LostSince = &seen.Probe{Errors: refused}, 2, since
		case p.Lost():
			p.LostSince = s.first.Time.Add(-simulatedTime)
		}
		o.Reading.Peers = append(o.Reading.Peers, p)
	}
	for _, m := range first.Models {
		var records []seen.Record
		for _, record := range m.Records {
			id, how, _ := s.peerAt(record.Subkey, ago)
			record.Subkey = id
			if !how.gone {
				records = append(records, record)
			}
		}
		slices.SortStableFunc(records, seen.CompareRecords)
		m.Records, m.Departures = records, departures[m.Prefix]
		o.Reading.Models = append(o.Reading.Models, m)
	}
	return o
}

// faultsSince returns trials in which every fault is as old as that. Otherwise each would seem the latest change.
func faultsSince(trials *seen.Trials, since time.Time) *seen.Trials {
	if trials == nil {
		return nil
	}
	dated := seen.Trials{Time: trials.Time, Period: trials.Period, Models: map[string]seen.ModelTrials{}}
	for prefix, m := range trials.Models {
		m = m.Clone()
		for id, t := range m.Servers {
			t.Since = since
			m.Servers[id] = t
		}
		dated.Models[prefix] = m
	}
	return &dated
}
