package fleet

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Entries returns the backends, their models and the endpoints of a Report, with all that people call them. The Report can be nil.
func Entries(r *Report) []subject.Entry {
	if r == nil {
		return nil
	}
	var entries []subject.Entry
	for _, b := range r.Backends {
		entries = append(entries, subject.Entry{Subject: subject.Backend(b.Hash), Name: b.Name, Aliases: backendNames(b), Configured: true})
		for _, m := range slices.Concat(b.Models, b.Unavailable) {
			entries = append(entries, subject.Entry{Subject: subject.Subject{Kind: subject.FleetModelKind, ID: m.ID}, Aliases: m.Aliases})
		}
	}
	for i, e := range slices.Concat(r.Endpoints, r.Down) {
		entries = append(entries, subject.Entry{Subject: subject.Endpoint(e.ID), Name: e.Name, Departed: i >= len(r.Endpoints)})
		if e.Model != "" {
			entries = append(entries, subject.Entry{Subject: subject.Subject{Kind: subject.FleetModelKind, ID: e.Model}})
		}
	}
	return entries
}
