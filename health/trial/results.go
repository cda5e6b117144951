package trial

import (
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// faultMemory is how long the failed trial of a server that has left is kept, so that it does not come back as working.
const faultMemory = 24 * time.Hour

// adopt takes over stored trials if they are newer than the runner's own, as after a restart or a change of leader.
func (r *runner) adopt(stored *seen.Trials) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stored == nil || !stored.Time.After(r.collected) {
		return
	}
	r.collected = stored.Time
	for prefix, m := range stored.Models {
		r.models[prefix] = withTimesUpTo(m, seen.Now())
	}
}

// withTimesUpTo brings back the times of a clock that ran ahead, which would put off the next trials.
func withTimesUpTo(m seen.ModelTrials, now time.Time) seen.ModelTrials {
	limit := func(t time.Time) time.Time { return slices.MinFunc([]time.Time{t, now}, time.Time.Compare) }
	m = m.Clone()
	for id, s := range m.Servers {
		s.Time, s.Since, s.Compared = limit(s.Time), limit(s.Since), limit(s.Compared)
		m.Servers[id] = s
	}
	if m.Route != nil {
		route := *m.Route
		route.Time, m.Route = limit(route.Time), &route
	}
	return m
}

// forgetGone drops the models that a reading lacks, the passes of servers that are not online in it,
// and the outputs that no server gives.
func (r *runner) forgetGone(reading *seen.Reading) {
	type span struct {
		prefix, peerID string
		blocks.Range
	}
	online := map[span]bool{}
	for i := range reading.Peers {
		p := &reading.Peers[i]
		for _, held := range p.Holds {
			online[span{held.Model, p.ID, held.Range}] = !held.Loading && !p.Lost() && p.Crashed.IsZero()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for prefix, m := range r.models {
		if !slices.ContainsFunc(reading.Models, func(m seen.ModelReading) bool { return m.Prefix == prefix }) {
			delete(r.models, prefix)
			continue
		}
		maps.DeleteFunc(m.Servers, func(id string, s seen.ServerTrial) bool {
			return !online[span{prefix, id, s.Range}] && (!s.Faulty() || reading.Time.Sub(s.Time) > faultMemory)
		})
		given := m.Givers(func(string, seen.ServerTrial) bool { return true })
		for block, outputs := range m.Outputs {
			m.Outputs[block] = slices.DeleteFunc(slices.Clone(outputs), func(o seen.Output) bool { return given[block][o.ID] == nil })
		}
		maps.DeleteFunc(m.Outputs, func(_ int, outputs []seen.Output) bool { return len(outputs) == 0 })
	}
}

// collect returns the trials so far, of the models with these prefixes or else of all.
func (r *runner) collect(prefixes ...string) *seen.Trials {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collected = seen.Now()
	trials := &seen.Trials{Time: r.collected, Period: r.period, Models: make(map[string]seen.ModelTrials, len(r.models))}
	for prefix, m := range r.models {
		if len(prefixes) == 0 || slices.Contains(prefixes, prefix) {
			trials.Models[prefix] = m.Clone()
		}
	}
	return trials
}

// last returns the target's latest trial. Its Time is zero if there is none.
func (r *runner) last(target Target) seen.ServerTrial {
	r.mu.Lock()
	defer r.mu.Unlock()
	return target.lastIn(r.models[target.Prefix])
}

// change runs update on a model's trials, under the lock.
func (r *runner) change(prefix string, update func(*seen.ModelTrials)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, ok := r.models[prefix]
	if !ok {
		m = m.Clone()
	}
	update(&m)
	r.models[prefix], r.changed = m, seen.Now()
}

// hasNewer reports whether a trial has been recorded since these were collected.
func (r *runner) hasNewer(trials *seen.Trials) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return trials != nil && r.changed.After(trials.Time)
}
