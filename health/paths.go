package health

import (
	"fmt"
	"slices"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// addressWait is how long a server behind NAT can go without any address: libp2p looks for relays for 3 minutes
// before it takes one, and Petals itself waits 7 more.
const addressWait = 10 * time.Minute

// LinkReading is the latest measurement of the path to a server.
type LinkReading struct {
	probe.Link
	// Time is when it was made, Age crawls ago.
	Time time.Time `json:"time"`
	Age  int       `json:"age,omitempty"`
}

// Link says whether the path from the monitor to a peer is fast enough for inference.
type Link struct {
	Check Check
	// RoundTrip is the time of a few bytes there and back, and Step that of 8 KiB. Each is zero if it was not measured.
	RoundTrip, Step time.Duration
}

// judgePath applies what is known of the ways to a span's peer, from the places where its users are.
func (set *peerSet) judgePath(s *Server) {
	seen := set.readings[s.PeerID]
	if seen == nil || s.State != Online {
		return
	}
	if _, f := set.judgeOthers(seen); f != nil && f.Severity == finding.Error {
		s.Fault = f
	}
	s.Private = set.tooPrivate(seen)
}

// widestEntrance returns the widest class of address at which an initial peer answers. Users come from such a network.
func (set *peerSet) widestEntrance(initial []Bootstrap) peeraddr.Class {
	widest := peeraddr.Forbidden
	for _, b := range initial {
		addrs := b.Addrs
		if seen := set.readings[b.PeerID]; seen != nil { // this has what a name resolved to
			addrs = slices.Concat(addrs, seen.Connected)
		}
		for _, text := range addrs {
			if addr, err := ma.NewMultiaddr(text); err == nil && b.Online {
				widest = max(widest, peeraddr.Classify(addr))
			}
		}
	}
	return widest
}

// tooPrivate reports whether we reach a peer only because we share a network with it, which the swarm's users need not.
func (set *peerSet) tooPrivate(seen *PeerReading) bool {
	if seen.Probe == nil || !seen.Probe.Reachable {
		return false
	}
	return !slices.ContainsFunc(append([]string{seen.Probe.Addr}, seen.Addrs...), func(text string) bool {
		addr, err := ma.NewMultiaddr(text)
		return err != nil || !isIP(addr) || peeraddr.Classify(addr) >= set.entrance
	})
}

func isIP(addr ma.Multiaddr) bool {
	return len(addr) > 0 && (addr[0].Code() == ma.P_IP4 || addr[0].Code() == ma.P_IP6)
}

func isPublicAndDirect(text string) bool {
	addr, err := ma.NewMultiaddr(text)
	return err == nil && !peeraddr.IsRelayed(addr) && peeraddr.Classify(addr) == peeraddr.Public
}

// describePath adds the findings about a peer's addresses, relay and link.
func (set *peerSet) describePath(p *Peer, seen *PeerReading) {
	p.AwaitsAddress = p.usesRelay() && !seen.Reached && set.reading.Time.Sub(seen.FirstSeen) < addressWait
	if set.tooPrivate(seen) {
		p.Findings = append(p.Findings, probe.ExplainPrivate())
	}
	switch {
	case seen.Probe == nil || !seen.Probe.Reachable:
	case p.usesRelay() && isPublicAndDirect(seen.Probe.Addr):
		p.Findings = append(p.Findings, probe.ExplainUnneededRelay())
	case seen.Probe.Relayed && !seen.Probe.Capped && slices.ContainsFunc(seen.Addrs, isPublicAndDirect):
		f := finding.New(finding.RelayUnneeded, "It has a public address, and is reached through a relay.")
		f.Advice = "Open its port in the firewall, then restart the server with that --port and its --public_ip."
		p.Findings = append(p.Findings, f)
	}
	if seen.Probe != nil && seen.Probe.Relayed {
		p.Relays = relaysOf(append([]string{seen.Probe.Addr}, seen.Addrs...))
	}
	if link := seen.Link; link != nil && link.Measured() {
		p.Link = Link{Check{Passed, link.Time}, link.RoundTrip, link.Step}
		if link.Slow() {
			p.Link.Check.Outcome = Failed
			if seen.Probe != nil && seen.Probe.Checked { // an unchecked probe has the finding as its cause
				p.Findings = append(p.Findings, link.Finding())
			}
		}
	}
}

// relaysOf returns the peer IDs of the relays in some multiaddrs.
func relaysOf(addrs []string) []string {
	var relays []string
	for _, text := range addrs {
		if addr, err := ma.NewMultiaddr(text); err == nil && peeraddr.IsRelayed(addr) {
			_, relay := peeraddr.SplitRelay(addr)
			relays = append(relays, relay.String())
		}
	}
	slices.Sort(relays)
	return slices.Compact(relays)
}

// linkExplainsSilence reports whether a peer's link is slow enough to be why an answer did not come.
func (set *peerSet) linkExplainsSilence(id string) bool {
	seen := set.readings[id]
	return seen != nil && seen.Link != nil && seen.Link.Explains(dht.DefaultTimeout)
}

func (p *Peer) usesRelay() bool {
	return slices.ContainsFunc(p.Servers, func(s Server) bool { return s.usesRelay() })
}

// fitFindings makes a peer's findings agree with each other, and their advice with the program that it runs.
func (p *Peer) fitFindings() {
	if p.Link.Check.Outcome == Failed { // late answers follow from it, and their advice is to restart
		p.Findings = slices.DeleteFunc(p.Findings, func(f finding.Finding) bool {
			return f.Code == finding.InferenceSlow || (f.Code == finding.RPCTimeout && f.Severity == finding.Warning)
		})
	}
	program := p.Program()
	for i, f := range p.Findings {
		if f.Code == finding.NoAddress && len(p.Servers) > 0 {
			f = probe.ExplainUnlisted(f, p.usesRelay())
		}
		p.Findings[i] = f.For(program)
	}
}

// Program says whose flags advice about the peer must name.
func (p *Peer) Program() finding.Program {
	switch {
	case slices.ContainsFunc(p.Servers, func(s Server) bool { return s.Info.Fork() == announce.KwaaiNet }):
		return finding.KwaaiNetNode
	case p.Bootstrap && len(p.Servers) == 0:
		return finding.BootstrapPeer
	default:
		return finding.Server
	}
}

// judgePrivate degrades a model that is whole only thanks to servers that its users may be unable to route to.
func (m *Model) judgePrivate() {
	if !slices.ContainsFunc(m.Servers, func(s Server) bool { return s.Private }) {
		return
	}
	if private := m.blocksWithout(func(s *Server) bool { return !s.Private }); len(private) > 0 {
		f := finding.New(finding.PrivateAddressOnly, "%s has %s only at private addresses, which users on other networks cannot reach.", m.ShortName, DescribeBlocks(private))
		f.Severity, f.Advice = finding.Warning, "Start their servers with --public_ip YOUR_ADDRESS --port PORT, and forward that port."
		m.degrade(f)
	}
}

// shutOff returns a server of the missing blocks that only the monitor reaches, or nil.
func (m *Model) shutOff() *Server {
	for i := range m.Servers {
		if s := &m.Servers[i]; s.isShutOff() && s.overlaps(m.Missing) {
			return s
		}
	}
	return nil
}

func (s *Server) isShutOff() bool {
	return s.Fault != nil && s.Fault.Code == finding.UnreachableByOthers
}

// explainMissing adds to the finding about missing blocks which of their servers are shut off or stuck.
func (m *Model) explainMissing(f *finding.Finding) {
	if s := m.shutOff(); s != nil {
		f.PeerID = s.PeerID
		f.Summary = fmt.Sprintf("%s has no server that its users reach for %s. Only the monitor reaches server %s.",
			m.ShortName, DescribeBlocks(m.Missing), finding.ShortID(s.PeerID))
		f.Advice = fmt.Sprintf("On server %s: %s", finding.ShortID(s.PeerID), s.Fault.Advice)
	}
	if i := slices.IndexFunc(m.Servers, func(s Server) bool { return s.Stuck && s.overlaps(m.Missing) }); i >= 0 {
		f.Summary += fmt.Sprintf(" Server %s announces that it is loading, and is stuck.", finding.ShortID(m.Servers[i].PeerID))
	}
}
