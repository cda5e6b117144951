package seen

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
)

// A model's departures are remembered for departureMemory, and up to keptDepartures of them.
const (
	departureMemory = 24 * time.Hour
	keptDepartures  = 256
)

// Departure is a span that its server no longer announces as online.
type Departure struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name,omitempty"`
	blocks.Range
	// Time is when that was first seen, or when the server's checks began to fail if that was earlier.
	Time time.Time `json:"time"`
}

// CarryDepartures gives each model the spans that were lately online, and no longer are. servers has the present spans by peer ID.
func (r *Reading) CarryDepartures(previous *Reading, servers map[string][]Span) {
	departures := map[string][]Departure{}
	for _, m := range previous.Models {
		departures[m.Prefix] = slices.Clone(m.Departures)
	}
	for i := range previous.Peers {
		old := &previous.Peers[i]
		for _, held := range old.Holds {
			if !held.Loading && !old.Silenced && !old.NeverServed() && !isOnline(servers[old.ID], held.Model, held.Range) {
				since := cmp.Or(previous.OutSince(held.Model, old), r.Time)
				departures[held.Model] = append(departures[held.Model], Departure{PeerID: old.ID, Name: held.Name, Range: held.Range, Time: since})
			}
		}
	}
	for i := range r.Models {
		m := &r.Models[i]
		kept := slices.DeleteFunc(departures[m.Prefix], func(d Departure) bool {
			return r.Time.Sub(d.Time) > departureMemory || isOnline(servers[d.PeerID], m.Prefix, d.Range)
		})
		m.Departures = kept[max(len(kept)-keptDepartures, 0):]
	}
}

func isOnline(spans []Span, model string, held blocks.Range) bool {
	return slices.ContainsFunc(spans, func(s Span) bool { return s.Model == model && s.Range == held && s.Online() })
}

// OutSince returns when the checks of a peer's span began to fail, or zero if they do not.
func (r *Reading) OutSince(prefix string, p *PeerReading) time.Time {
	var since time.Time
	note := func(t time.Time) {
		if !t.IsZero() && (since.IsZero() || t.Before(since)) {
			since = t
		}
	}
	note(p.LostSince)
	note(p.Crashed)
	if p.Opinions.Refused() {
		note(p.Opinions.Since)
	}
	if trial := r.Trials.Model(prefix).Servers[p.ID]; trial.Faulty() {
		note(trial.Since)
	} else if trial.Amiss() {
		note(trial.Thorough.Since)
	}
	return since
}
