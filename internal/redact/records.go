package redact

import (
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The history and the alerts store sentences that were made for the operator, so all their text is filtered.

// SubjectName returns what may be seen of the name of a subject of any kind.
func (p Policy) SubjectName(of subject.Subject, name string) string {
	if of.Kind == subject.PeerKind || of.Kind == subject.BootstrapKind {
		return p.Name(of.ID, name)
	}
	return p.Text(name)
}

// Event returns what may be seen of an event.
func (p Policy) Event(e subject.Event) subject.Event {
	if e.Subject.Kind.Source() == subject.Fleet {
		e.Subject.ID, e.Member = p.Text(e.Subject.ID), p.Text(e.Member)
		e.Name, e.Model = p.Text(e.Name), p.Text(e.Model)
	} else {
		e.Name = p.Name(e.Member, e.Name)
	}
	e.ModelName, e.Text, e.Cause.Text = p.Text(e.ModelName), p.Text(e.Text), p.Text(e.Cause.Text)
	e.Models, e.Values = each(e.Models, p.Text), p.fields(e.Values)
	return e
}

// KnownPeer returns what may be seen of a server that the history remembers. Its last spans can earn it its name.
func (p Policy) KnownPeer(peer subject.KnownPeer) subject.KnownPeer {
	for _, span := range peer.Spans {
		p.HideNames = p.HideNames && !p.Earns(judge.State(span.State), span.Len())
	}
	peer.Name = p.Name(peer.ID, peer.Name)
	peer.Findings = p.Findings(peer.Findings)
	peer.LastFailure = optional(peer.LastFailure, func(f subject.Failure) subject.Failure {
		f.Cause = p.Finding(f.Cause)
		return f
	})
	return peer
}

// Alert returns what may be seen of an alert's own words. A rule can name its subject by a URL, which they then quote.
func (p Policy) Alert(a alert.Alert) alert.Alert {
	show := p.Text
	if url := a.Subject; p.HideAddresses && strings.Contains(url, "://") {
		show = func(text string) string { return p.Text(strings.ReplaceAll(text, url, hidden)) }
	}
	a.Subject, a.Model = show(a.Subject), show(a.Model)
	a.Title, a.Cause, a.Summary, a.Advice = show(a.Title), show(a.Cause), show(a.Summary), show(a.Advice)
	return a
}
