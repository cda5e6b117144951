package trial

import (
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// How long the trial of a server that has left is kept, so that it does not come back as sound: one that failed, and any other.
const (
	faultMemory  = 24 * time.Hour
	answerMemory = time.Hour
)

// adopt takes over stored trials if they are newer than the runner's own, as after a restart or a change of leader.
func (r *runner) adopt(stored *seen.Trials) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stored == nil || !stored.Time.After(r.collected) {
		return
	}
	r.collected, r.trials.Weights = stored.Time, stored.Weights
	for prefix, m := range stored.Models {
		r.trials.Models[prefix] = withTimesUpTo(m, seen.Now())
	}
}

// withTimesUpTo brings back the times of a clock that ran ahead, which would put off the next trials.
func withTimesUpTo(m seen.ModelTrials, now time.Time) seen.ModelTrials {
	limit := func(times ...*time.Time) {
		for _, t := range times {
			if t.After(now) {
				*t = now
			}
		}
	}
	m = m.Clone()
	for id, s := range m.Servers {
		limit(&s.Time, &s.Since, &s.Compared, &s.HeldAt, &s.Thorough.Time, &s.Thorough.Since)
		m.Servers[id] = s
	}
	m.Questions = slices.Clone(m.Questions)
	for i := range m.Questions {
		limit(&m.Questions[i].Drawn, &m.Questions[i].Put)
	}
	if m.Route != nil {
		m.Route = new(*m.Route)
		limit(&m.Route.Time)
	}
	return m
}

// forgetGone drops the models that a reading lacks, and the passes of servers that are not online in it.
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
	for prefix, m := range r.trials.Models {
		if !slices.ContainsFunc(reading.Models, func(m seen.ModelReading) bool { return m.Prefix == prefix }) {
			delete(r.trials.Models, prefix)
			continue
		}
		for id, s := range m.Servers {
			memory := answerMemory
			if s.Faulty() || s.Amiss() {
				memory = faultMemory
			}
			switch {
			case online[span{prefix, id, s.Range}]:
			case s.Left.IsZero():
				m.Servers[id] = withoutPasses(s, reading.Time)
			case reading.Time.Sub(s.Left) > memory:
				delete(m.Servers, id)
			}
		}
		m.Questions = stillNeeded(m)
		r.trials.Models[prefix] = m
	}
}

// withoutPasses keeps only what speaks against a server that has left. It may come back with other weights and settings.
func withoutPasses(s seen.ServerTrial, left time.Time) seen.ServerTrial {
	kept := seen.ServerTrial{Range: s.Range, Precision: s.Precision, Tag: s.Tag, WholeSpan: s.WholeSpan, Understood: s.Understood, Left: left}
	if s.Faulty() {
		kept.Error, kept.Time, kept.Since, kept.Protocol = s.Error, s.Time, s.Since, s.Protocol
	}
	if s.Amiss() {
		kept.Thorough = seen.Thorough{Since: s.Thorough.Since, Parts: maps.Clone(s.Thorough.Parts)}
		maps.DeleteFunc(kept.Thorough.Parts, func(_ seen.Part, a seen.Attempt) bool { return !a.Repeated })
	}
	return kept
}

// collect returns the trials so far, of the models with these prefixes or else of all.
func (r *runner) collect(prefixes ...string) *seen.Trials {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collected = seen.Now()
	trials := r.trials
	trials.Time, trials.Models = r.collected, make(map[string]seen.ModelTrials, len(r.trials.Models))
	for prefix, m := range r.trials.Models {
		if len(prefixes) == 0 || slices.Contains(prefixes, prefix) {
			trials.Models[prefix] = m.Clone()
		}
	}
	return &trials
}

// last returns the target's latest trial. Its Time is zero if there is none.
func (r *runner) last(target Target) seen.ServerTrial {
	r.mu.Lock()
	defer r.mu.Unlock()
	return target.lastIn(r.trials.Models[target.Prefix])
}

// change runs update on a model's trials, under the lock.
func (r *runner) change(prefix string, update func(*seen.ModelTrials)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, ok := r.trials.Models[prefix]
	if !ok {
		m = m.Clone()
	}
	update(&m)
	r.trials.Models[prefix], r.changed = m, seen.Now()
}

// changeServer runs update on the target's trial, and gives a new one its tag.
func (r *runner) changeServer(target Target, update func(*seen.ServerTrial)) {
	r.change(target.Prefix, func(m *seen.ModelTrials) {
		t := target.lastIn(*m)
		if t.Tag == 0 {
			m.Tags++
			t.Tag = m.Tags
		}
		update(&t)
		m.Servers[target.PeerID] = t
	})
}

// record stores the result of a trial, beside what has been noted while it ran.
func (r *runner) record(target Target, result seen.ServerTrial) {
	r.changeServer(target, func(t *seen.ServerTrial) {
		result.Tag, result.Held, result.HeldAt = t.Tag, t.Held, t.HeldAt
		*t = result
	})
}

// noteHeld remembers the longest session of ours that the server may still be announcing as taken.
func (r *runner) noteHeld(target Target, tokens int) {
	// A server that has moved keeps the trial of its old span, with any fault, until that of the new one is recorded.
	r.mu.Lock()
	stored, known := r.trials.Models[target.Prefix].Servers[target.PeerID]
	r.mu.Unlock()
	if tokens == 0 || (known && stored.Faulty() && !stored.IsOf(target.Range, target.Precision)) {
		return
	}
	r.changeServer(target, func(t *seen.ServerTrial) {
		if now := seen.Now(); tokens >= t.HeldUntil(now) {
			t.Held, t.HeldAt = tokens, now
		}
	})
}

// changedSince reports whether a trial has been recorded since then.
func (r *runner) changedSince(then time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed.After(then)
}
