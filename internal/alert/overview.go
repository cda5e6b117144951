package alert

import (
	"reflect"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Overview is the alerts at one moment, for pages, the API and metrics. It holds no secret and no address.
type Overview struct {
	// Known is false while this instance cannot read the leader's alerts, and Detached says that it never can.
	Known, Detached bool
	// SilencesKnown is false until the silences have been read, from the store or from their copy.
	SilencesKnown bool
	// Alerts has those that fire first, and each group from the newest.
	Alerts    []Alert
	Receivers []ReceiverStatus
	// Silences has those that are active or still to come, by their start.
	Silences []Silence
}

// Alert is a fault that a rule covers. Its text is untrusted.
type Alert struct {
	ID      string
	Kind    subject.AlertKind
	Subject string
	Below   float64
	// Model and PeerID are as in a subject.Condition. Page is the path of the subject's page, relative to the dashboard.
	Model, PeerID, Page           string
	Title, Cause, Summary, Advice string
	StartedAt                     time.Time
	// Firing is false while the fault has not lasted long enough for any rule.
	Firing   bool
	Flapping bool
	// Recovering means that the fault was not seen last time, and Unknown that the monitor could not tell.
	Recovering, Unknown bool
	// SilencedBy is empty unless the alert is silenced.
	SilencedBy []Silence
	// Told names the receivers that a message about it was queued for.
	Told []string
	// ToldWith is set if nobody is told of it because they were told of other alerts of the same incident. It has their IDs.
	ToldWith []string

	fault   subject.Fault
	follows []subject.Fault
}

// ReceiverStatus is how delivery to one receiver goes.
type ReceiverStatus struct {
	Name    string
	Queued  int
	Failing bool
	// LastSent is zero until it has taken a message.
	LastSent Delivery
	// Refused has the latest messages that were set aside, the oldest first.
	Refused []Delivery
}

// shown is what Run last published. Nobody changes it.
type shown struct {
	known bool
	// term is nil if this was read from the store, and not decided here.
	term      *leader.Term
	alerts    []Alert
	receivers []ReceiverStatus
	findings  []finding.Finding
	// activeSilences is here so that a silence's start is a change.
	activeSilences int
}

// Overview never waits. On an instance that does not lead, it can be a few seconds old.
func (e *Engine) Overview() Overview {
	last, now := e.shown.Load(), time.Now()
	o := Overview{
		Known: last.known, Detached: e.options.Detached, Alerts: slices.Clone(last.alerts), Receivers: last.receivers,
		Silences: e.Silences(), SilencesKnown: e.silences.known.Load() && !e.options.Detached,
	}
	for i, a := range o.Alerts {
		o.Alerts[i].SilencedBy = silencing(o.Silences, now, a.fault, a.follows)
	}
	return o
}

// Silences returns those that are active or still to come, by their start.
func (e *Engine) Silences() []Silence {
	now := time.Now()
	silences := slices.DeleteFunc(slices.Clone(e.silences.current()), func(s Silence) bool { return !now.Before(s.EndsAt) })
	for i := range silences {
		silences[i].roster = e.settings.Load().roster
	}
	return silences
}

// Detached returns the option of that name.
func (e *Engine) Detached() bool { return e.options.Detached }

// Kinds returns every kind of alert.
func (e *Engine) Kinds() []subject.AlertKind {
	var kinds []subject.AlertKind
	for _, k := range e.settings.Load().kinds {
		kinds = append(kinds, k.Kind)
	}
	return kinds
}

func (e *Engine) show(s *shown) {
	if !reflect.DeepEqual(e.shown.Swap(s), s) {
		e.options.OnChange()
	}
}

// describe copies what it takes from the state.
func (e *Engine) describe(s *state, term *leader.Term) *shown {
	result := &shown{known: true, term: term}
	for _, firing := range []bool{true, false} {
		for _, a := range slices.Backward(s.Alerts) {
			// One that is up and not firing is kept only to see whether it flaps.
			if a.Firing == firing && (firing || !a.isUp()) {
				result.alerts = append(result.alerts, e.describeAlert(s, a))
			}
		}
	}
	for _, name := range e.settings.Load().receiverNames() {
		record := s.Deliveries[name]
		result.receivers = append(result.receivers, ReceiverStatus{name, len(s.Outbox[name]), record.Failing, record.LastSent, record.Refused})
	}
	for _, silence := range e.silences.current() {
		if silence.ActiveAt(time.Now()) {
			result.activeSilences++
		}
	}
	return result
}

func (e *Engine) describeAlert(s *state, a *openAlert) Alert {
	described := Alert{
		ID: a.id(e.options.Swarm), Kind: a.Kind, Subject: a.Subject, Below: a.Below, Model: a.Model, PeerID: a.PeerID, Page: a.Page,
		Title: a.Title, Cause: a.Cause, Summary: a.Summary, Advice: a.Advice, StartedAt: a.Since.Truncate(time.Second),
		Firing: a.Firing, Flapping: a.Flapping, Recovering: a.isUp(), Unknown: a.Unknown, Told: slices.Clone(a.Told),
		fault: a.asFault(), follows: slices.Clone(a.Follows),
	}
	if k, err := e.settings.Load().findKind(a.Kind); err == nil && a.Firing && len(a.Told) == 0 {
		for _, other := range s.relatedTo(a, k.sameIncident()) {
			if len(other.Told) > 0 {
				described.ToldWith = append(described.ToldWith, other.id(e.options.Swarm))
			}
		}
	}
	return described
}
