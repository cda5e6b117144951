// Package event puts events into words. That is done when they are shown, from their fields, and after redaction.
package event

import (
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

var wordings = map[subject.Source][]subject.Wording{subject.Swarm: swarm.Wordings, subject.Fleet: fleet.Wordings}

// Kinds returns the kinds of event that these sources have.
func Kinds(sources ...subject.Source) (kinds []subject.EventKind) {
	for _, source := range sources {
		for _, w := range wordings[source] {
			kinds = append(kinds, w.Kind)
		}
	}
	return kinds
}

func wordingOf(kind subject.EventKind) subject.Wording {
	for _, table := range wordings {
		if i := slices.IndexFunc(table, func(w subject.Wording) bool { return w.Kind == kind }); i >= 0 {
			return table[i]
		}
	}
	// A later release that shares the database can have recorded it.
	return subject.Wording{Kind: kind, Sentence: func(subject.Event) string { return fmt.Sprintf("An event of the kind %q.", kind) }}
}

// Told is an event as a visitor may see it.
type Told struct {
	subject.Event
	// Summary is one or a few plain sentences. It can quote names from the swarm.
	Summary string
	Tone    subject.Tone
}

// PeerID returns the peer concerned, if there is one.
func (t Told) PeerID() string {
	if t.Subject.Kind.Source() != subject.Swarm {
		return ""
	}
	return t.Member
}

// Tell redacts events, and then makes their sentences.
func Tell(policy redact.Policy, events ...subject.Event) []Told {
	told := make([]Told, len(events))
	for i, e := range events {
		e = policy.Event(e)
		tone := wordingOf(e.Kind).Tone
		if tone != subject.Good && tone != subject.Arrival { // it only coincides with a recovery
			e.Duration, e.Unobserved = 0, 0
		}
		told[i] = Told{e, Sentence(e), tone}
	}
	return told
}

// Sentence says what happened.
func Sentence(e subject.Event) string {
	if e.Text != "" {
		return e.Text
	}
	sentence := wordingOf(e.Kind).Sentence(e)
	switch {
	case e.Unobserved >= time.Second:
		sentence += fmt.Sprintf(" It was seen down for %s, and not observed for another %s.", subject.DescribeDuration(e.Duration), subject.DescribeDuration(e.Unobserved))
	case e.Duration > 0:
		sentence += fmt.Sprintf(" It was down for %s.", subject.DescribeDuration(e.Duration))
	}
	if !e.GapStart.IsZero() {
		sentence += e.GapStart.UTC().Format(" This happened after 2006-01-02 15:04 UTC, during a gap in the record.")
	}
	if e.Simulated {
		sentence += " (Simulated.)"
	}
	return sentence
}
