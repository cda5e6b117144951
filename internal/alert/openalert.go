package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	// longestConfirmation bounds how long a recovery must hold before it is sent, unless the alert is flapping.
	longestConfirmation = 30 * time.Second
	// flappingOutages is how many outages, with no steady time between them, make an alert flap.
	flappingOutages = 3
	// maxCauses bounds the faults that one alert is known to follow from.
	maxCauses = 32
)

// openAlert is one fault of one subject, from its first sighting until the subject has been steady for a while.
// It outlives its recovery so that the next outage can be counted as flapping. Its JSON form is a stored format.
type openAlert struct {
	Kind    subject.AlertKind `json:"kind"`
	Subject string            `json:"subject"`
	Below   float64           `json:"below,omitempty"`
	// Since is when the fault was first seen. It decides the ID.
	Since time.Time `json:"since"`
	details

	// Lasted is how long the present outage has been seen. It stands still once nothing waits for it,
	// so that a long fault causes no writes.
	Lasted time.Duration `json:"lasted_ns"`
	// Unwatched is the time since Since in which the monitor was not running.
	Unwatched time.Duration `json:"unwatched_ns,omitempty"`
	// Firing is whether the fault has lasted long enough for some rule, and its recovery is not yet confirmed.
	Firing bool `json:"firing,omitempty"`
	// Unknown is whether the source could not tell when it last looked.
	Unknown bool `json:"paused,omitempty"`
	// UpSince is set while the fault is seen not to hold, and UpFor is how long that has been seen.
	UpSince time.Time     `json:"up_since,omitzero"`
	UpFor   time.Duration `json:"up_ns,omitempty"`
	// Vanished is set while the source no longer lists the subject.
	Vanished time.Time `json:"vanished,omitzero"`

	// Outages counts those since the subject was last steady, and Downtime is their sum, as far as a rule needs it.
	Outages  int           `json:"outages,omitempty"`
	Downtime time.Duration `json:"downtime_ns,omitempty"`
	// FirstOutage is the start of the first of them that no recovery has ended.
	FirstOutage time.Time `json:"first_outage,omitzero"`
	Flapping    bool      `json:"flapping,omitempty"`

	// Told has the receivers that are owed a recovery.
	Told     []string           `json:"told,omitempty"`
	LastTold map[string]telling `json:"last_told,omitempty"`
	// Duplicates are the alerts for the same fault under other IDs, from a state that was read late.
	Duplicates []*openAlert `json:"twins,omitempty"`
}

// details is what the conditions have said of a fault.
type details struct {
	About   subject.Subject `json:"about,omitzero"`
	Aliases []string        `json:"aliases,omitempty"`
	Model   string          `json:"model,omitempty"`
	PeerID  string          `json:"peer_id,omitempty"`
	Owner   string          `json:"owner,omitempty"`
	Site    string          `json:"site,omitempty"`
	Page    string          `json:"page,omitempty"`
	Title   string          `json:"title,omitempty"`
	Cause   string          `json:"cause,omitempty"`
	Summary string          `json:"summary,omitempty"`
	Advice  string          `json:"advice,omitempty"`
	Follows []subject.Fault `json:"follows,omitempty"`
}

// telling is the last message about an alert that was queued for one receiver.
type telling struct {
	At       time.Time `json:"at"`
	Update   int       `json:"update,omitempty"`
	Flapping bool      `json:"flapping,omitempty"`
	// Silenced means that the alert has been under a silence since.
	Silenced bool `json:"silenced,omitempty"`
}

type alertKey struct {
	kind    subject.AlertKind
	subject string
	below   float64
}

func (a *openAlert) key() alertKey { return alertKey{a.Kind, a.Subject, a.Below} }

func keyOf(c subject.Condition) alertKey { return alertKey{c.Kind, c.Name, c.Below} }

func (a *openAlert) id(swarm string) string {
	text := fmt.Appendf(nil, "%q %s %q %d", swarm, a.Kind, a.Subject, a.Since.UnixNano())
	if a.Below != 0 {
		text = fmt.Append(text, " ", a.Below)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

func (a *openAlert) withDuplicates() []*openAlert { return append(slices.Clone(a.Duplicates), a) }

func (a *openAlert) isUp() bool { return !a.UpSince.IsZero() }

func (a *openAlert) wasTold(receiver string) bool {
	return slices.ContainsFunc(a.withDuplicates(), func(each *openAlert) bool { return slices.Contains(each.Told, receiver) })
}

// asFault returns the alert as other conditions refer to it.
func (a *openAlert) asFault() subject.Fault {
	return subject.Fault{Kind: a.Kind, Names: append([]string{a.Subject}, a.Aliases...)}
}

// waits are the times that an alert's rules make it wait for.
type waits struct {
	// shortest and longest are among the rules' delays.
	shortest, longest time.Duration
	// steady is how long the subject must stay up to count as not flapping, and settled how long it must stay down.
	steady, settled time.Duration
}

// waitsOf takes at least one rule.
func waitsOf(rules []rule) waits {
	w := waits{shortest: rules[0].delay}
	for _, r := range rules {
		w.shortest, w.longest = min(w.shortest, r.delay), max(w.longest, r.delay)
	}
	w.steady = 3 * max(w.shortest, rules[0].kind.period)
	w.settled = 10 * w.steady // a crash loop can spend most of its time down
	return w
}

// seeDown takes a sighting of the fault. elapsed is the watched time since the sighting before.
func (a *openAlert) seeDown(now time.Time, elapsed time.Duration, w waits) {
	if a.isUp() {
		a.Outages, a.Lasted, a.UpSince, a.UpFor = a.Outages+1, 0, time.Time{}, 0
		if !a.Firing {
			a.Since, a.FirstOutage, a.details = now, cmp.Or(a.FirstOutage, now), details{}
			a.Unwatched = 0
		}
	} else {
		a.addDowntime(elapsed, w)
		if a.Lasted < w.longest || a.Outages > 1 && a.Lasted < w.settled {
			a.Lasted += elapsed
		}
	}
	switch {
	case a.Outages > 1 && a.Lasted >= w.settled:
		a.Outages, a.Flapping = 1, false
	case a.Outages >= flappingOutages && a.Downtime >= w.shortest:
		if a.Flapping = true; !a.Firing {
			a.Since = a.FirstOutage
		}
	}
	a.Firing = a.Firing || a.Flapping || a.Lasted >= w.shortest
}

// seeUp takes a sighting without the fault, and reports whether that confirms a recovery.
func (a *openAlert) seeUp(now time.Time, elapsed time.Duration, w waits) (recovered bool) {
	if a.isUp() {
		a.UpFor += elapsed
	} else {
		a.addDowntime(elapsed, w)
		a.UpSince = now
	}
	if a.Flapping {
		return a.UpFor >= w.steady
	}
	return a.Firing && a.UpFor >= min(w.shortest, longestConfirmation)
}

func (a *openAlert) addDowntime(elapsed time.Duration, w waits) {
	if a.Downtime < w.longest {
		a.Downtime += elapsed
	}
}

// isDue reports whether the fault has lasted as long as the rule asks: in one piece, or in all if it is flapping.
func (a *openAlert) isDue(r rule) bool {
	return a.Lasted >= r.delay || a.Flapping && a.Downtime >= r.delay
}

// describe takes the latest words for the fault, and keeps what the condition no longer knows.
func (d *details) describe(c subject.Condition, source subject.Source) {
	// A fault that began by itself does not come to follow from a later one, whose silence would then hide it.
	if d.Title != "" && len(d.Follows) == 0 {
		c.Follows = nil
	}
	d.About, d.Model, d.PeerID = cmp.Or(c.Subject, d.About), c.Model, cmp.Or(c.PeerID, d.PeerID)
	if len(c.Aliases) > 0 {
		d.Aliases = c.Aliases
	}
	if c.Subject.ID != "" {
		d.Owner, d.Site = c.Owner, c.Site
	}
	d.Page = pageOf(source, d.About)
	d.Title, d.Summary, d.Advice = clip(c.Title, maxTitle), clip(c.Summary, maxSentence), clip(c.Advice, maxSentence)
	d.Cause = cmp.Or(clip(c.Cause, maxSentence), d.Cause)
	for _, cause := range c.Follows {
		if len(d.Follows) < maxCauses && !hasFault(d.Follows, cause) {
			d.Follows = append(d.Follows, cause)
		}
	}
}

func hasFault(faults []subject.Fault, f subject.Fault) bool {
	return slices.ContainsFunc(faults, func(other subject.Fault) bool { return other.Kind == f.Kind && shareName(other.Names, f.Names) })
}
