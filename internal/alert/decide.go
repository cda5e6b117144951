package alert

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	// An alert whose subject has vanished is kept, so that its return is still a recovery, within these bounds.
	keepVanished = 30 * 24 * time.Hour
	maxVanished  = 1000
)

// sameIncident is how far apart a cause and its effect can begin and still share a message. A later effect is news.
func (k kind) sameIncident() time.Duration { return max(5*time.Minute, 3*k.period) }

// round is one look at one source, with all that a decision depends on besides the state.
type round struct {
	*settings
	subject.Conditions
	swarm    string
	silences []Silence
	source   subject.Source

	now time.Time
	// elapsed is the watched time since the source's last round. It is zero for the first of a term,
	// so that the monitor's own downtime never counts.
	elapsed time.Duration
	// ledSince is when this term began. No reminder counts time before it.
	ledSince time.Time
}

// decide takes in a round, and queues the messages that are due.
func (s *state) decide(r round) {
	s.noteUnwatched(r)
	open := make(map[alertKey]*openAlert, len(s.Alerts))
	for _, a := range s.Alerts {
		open[a.key()] = a
	}
	listed, finished := map[*openAlert]bool{}, map[*openAlert]bool{}
	var down []sighting
	for _, c := range r.List {
		a, rules := open[keyOf(c)], r.rulesFor(c)
		if a == nil && len(rules) > 0 && c.State == subject.Down {
			a = &openAlert{Kind: c.Kind, Subject: c.Name, Below: c.Below, Since: r.now, FirstOutage: r.now, Outages: 1, Unknown: true}
			s.Alerts, open[a.key()] = append(s.Alerts, a), a
		}
		if a == nil || listed[a] {
			continue
		}
		listed[a] = true
		if len(rules) == 0 {
			s.withdraw(a, r.swarm, r.now)
			finished[a] = true
			continue
		}
		finished[a] = s.see(a, c, r, waitsOf(rules))
		if c.State == subject.Down {
			down = append(down, sighting{a, rules})
		}
	}
	s.finishVanished(r, listed, finished)
	s.Alerts = slices.DeleteFunc(s.Alerts, func(a *openAlert) bool { return finished[a] })
	s.noteExpected(r)
	s.noteServers(r)
	s.noteWatched(r)

	// Of the faults that fall due together, the cause gets the message, and else the kind that its source lists first.
	rank := func(a *openAlert) int {
		return slices.IndexFunc(r.kinds, func(k kind) bool { return k.Kind == a.Kind })
	}
	slices.SortStableFunc(down, func(a, b sighting) int {
		return cmp.Or(len(a.Follows)-len(b.Follows), rank(a.openAlert)-rank(b.openAlert))
	})
	for _, each := range down {
		s.notify(each, r)
	}
}

// sighting is an alert whose fault was seen in this round, with the rules that cover it.
type sighting struct {
	*openAlert
	rules []rule
}

// see applies a condition to its alert, and reports whether the alert can be forgotten.
func (s *state) see(a *openAlert, c subject.Condition, r round, w waits) (finished bool) {
	elapsed := r.elapsed
	if a.Unknown { // time counts only between two sightings in a row
		elapsed = 0
	}
	a.Unknown, a.Vanished = c.State == subject.Unknown, time.Time{}
	switch c.State {
	case subject.Down:
		a.seeDown(r.now, elapsed, w)
		a.describe(c, r.source)
	case subject.Up:
		if a.seeUp(r.now, elapsed, w) {
			s.resolve(a, r.swarm, a.recovery(c, r.now))
		}
		return !a.Firing && a.UpFor >= w.steady
	case subject.Unknown:
	}
	return false
}

// finishVanished deals with the alerts whose subject the round does not list.
func (s *state) finishVanished(r round, listed, finished map[*openAlert]bool) {
	vanished := 0
	for _, a := range slices.Backward(s.Alerts) {
		k, err := r.findKind(a.Kind)
		if listed[a] || err != nil || k.source != r.source {
			continue
		}
		if a.Unknown = true; slices.Contains(r.Unjudged, a.Kind) {
			continue
		}
		a.Vanished = cmp.Or(a.Vanished, r.now)
		vanished++
		if k.EndsWhenGone || r.now.Sub(a.Vanished) > keepVanished {
			s.withdraw(a, r.swarm, r.now)
		}
		finished[a] = len(a.Told) == 0 || vanished > maxVanished
	}
}

// applySettings forgets the receivers that are gone, and ends the alerts that no rule can cover.
func (s *state) applySettings(now *settings, swarm string, at time.Time) {
	s.keepOnly(now.receiverNames())
	s.Alerts = slices.DeleteFunc(s.Alerts, func(a *openAlert) bool {
		covered := slices.ContainsFunc(now.rules, func(r rule) bool { return r.kind.Kind == a.Kind && r.below == a.Below })
		if !covered {
			s.withdraw(a, swarm, at)
		}
		return !covered
	})
}

// notify queues an alert, word that it has begun to flap, or a reminder: one to each receiver, however many rules name it.
func (s *state) notify(a sighting, r round) {
	if !a.Firing || len(silencing(r.silences, r.now, a.asFault(), a.Follows)) > 0 {
		return
	}
	related := s.relatedTo(a.openAlert, a.rules[0].kind.sameIncident())
	for _, rule := range a.rules {
		for _, receiver := range rule.to {
			last, told := a.LastTold[receiver], a.wasTold(receiver)
			m := func() message { return a.alarm(r.swarm, related, waitsOf(a.rules), r.now) }
			switch {
			case !a.isDue(rule), !r.mayTell(receiver, a.openAlert):
			case !told && slices.ContainsFunc(related, func(other *openAlert) bool { return other.wasTold(receiver) }):
			case !told:
				a.Told = append(a.Told, receiver)
				s.tell(a.openAlert, receiver, m())
			case a.Flapping && !last.Flapping:
				update := m()
				update.Update = last.Update + 1
				s.tell(a.openAlert, receiver, update)
			case last.Silenced:
				reminder := m()
				reminder.Update, reminder.Reminder = last.Update+1, true
				reminder.Summary = plain("Its silence has ended, and the fault has not. "+reminder.Summary, maxSummary)
				s.tell(a.openAlert, receiver, reminder)
			case rule.repeat > 0 && min(r.now.Sub(last.At), r.now.Sub(r.ledSince)) >= rule.repeat && !s.isQueued(receiver, a.id(r.swarm)):
				reminder := m()
				reminder.Update, reminder.Reminder = last.Update+1, true
				s.tell(a.openAlert, receiver, reminder)
			}
		}
	}
}

// noteSilenced marks those who were told of a fault that is now silenced. They are told again if it outlasts the silence.
func (s *state) noteSilenced(silences []Silence, now time.Time) {
	for _, a := range s.Alerts {
		if len(a.LastTold) == 0 || len(silencing(silences, now, a.asFault(), a.Follows)) == 0 {
			continue
		}
		for receiver, last := range a.LastTold {
			last.Silenced = true
			a.LastTold[receiver] = last
		}
	}
}

func (s *state) tell(a *openAlert, receiver string, m message) {
	if a.LastTold == nil {
		a.LastTold = map[string]telling{}
	}
	a.LastTold[receiver] = telling{At: m.Time, Update: m.Update, Flapping: m.Flapping || a.LastTold[receiver].Flapping}
	s.queue(receiver, m)
}

// relatedTo returns the open alerts of the same incident: its causes, its effects, and the other effects of its causes.
func (s *state) relatedTo(a *openAlert, within time.Duration) []*openAlert {
	var related []*openAlert
	for _, other := range s.Alerts {
		if other == a || len(a.Follows)+len(other.Follows) == 0 || other.isUp() && !other.Firing || other.Since.Sub(a.Since).Abs() > within {
			continue
		}
		sharesCause := slices.ContainsFunc(a.Follows, func(cause subject.Fault) bool { return hasFault(other.Follows, cause) })
		if sharesCause || hasFault(a.Follows, other.asFault()) || hasFault(other.Follows, a.asFault()) {
			related = append(related, other)
		}
	}
	return related
}

// resolve sends the last message of an alert to everyone who was told of it, silenced or not: it closes their incident.
func (s *state) resolve(a *openAlert, swarm string, m message) {
	for _, each := range a.withDuplicates() {
		for _, receiver := range each.Told {
			s.queue(receiver, m.endOf(each, swarm))
		}
		if len(each.Told) > 0 {
			s.Ended = append(s.Ended[max(0, len(s.Ended)+1-maxEnded):], each.id(swarm))
		}
	}
	a.Unwatched = 0
	a.Firing, a.Flapping, a.FirstOutage, a.Told, a.LastTold, a.Duplicates = false, false, time.Time{}, nil, nil, nil
}

// withdraw ends an alert whose subject is no longer watched.
func (s *state) withdraw(a *openAlert, swarm string, now time.Time) {
	s.resolve(a, swarm, a.withdrawal(now))
}

// noteExpected remembers the subjects that are up, of the kinds whose source forgets them when they go down.
func (s *state) noteExpected(r round) {
	for _, k := range r.kinds {
		if k.source != r.source || k.ExpectedFor == 0 {
			continue
		}
		var up []string
		for _, c := range r.List {
			if c.Kind == k.Kind && c.State == subject.Up && len(r.rulesFor(c)) > 0 {
				up = append(up, c.Name)
			}
		}
		if slices.Contains(r.Unjudged, k.Kind) {
			up = subject.Distinct(s.Expected[k.Kind], up)
		}
		if s.Expected[k.Kind] = up; len(up) == 0 {
			delete(s.Expected, k.Kind)
		}
	}
}

// expected returns the subjects of one kind whose absence is a fault.
func (s *state) expected(k kind, now time.Time) []string {
	names := slices.Clone(s.Expected[k.Kind])
	for _, a := range s.Alerts {
		if a.Kind == k.Kind && now.Sub(a.Since) < k.ExpectedFor {
			names = append(names, a.Subject)
		}
	}
	return names
}
