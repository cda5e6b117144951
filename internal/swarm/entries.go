package swarm

import (
	"fmt"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Entries returns the models, peers and bootstrap peers of a Report, with all that people call them.
func Entries(r *judge.Report) []subject.Entry {
	entries := ModelEntries(r)
	for i := range r.Peers {
		entries = append(entries, peerEntry(&r.Peers[i]))
	}
	for i := range r.Bootstrap {
		id := r.Bootstrap[i].PeerID
		entries = append(entries, subject.Entry{Subject: subject.Bootstrap(id), Name: nameOf(r, id)})
	}
	return entries
}

// ModelEntries returns those of the Entries that are models.
func ModelEntries(r *judge.Report) []subject.Entry {
	var entries []subject.Entry
	for i := range r.Models {
		m := &r.Models[i]
		entries = append(entries, subject.Entry{
			Subject: subject.Model(m.Prefix), Name: m.ShortName, Aliases: []string{m.Name, m.Repository}, Configured: m.Official,
		})
	}
	return entries
}

func peerEntry(p *judge.Peer) subject.Entry {
	e := subject.Entry{Subject: subject.Peer(p.ID), Name: p.Name, Departed: p.State == judge.Offline}
	for i := range p.Servers {
		s := &p.Servers[i]
		if name := s.Info.Name(); name != "" && name != p.Name {
			e.Aliases = append(e.Aliases, name)
		}
		if i == 0 {
			e.Note = fmt.Sprintf("%s of %.64s", blocks.Describe(s.Range), s.Model)
		}
	}
	return e
}
