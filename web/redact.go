package web

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// This file is all that Options.HideAddresses does. Fields that hold an address, or a raw error, which can name
// a host in any form, are emptied. Free text loses whatever looks like an IP address or a multiaddr.

const hidden = "[hidden]"

var (
	multiaddrText = regexp.MustCompile(`(?i)/(?:ip[46]|dns[46]?|dnsaddr)/[^\s"',;)\]}]*[^\s"',;)\]}.:]`)
	ipv4Text      = regexp.MustCompile(`\d{1,3}(?:\.\d{1,3}){3,}`)
	// ipv6Text also matches times and hardware addresses, which stay.
	ipv6Text = regexp.MustCompile(`(?i)[0-9a-f]*(?::[0-9a-f]*){2,}`)
)

// redacted returns text as this server may show it. Views and diagnoses need no such call.
func (s *Server) redacted(text string) string {
	if s.opts.HideAddresses {
		return redactText(text)
	}
	return text
}

func redactText(text string) string {
	if strings.Contains(text, "/") {
		text = multiaddrText.ReplaceAllStringFunc(text, func(match string) string {
			if strings.HasPrefix(match, "/ip4/ADDRESS/") { // the form that advice spells out
				return match
			}
			return hidden
		})
	}
	if strings.Count(text, ".") >= 3 {
		text = ipv4Text.ReplaceAllLiteralString(text, hidden)
	}
	if strings.Count(text, ":") >= 2 {
		text = ipv6Text.ReplaceAllStringFunc(text, func(match string) string {
			// Eight groups or an elision make an address, whatever label or port clings to it.
			if strings.Count(match, ":") >= 7 || strings.Contains(match, "::") {
				return hidden
			}
			return match
		})
	}
	return text
}

// edited returns a copy of items with each one edited.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

func redactFinding(f *finding.Finding) {
	f.Summary, f.Advice, f.Address, f.Detail = redactText(f.Summary), redactText(f.Advice), "", ""
}

func redactFindings(findings []finding.Finding) []finding.Finding {
	return edited(findings, redactFinding)
}

func redactDiagnosis(d probe.Diagnosis) probe.Diagnosis {
	d.Findings = redactFindings(d.Findings)
	d.Steps = edited(d.Steps, func(step *probe.Step) { step.Summary, step.Address, step.Detail = redactText(step.Summary), "", "" })
	return d
}

func redactReport(original *health.Report) *health.Report {
	r := *original
	announcements := map[*announce.Server]*announce.Server{} // a model and a peer share each one
	redactServer := func(s *health.Server) {
		if announcements[s.Info] == nil {
			announcements[s.Info] = redactAnnouncement(*s.Info)
		}
		s.Info = announcements[s.Info]
	}
	r.StaleReason, r.Findings = redactText(r.StaleReason), redactFindings(r.Findings)
	r.Bootstrap = edited(r.Bootstrap, func(b *health.Bootstrap) { b.Addrs, b.Findings = nil, redactFindings(b.Findings) })
	r.Models = edited(r.Models, func(m *health.Model) {
		if redactText(m.Repository) != m.Repository {
			m.Repository = ""
		}
		m.Name, m.ShortName = redactText(m.Name), redactText(m.ShortName)
		m.Servers, m.Findings = edited(m.Servers, redactServer), redactFindings(m.Findings)
	})
	r.Peers = edited(r.Peers, func(p *health.Peer) {
		redactPeer(p)
		p.Servers = edited(p.Servers, redactServer)
	})
	r.Contributors = redactContributors(r.Contributors)
	r.Skipped = edited(r.Skipped, func(s *health.Skipped) { s.Subkey, s.Reason = redactText(s.Subkey), redactText(s.Reason) })
	return &r
}

// redactPeer does all but the peer's Servers.
func redactPeer(p *health.Peer) {
	p.Name, p.Addrs, p.Connected, p.Findings = redactText(p.Name), nil, nil, redactFindings(p.Findings)
	if p.LastFailure != nil {
		p.LastFailure = new(*p.LastFailure)
		redactFinding(&p.LastFailure.Cause)
	}
}

// redactAnnouncement leaves the version alone, which can have four numbers without being an address.
func redactAnnouncement(info announce.Server) *announce.Server {
	for _, text := range []**string{&info.PublicName, &info.TorchDtype, &info.QuantType} {
		if *text != nil {
			*text = new(redactText(**text))
		}
	}
	info.Adapters = edited(info.Adapters, func(name *string) { *name = redactText(*name) })
	info.NextPings = maps.Clone(info.NextPings)
	maps.DeleteFunc(info.NextPings, func(id string, _ float64) bool { return redactText(id) != id })
	extra := make(map[string]string, len(info.Extra))
	for name, value := range info.Extra {
		if name == "addrs_signed" {
			value = hidden
		}
		extra[redactText(name)] = redactText(value)
	}
	info.Extra, info.SignedAddrs = extra, nil
	return &info
}

func redactFleet(original *fleet.Report) *fleet.Report {
	r := *original
	redactInstance := func(i *fleet.Instance) {
		i.ID, i.Endpoint, i.Model = redactText(i.ID), redactText(i.Endpoint), redactText(i.Model)
	}
	r.Backends = edited(r.Backends, func(b *fleet.Backend) {
		b.URL, b.Name, b.Reason = "", redactText(b.Name), redactText(b.Reason)
		b.Models = edited(b.Models, func(m *fleet.Model) { m.ID = redactText(m.ID) })
	})
	r.Endpoints = edited(r.Endpoints, func(e *fleet.Endpoint) {
		e.URL, e.Name, e.Model, e.Instances = "", redactText(e.Name), redactText(e.Model), edited(e.Instances, redactInstance)
	})
	r.Loading = edited(r.Loading, redactInstance)
	return &r
}

// redactContributors adds up the names that differed only in an address.
func redactContributors(contributors []health.Contributor) []health.Contributor {
	var merged []health.Contributor
	index := map[string]int{}
	for _, c := range contributors {
		c.Name = redactText(c.Name)
		if i, seen := index[c.Name]; seen {
			merged[i].Blocks += c.Blocks
			continue
		}
		index[c.Name] = len(merged)
		merged = append(merged, c)
	}
	slices.SortStableFunc(merged, func(a, b health.Contributor) int { return b.Blocks - a.Blocks })
	return merged
}
