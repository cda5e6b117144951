package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxQueued bounds one receiver's undelivered messages. The oldest go first.
	maxQueued = 1000
	// An alert whose subject has vanished is kept, so that its return is still a recovery, within these bounds.
	keepVanished = 30 * 24 * time.Hour
	maxVanished  = 1000
	// expectEndpoint is how long an endpoint that no rule names counts as down before it counts as vanished.
	expectEndpoint = 7 * 24 * time.Hour
)

type verdict int

const (
	unknown verdict = iota
	fine
	faulty
)

// condition is what one report says of one subject.
type condition struct {
	kind    Kind
	subject string
	// aliases are other names by which a rule can ask for the subject.
	aliases []string
	// unwatched subjects are covered only by rules that name them.
	unwatched     bool
	model, peerID string

	verdict        verdict
	title, summary string
	// cause is known only in the report in which a fault begins.
	cause string
}

func (c condition) is(v verdict, title string, sentences ...string) condition {
	c.verdict, c.title, c.summary = v, title, strings.Join(sentences, " ")
	return c
}

func (c condition) answersTo(name string) bool {
	return strings.EqualFold(c.subject, name) || containsFold(c.aliases, name)
}

// reading is all that one report says. A subject of one of its kinds that has no condition has
// vanished, unless the report is blind to that kind.
type reading struct {
	kinds, blind []Kind
	conditions   []condition
}

// ledger is the state of alerting. Its methods read no clock and do no I/O. Its JSON form is what is saved.
type ledger struct {
	Version int `json:"version"`
	// Faults are in the order in which they began.
	Faults []*fault `json:"faults,omitempty"`
	// Endpoints were up in the last report that could tell of them all, or have been seen since.
	Endpoints []string `json:"endpoints,omitempty"`
	// Outbox has each receiver's undelivered messages, the oldest first.
	Outbox map[string][]message `json:"outbox,omitempty"`
}

// fault is one spell of a faulty condition, from its first sighting to the recovery.
type fault struct {
	Kind    Kind      `json:"kind"`
	Subject string    `json:"subject"`
	Since   time.Time `json:"since"`
	Cause   string    `json:"cause,omitempty"`
	// Lasted is the time for which it has been seen, counted until no rule waits any longer.
	Lasted time.Duration `json:"lasted_ns"`
	// Told has the receivers that are owed a recovery.
	Told     []string  `json:"told,omitempty"`
	Vanished time.Time `json:"vanished,omitzero"`
	// Twins are the alerts for the same fault under other IDs, from a ledger that was read late.
	Twins []*fault `json:"twins,omitempty"`
	// Paused is whether the last reading of its kind could not tell.
	Paused bool `json:"paused,omitempty"`
}

func (f *fault) withTwins() []*fault { return append(slices.Clone(f.Twins), f) }

type faultKey struct {
	kind    Kind
	subject string
}

func (f *fault) key() faultKey { return faultKey{f.Kind, f.Subject} }

func newLedger() *ledger { return &ledger{Version: stateVersion, Outbox: map[string][]message{}} }

// decide takes in a reading made at now, and queues the messages that are due. elapsed is the time since
// the previous reading of the same source, and zero for the first of a run, so that downtime never counts.
// It counts towards a delay only if both readings show the fault.
func (l *ledger) decide(swarm string, rules []rule, read reading, now time.Time, elapsed time.Duration) {
	open := make(map[faultKey]*fault, len(l.Faults))
	for _, f := range l.Faults {
		open[f.key()] = f
	}
	present, seen, ended := map[faultKey]bool{}, map[faultKey]bool{}, map[*fault]bool{}
	var endpoints []string
	for _, c := range read.conditions {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.covers(c) }) {
			continue
		}
		key := faultKey{c.kind, c.subject}
		present[key], seen[key] = true, seen[key] || c.verdict == faulty
		if c.kind == endpointDown && c.verdict == fine {
			endpoints = append(endpoints, c.subject)
		}
		switch f := open[key]; {
		case c.verdict == faulty && f == nil:
			f = &fault{Kind: c.kind, Subject: c.subject, Since: now.UTC(), Cause: clip(c.cause, maxSummary/2)}
			l.Faults, open[key] = append(l.Faults, f), f
			l.fire(swarm, rules, f, c, now, 0)
		case c.verdict == faulty:
			l.fire(swarm, rules, f, c, now, elapsed)
		case c.verdict == fine && f != nil:
			for _, alert := range f.withTwins() {
				for _, name := range alert.Told {
					l.queue(name, alert.message(swarm, resolved, c, now))
				}
			}
			ended[f] = true
		}
	}

	judged := func(kind Kind) bool { return slices.Contains(read.kinds, kind) && !slices.Contains(read.blind, kind) }
	if judged(endpointDown) {
		l.Endpoints = endpoints
	} else if len(endpoints) > 0 {
		l.Endpoints = distinct(append(l.Endpoints, endpoints...))
	}
	vanished := 0
	for _, f := range slices.Backward(l.Faults) {
		if slices.Contains(read.kinds, f.Kind) {
			f.Paused = !seen[f.key()]
		}
		switch {
		case !judged(f.Kind):
		case present[f.key()]:
			f.Vanished = time.Time{}
		default:
			if f.Vanished.IsZero() {
				f.Vanished = now.UTC()
			}
			vanished++
			ended[f] = len(f.Told) == 0 || now.Sub(f.Vanished) > keepVanished || vanished > maxVanished
		}
	}
	l.Faults = slices.DeleteFunc(l.Faults, func(f *fault) bool { return ended[f] })
}

// fire tells each receiver once, however many rules name it.
func (l *ledger) fire(swarm string, rules []rule, f *fault, c condition, now time.Time, elapsed time.Duration) {
	// Lasted stands still once no rule waits, so that a long fault causes no writes.
	if slices.ContainsFunc(rules, func(r rule) bool { return r.covers(c) && f.Lasted < r.delay }) && !f.Paused {
		f.Lasted += elapsed
	}
	for _, r := range rules {
		if !r.covers(c) || f.Lasted < r.delay {
			continue
		}
		for _, name := range r.to {
			if !slices.ContainsFunc(f.withTwins(), func(alert *fault) bool { return slices.Contains(alert.Told, name) }) {
				f.Told = append(f.Told, name)
				l.queue(name, f.message(swarm, firing, c, now))
			}
		}
	}
}

func (f *fault) message(swarm string, status status, c condition, now time.Time) message {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %s %q %d", swarm, f.Kind, f.Subject, f.Since.UnixNano()))
	summary := c.summary
	if status == firing {
		summary = f.Cause + " " + summary
	}
	return message{
		ID: hex.EncodeToString(id[:8]), Status: status, Kind: f.Kind, Swarm: swarm,
		Subject: f.Subject, Model: c.model, PeerID: c.peerID,
		Title: plain(c.title, maxTitle), Summary: plain(summary, maxSummary),
		StartedAt: f.Since.Truncate(time.Second), Time: now.UTC().Truncate(time.Second),
	}
}

func (l *ledger) queue(receiver string, m message) {
	queue := l.Outbox[receiver]
	l.Outbox[receiver] = append(queue[max(0, len(queue)+1-maxQueued):], m)
}

func (l *ledger) delivered(receiver string, messages []message) {
	l.Outbox[receiver] = slices.DeleteFunc(l.Outbox[receiver], func(m message) bool { return slices.ContainsFunc(messages, m.same) })
	if len(l.Outbox[receiver]) == 0 {
		delete(l.Outbox, receiver)
	}
}

// expectedEndpoints returns those whose absence is a fault.
func (l *ledger) expectedEndpoints(now time.Time) []string {
	expected := slices.Clone(l.Endpoints)
	for _, f := range l.Faults {
		if f.Kind == endpointDown && now.Sub(f.Since) < expectEndpoint {
			expected = append(expected, f.Subject)
		}
	}
	return expected
}

// keepOnly forgets the receivers that are no longer configured.
func (l *ledger) keepOnly(receivers []string) {
	gone := func(name string) bool { return !slices.Contains(receivers, name) }
	for name := range l.Outbox {
		if gone(name) {
			delete(l.Outbox, name)
		}
	}
	for _, f := range l.Faults {
		for _, alert := range f.withTwins() {
			alert.Told = slices.DeleteFunc(alert.Told, gone)
		}
	}
}

// absorb adds what a saved ledger still owes, when it could be read only after alerting had begun.
func (l *ledger) absorb(saved *ledger) {
	for _, old := range saved.Faults {
		switch i := slices.IndexFunc(l.Faults, func(f *fault) bool { return f.key() == old.key() }); {
		case i < 0:
			l.Faults = append(l.Faults, old)
		case len(l.Faults[i].Told) == 0:
			l.Faults[i] = old
		default:
			l.Faults[i].absorb(old)
		}
	}
	l.Endpoints = distinct(append(l.Endpoints, saved.Endpoints...))
	for name, older := range saved.Outbox {
		newer := l.Outbox[name]
		l.Outbox[name] = older
		for _, m := range newer {
			if !slices.ContainsFunc(older, m.same) {
				l.queue(name, m)
			}
		}
	}
}

// absorb takes over the recoveries that another record of the same fault owes. Since decides an alert's ID.
func (f *fault) absorb(other *fault) {
	for _, old := range other.withTwins() {
		own := f.withTwins()
		if i := slices.IndexFunc(own, func(alert *fault) bool { return alert.Since.Equal(old.Since) }); i >= 0 {
			own[i].Told = distinct(append(own[i].Told, old.Told...))
		} else if len(old.Told) > 0 {
			f.Twins = append(f.Twins, &fault{Kind: old.Kind, Subject: old.Subject, Since: old.Since, Told: old.Told})
		}
	}
}
