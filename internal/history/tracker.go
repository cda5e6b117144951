package history

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/event"
)

// baseline is what the next input is compared with. Its JSON form is a stored format.
type baseline struct {
	Events event.Baseline `json:"events"`
	// Swarm and Fleet have the last status of each subject that is still listed, by its key.
	Swarm map[int64]status `json:"swarm,omitempty"`
	Fleet map[int64]status `json:"fleet,omitempty"`
	// Peers has a checksum of each listed server's row.
	Peers map[string]uint32 `json:"peers,omitempty"`
	// Recent has the last event of each member of the fleet that has had one lately, by its key.
	Recent map[int64]memberEvent `json:"recent,omitempty"`
}

type memberEvent struct {
	Kind event.Kind `json:"kind"`
	At   int64      `json:"at"`
}

// repeatWindow is well beyond the time by which two instances can differ in seeing one change in the fleet.
// A like event after it is a new change, whose reverse nobody recorded.
const repeatWindow = 10 * time.Minute

// tracker turns inputs into rows. It does no I/O and reads no clock.
type tracker struct {
	baseline
	period time.Duration
	batch  *batch
	// watches has the present unbroken stretch of each thing that is being watched.
	watches map[string]stretch
	// attemptedAt is that of the last Report.
	attemptedAt time.Time
}

// stretch is a span of time in milliseconds.
type stretch struct{ start, end int64 }

func newTracker(b baseline, period time.Duration) *tracker {
	b.Events.Interrupted = true
	return &tracker{baseline: b, period: period, batch: newBatch(), watches: map[string]stretch{}}
}

func (t *tracker) track(in input) {
	if in.afterLoss {
		clear(t.watches)
		t.Events.Interrupted = true
	}
	switch {
	case in.report != nil:
		t.crawl(in.report)
	case in.backends != nil:
		t.poll(in.backends)
	default:
		t.append(in.events)
	}
}

// append drops the events that an earlier leader has recorded from its own view of the fleet.
func (t *tracker) append(events []event.Event) {
	oldest := millis(events[0].Time.Add(-repeatWindow))
	maps.DeleteFunc(t.Recent, func(_ int64, e memberEvent) bool { return e.At < oldest })
	if t.Recent == nil {
		t.Recent = map[int64]memberEvent{}
	}
	for _, e := range events {
		if e.Member != "" {
			key := Subject{"member", e.Member}.key()
			if t.Recent[key].Kind == e.Kind {
				continue
			}
			t.Recent[key] = memberEvent{e.Kind, millis(e.Time)}
		}
		t.batch.events = append(t.batch.events, e)
	}
}

// watch notes an observation, and reports whether it came in time to continue the one before.
func (t *tracker) watch(watched string, at time.Time, patience time.Duration) bool {
	now := at.UnixMilli()
	s, unbroken := t.watches[watched]
	if unbroken = unbroken && s.end <= now && now-s.end <= patience.Milliseconds(); !unbroken {
		s.start = now
	}
	s.end = now
	t.watches[watched] = s
	t.batch.watches[watchKey{watched, s.start}] = now
	return unbroken
}

// update writes the statuses that differ from before. A subject that is no longer listed gets gone's, or else unknown.
func (t *tracker) update(at time.Time, before, now, gone map[int64]status) {
	for key, s := range now {
		if was, known := before[key]; !known || was != s {
			t.batch.statuses[statusKey{key, at.UnixMilli()}] = s
		}
	}
	for key := range before {
		if _, listed := now[key]; !listed {
			t.batch.statuses[statusKey{key, at.UnixMilli()}] = gone[key]
		}
	}
}

func (t *tracker) poll(p *backendPoll) {
	now := make(map[int64]status, len(p.up))
	for hash, isUp := range p.up {
		now[Backend(hash).key()] = statusOf(isUp)
	}
	if len(now) > 0 {
		t.watch(fleetWatch, p.at, 3*p.period)
	}
	t.update(p.at, t.Fleet, now, nil)
	t.Fleet = now
}

func (t *tracker) crawl(r *health.Report) {
	at := r.AttemptedAt
	if at.Equal(t.attemptedAt) || millis(at) == millis(t.Events.SeenAt) {
		return // the same crawl again
	}
	t.attemptedAt = at
	if r.Stale() {
		delete(t.watches, swarmWatch)
	} else if !t.watch(swarmWatch, at, 2*t.period+r.Cost.Duration) {
		t.Events.Interrupted = true
	}
	before := t.Events
	var events []event.Event
	t.Events, events = event.Compare(before, r)
	t.batch.events = append(t.batch.events, events...)
	if r.Stale() {
		return
	}

	now := make(map[int64]status, len(t.Swarm))
	for _, b := range r.Bootstrap {
		if b.Online || !event.Unchecked(b.Findings) {
			now[Bootstrap(b.PeerID).key()] = statusOf(b.Online)
		}
	}
	for i := range r.Models {
		if m := &r.Models[i]; m.Verdict != health.Unknown {
			key := Model(m.Prefix).key()
			now[key] = statusOf(m.Verdict != health.Broken)
			t.batch.add(key, at, modelReading(m))
		}
	}
	gone := t.peers(r, before, now)
	t.update(at, t.Swarm, now, gone)
	t.Swarm = now
}

// peers adds the servers' statuses to now, and returns those of the servers that have gone.
func (t *tracker) peers(r *health.Report, before event.Baseline, now map[int64]status) (gone map[int64]status) {
	// There are many more peers than models, so they are read once in the finest step and not at each crawl.
	due := stepStart(r.AttemptedAt, tiers[0].step) != stepStart(before.SeenAt, tiers[0].step)
	listed := make(map[string]uint32, len(t.Peers))
	for i := range r.Peers {
		p := &r.Peers[i]
		if len(p.Servers) == 0 {
			continue
		}
		key, s := Peer(p.ID).key(), statusOf(p.State == health.Online)
		if (s == up || p.State == health.Unreachable && !p.Probed) && event.Unchecked(p.Findings) {
			s = unknown
		}
		now[key] = s
		if s != unknown && (due || t.Swarm[key] != s) {
			t.batch.add(key, r.AttemptedAt, peerReading(p))
		}

		details, _ := json.Marshal(detailsOf(p)) // it holds only strings, integers and a time
		listed[p.ID] = crc32.Update(crc32.ChecksumIEEE(details), crc32.IEEETable, []byte(p.Name))
		if sum, known := t.Peers[p.ID]; !known || sum != listed[p.ID] {
			first := cmp.Or(t.batch.peers[p.ID].firstSeen, millis(p.FirstSeen), millis(r.AttemptedAt))
			t.batch.peers[p.ID] = peerRow{name: p.Name, firstSeen: first, details: string(details)}
			delete(t.batch.departures, p.ID)
		}
	}

	gone = map[int64]status{}
	for id, sum := range t.Peers {
		if _, stays := listed[id]; stays {
			continue
		}
		key := Peer(id).key()
		if held, unwatched := t.fate(id, before); held {
			listed[id], now[key] = sum, unknown
		} else if t.batch.departures[id] = millis(before.SeenAt); !unwatched {
			gone[key] = down
		}
	}
	t.Peers = listed
	return gone
}

// fate explains a server's absence from a Report, if not by its leaving.
// It is held if its blocks had no answer, and unwatched if the monitor has dropped its model.
func (t *tracker) fate(id string, before event.Baseline) (held, unwatched bool) {
	for prefix, m := range before.Models {
		if _, had := m.Servers[id]; had {
			after, listed := t.Events.Models[prefix]
			_, has := after.Servers[id]
			held, unwatched = held || has, unwatched || !listed
		}
	}
	return held, unwatched
}

// largestRate keeps sums of announced rates finite.
const largestRate = 1e15

func modelReading(m *health.Model) sums {
	s := sums{readings: 1, servers: int64(m.Count(health.Online))}
	for _, b := range m.Blocks {
		if b.Online > 0 {
			s.blocks++
		}
	}
	// A block's throughput counts servers that are still loading, but a model that lacks a block has none.
	if m.Whole() && len(m.Blocks) > 0 {
		weakest := slices.MinFunc(m.Blocks, func(a, b health.Block) int { return cmp.Compare(a.Throughput, b.Throughput) })
		s.throughput = min(weakest.Throughput, largestRate)
	}
	if m.FastestRoute != nil {
		s.speed = min(m.FastestRoute.TokensPerSecond, largestRate)
	}
	return s
}

func peerReading(p *health.Peer) sums {
	s := sums{readings: 1}
	for _, server := range p.Servers {
		if server.State == health.Online {
			s.servers++
			s.blocks += int64(server.Len())
			s.throughput += min(server.Info.Throughput, largestRate)
		}
	}
	if p.State == health.Online && p.RoundTrip > 0 {
		s.probes, s.roundTrip = 1, p.RoundTrip.Microseconds()
	}
	return s
}
