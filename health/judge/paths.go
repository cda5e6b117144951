package judge

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Link says whether the path from the monitor to a peer is fast enough for inference.
type Link struct {
	Check Check
	// RoundTrip is the time of a few bytes there and back, and Step that of 8 KiB. Each is zero if it was not measured.
	RoundTrip, Step time.Duration
}

func (a *assessment) judgeLink(p *Peer, reading *seen.PeerReading) {
	link := reading.Link
	if link == nil || !link.Measured() {
		return
	}
	p.Link = Link{Check{Passed, link.Time}, link.RoundTrip, link.Step}
	if link.Slow() {
		p.Link.Check.Outcome = Failed
		a.note(p.ID, ExplainLink(link.Link))
	}
}

// ExplainLink gives the finding for a slow link.
func ExplainLink(link seen.Link) finding.Finding {
	facts := finding.Facts{Text: DescribeLink(link)}
	if !link.Compared {
		return finding.New(finding.EitherLinkSlow, facts)
	}
	return finding.New(finding.LinkSlow, facts)
}

// DescribeLink gives a link's figures in a clause.
func DescribeLink(link seen.Link) string {
	if link.RoundTrip == 0 {
		return "a connection takes up to " + finding.DescribeDuration(link.Connect) + " to open"
	}
	clause := "a round trip takes " + finding.DescribeDuration(link.RoundTrip)
	if link.Step > 0 {
		clause += ", and one token's worth of data " + finding.DescribeDuration(link.Step)
	}
	return clause
}

// judgeAddresses says whether the addresses of a peer that we reach serve the swarm's users too.
func (a *assessment) judgeAddresses(p *Peer, reading *seen.PeerReading) {
	probe := reading.Probe
	if !probe.Reached() {
		return
	}
	note := func(kind finding.Case) { a.note(p.ID, finding.New(kind, finding.Facts{})) }
	known := slices.Concat([]string{probe.Addr}, reading.Addrs, reading.Advertises)
	switch {
	case isPublicAndDirect(probe.Addr) && len(reading.Advertises) > 0 && !reachableFrom(peeraddr.Public, reading.Advertises):
		note(finding.HidesPublicAddress) // as one in a container does
	case !reachableFrom(a.entrance, known):
		note(finding.PrivateToUsers)
		for _, s := range a.spans[p.ID] {
			s.Private = s.State == Online
		}
	}
	switch {
	case a.usesRelay(p.ID) && isPublicAndDirect(probe.Addr):
		note(finding.Case(finding.RelayUnneeded))
	case probe.Relayed && probe.Cap == nil && slices.ContainsFunc(reading.Addrs, isPublicAndDirect):
		note(finding.PublicPortShut)
	}
}

// reachableFrom reports whether a network of this class can route to one of the addresses. A name may lead anywhere.
func reachableFrom(class peeraddr.Class, addrs []string) bool {
	return slices.ContainsFunc(addrs, func(text string) bool {
		addr := peeraddr.Parse(text)
		return !peeraddr.IsIP(addr) || peeraddr.Classify(addr) >= class
	})
}

func isPublicAndDirect(text string) bool {
	addr := peeraddr.Parse(text)
	return !peeraddr.IsRelayed(addr) && peeraddr.Classify(addr) == peeraddr.Public
}
