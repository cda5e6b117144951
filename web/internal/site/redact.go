package site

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
func (s *Site) redacted(text string) string {
	if s.HideAddresses {
		return RedactText(text)
	}
	return text
}

func RedactText(text string) string {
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

// Edited returns a copy of items with each one edited.
func Edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

func RedactFinding(f *finding.Finding) {
	f.Summary, f.Advice, f.Address, f.Detail = RedactText(f.Summary), RedactText(f.Advice), "", ""
}

func RedactFindings(findings []finding.Finding) []finding.Finding {
	return Edited(findings, RedactFinding)
}

func redactDiagnosis(d probe.Diagnosis) probe.Diagnosis {
	d.Findings = RedactFindings(d.Findings)
	d.Steps = Edited(d.Steps, func(step *probe.Step) { step.Summary, step.Address, step.Detail = RedactText(step.Summary), "", "" })
	return d
}

func RedactReport(original *health.Report) *health.Report {
	r := *original
	announcements := map[*announce.Server]*announce.Server{} // a model and a peer share each one
	redactServer := func(s *health.Server) {
		if announcements[s.Info] == nil {
			announcements[s.Info] = redactAnnouncement(*s.Info)
		}
		s.Info = announcements[s.Info]
	}
	r.StaleReason, r.Findings = RedactText(r.StaleReason), RedactFindings(r.Findings)
	r.Bootstrap = Edited(r.Bootstrap, func(b *health.Bootstrap) { b.Addrs, b.Findings = nil, RedactFindings(b.Findings) })
	r.Models = Edited(r.Models, func(m *health.Model) {
		if RedactText(m.Repository) != m.Repository {
			m.Repository = ""
		}
		m.Name, m.ShortName = RedactText(m.Name), RedactText(m.ShortName)
		m.Servers, m.Findings = Edited(m.Servers, redactServer), RedactFindings(m.Findings)
	})
	r.Peers = Edited(r.Peers, func(p *health.Peer) {
		RedactPeer(p)
		p.Servers = Edited(p.Servers, redactServer)
	})
	r.Contributors = redactContributors(r.Contributors)
	r.Skipped = Edited(r.Skipped, func(s *health.Skipped) { s.Subkey, s.Reason = RedactText(s.Subkey), RedactText(s.Reason) })
	return &r
}

// RedactPeer does all but the peer's Servers.
func RedactPeer(p *health.Peer) {
	p.Name, p.Addrs, p.Connected, p.Findings = RedactText(p.Name), nil, nil, RedactFindings(p.Findings)
	if p.LastFailure != nil {
		p.LastFailure = new(*p.LastFailure)
		RedactFinding(&p.LastFailure.Cause)
	}
}

// redactAnnouncement leaves the version alone, which can have four numbers without being an address.
func redactAnnouncement(info announce.Server) *announce.Server {
	for _, text := range []**string{&info.PublicName, &info.TorchDtype, &info.QuantType} {
		if *text != nil {
			*text = new(RedactText(**text))
		}
	}
	info.Adapters = Edited(info.Adapters, func(name *string) { *name = RedactText(*name) })
	info.NextPings = maps.Clone(info.NextPings)
	maps.DeleteFunc(info.NextPings, func(id string, _ float64) bool { return RedactText(id) != id })
	extra := make(map[string]string, len(info.Extra))
	for name, value := range info.Extra {
		if name == "addrs_signed" {
			value = hidden
		}
		extra[RedactText(name)] = RedactText(value)
	}
	info.Extra, info.SignedAddrs = extra, nil
	return &info
}

func redactFleet(original *fleet.Report) *fleet.Report {
	r := *original
	redactInstance := func(i *fleet.Instance) {
		i.ID, i.Endpoint, i.Model = RedactText(i.ID), RedactText(i.Endpoint), RedactText(i.Model)
	}
	r.Backends = Edited(r.Backends, func(b *fleet.Backend) {
		b.URL, b.Name, b.Reason = "", RedactText(b.Name), RedactText(b.Reason)
		b.Models = Edited(b.Models, func(m *fleet.Model) { m.ID = RedactText(m.ID) })
	})
	r.Endpoints = Edited(r.Endpoints, func(e *fleet.Endpoint) {
		e.URL, e.Name, e.Model, e.Instances = "", RedactText(e.Name), RedactText(e.Model), Edited(e.Instances, redactInstance)
	})
	r.Loading = Edited(r.Loading, redactInstance)
	return &r
}

// redactContributors adds up the names that differed only in an address.
func redactContributors(contributors []health.Contributor) []health.Contributor {
	var merged []health.Contributor
	index := map[string]int{}
	for _, c := range contributors {
		c.Name = RedactText(c.Name)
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
