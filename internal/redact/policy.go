// Package redact decides what a visitor may see. Every surface and command passes its data through here
// before any sentence, page or reply is made from it.
//
// It works on any value, by the names and types of its exported fields, so a new field is covered without new code.
// fields.go has the rules.
package redact

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health"
)

// Policy says what is withheld. The zero value withholds nothing.
type Policy struct {
	// HideAddresses withholds addresses, ports, locations and raw errors.
	HideAddresses bool
	// HideNames withholds the public names of peers that have not earned theirs.
	HideNames bool
	// NameMinBlocks is the shortest online span that earns a peer its name. If it is zero, none does.
	NameMinBlocks int

	// earned has the names that may be shown, by peer ID.
	earned map[string]string
}

// OnPages returns the policy for pages and sentences, where NameMinBlocks applies even without HideNames.
func (p Policy) OnPages() Policy {
	p.HideNames = p.HideNames || p.NameMinBlocks > 0
	return p
}

// Earns reports whether a span earns its peer its name.
func (p Policy) Earns(state health.State, blocks int) bool {
	return p.NameMinBlocks > 0 && state == health.Online && blocks >= p.NameMinBlocks
}

// Given returns the policy that lets through the names which are earned in a Report.
func (p Policy) Given(r *health.Report) Policy {
	if !p.HideNames {
		return p
	}
	p.earned = map[string]string{}
	for i := range r.Peers {
		peer := &r.Peers[i]
		if slices.ContainsFunc(peer.Servers, func(s health.Server) bool { return p.Earns(s.State, s.Len()) }) {
			p.earned[peer.ID] = peer.Name
		}
	}
	return p
}

// Report returns what may be seen of a Report, which it does not change.
func (p Policy) Report(original *health.Report) *health.Report {
	r := Apply(p.Given(original), original)
	if r != original {
		r.Contributors = shownContributors(r)
	}
	return r
}

// shownContributors leaves out the names that no server shows, and adds up those that differed only in an address.
func shownContributors(r *health.Report) []health.Contributor {
	shown := map[string]bool{}
	for i := range r.Peers {
		for _, s := range r.Peers[i].Servers {
			shown[s.Info.Name()] = true
		}
	}
	var merged []health.Contributor
	index := map[string]int{}
	for _, c := range r.Contributors {
		if i, seen := index[c.Name]; seen {
			merged[i].Blocks += c.Blocks
		} else if shown[c.Name] {
			index[c.Name], merged = len(merged), append(merged, c)
		}
	}
	slices.SortStableFunc(merged, func(a, b health.Contributor) int { return b.Blocks - a.Blocks })
	return merged
}
