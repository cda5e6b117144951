// Package redact decides what a visitor may see. Every surface and command passes its data through here
// before any sentence, page or reply is made from it.
//
// Each method returns a copy of one type, with its private fields emptied and its foreign text filtered.
// A test fails for each new text field of those types until it has a rule here, or is listed there as public.
package redact

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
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

func (p Policy) hidesNothing() bool { return !p.HideAddresses && !p.HideNames }

// OnPages returns the policy for pages and sentences, where NameMinBlocks applies even without HideNames.
func (p Policy) OnPages() Policy {
	p.HideNames = p.HideNames || p.NameMinBlocks > 0
	return p
}

// Earns reports whether a span earns its peer its name.
func (p Policy) Earns(state judge.State, blocks int) bool {
	return p.NameMinBlocks > 0 && state == judge.Online && blocks >= p.NameMinBlocks
}

// Given returns the policy that lets through the names which are earned in a Report.
func (p Policy) Given(r *judge.Report) Policy {
	if !p.HideNames {
		return p
	}
	p.earned = map[string]string{}
	for i := range r.Peers {
		peer := &r.Peers[i]
		if slices.ContainsFunc(peer.Servers, func(s judge.Server) bool { return p.Earns(s.State, s.Len()) }) {
			p.earned[peer.ID] = peer.Name
		}
	}
	return p
}

// Name returns what may be seen of a peer's public name. One that it had earlier was not earned by what it serves now.
func (p Policy) Name(peerID, name string) string {
	if p.HideNames && p.earned[peerID] != name {
		return ""
	}
	return p.Text(name)
}

// Finding returns a finding whose sentences have nothing that is withheld.
func (p Policy) Finding(f finding.Finding) finding.Finding {
	if p.hidesNothing() {
		return f
	}
	if p.HideAddresses {
		f = f.Public()
	}
	f.Name, f.Text = p.Text(f.Name), p.Text(f.Text)
	f.Labels = each(f.Labels, p.Text)
	f.Causes = p.Findings(f.Causes)
	if f.Prose != nil {
		f.Prose = &finding.Prose{Summary: p.Text(f.Prose.Summary), Advice: p.Text(f.Prose.Advice)}
	}
	return f
}

// Findings is Finding for a list.
func (p Policy) Findings(findings []finding.Finding) []finding.Finding {
	return each(findings, p.Finding)
}

// private returns an address or a raw error, or nothing if those are withheld. A raw error can name a host in any form.
func private[T any](p Policy, value T) (shown T) {
	if p.HideAddresses {
		return shown
	}
	return value
}

// each returns a list of what may be seen of the items.
func each[T any](items []T, show func(T) T) []T {
	shown := slices.Clone(items)
	for i := range shown {
		shown[i] = show(shown[i])
	}
	return shown
}

// optional is each for a pointer that can be nil.
func optional[T any](value *T, show func(T) T) *T {
	if value == nil {
		return nil
	}
	return new(show(*value))
}
