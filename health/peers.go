package health

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// relayWait is how long a new server behind NAT can take to get a relay.
const relayWait = 5 * time.Minute

// peerSet gathers the Report's peers while their models are assessed.
type peerSet struct {
	reading  *Reading
	readings map[string]*PeerReading
	peers    map[string]*Peer
	vantages []VantagePoint
	// entrance is the widest class of address at which an initial peer answers.
	entrance peeraddr.Class
}

func newPeerSet(reading *Reading) *peerSet {
	set := &peerSet{reading: reading, readings: make(map[string]*PeerReading, len(reading.Peers)), peers: make(map[string]*Peer, len(reading.Peers))}
	for i := range reading.Peers {
		set.readings[reading.Peers[i].ID] = &reading.Peers[i]
		set.get(reading.Peers[i].ID)
	}
	return set
}

func (set *peerSet) get(id string) *Peer {
	if set.peers[id] == nil {
		set.peers[id] = &Peer{ID: id}
	}
	return set.peers[id]
}

// unreachable gives a peer that was reachable one crawl's grace. Clients restart their server on this verdict.
func (p *PeerReading) unreachable() bool {
	return p.Probe != nil && (p.Failures >= 2 || (p.Failures == 1 && !p.Reached))
}

// capped reports whether the last probe that passed went through a capped relay.
func (p *PeerReading) capped() bool { return p.WasCapped || (p.Probe != nil && p.Probe.Capped) }

// judge applies the probe of a span's peer to the span.
func (set *peerSet) judge(s *Server) {
	if seen := set.readings[s.PeerID]; seen != nil && seen.Probe != nil {
		s.Capped = seen.capped()
		if seen.unreachable() {
			s.State, s.Listed = Unreachable, Unreachable
		} else if !seen.Crashed.IsZero() {
			s.State = Unreachable
		}
	}
}

// list adds a span, once it is fully judged, to its peer.
func (set *peerSet) list(s *Server) {
	p := set.get(s.PeerID)
	p.Servers = append(p.Servers, *s)
}

// noteExpiries flags the servers whose records would outlast them.
func (set *peerSet) noteExpiries(m *ModelReading, servers map[string]*Server) {
	horizon := float64(set.reading.Time.Add(wire.MaxLifetime).Unix()) + set.reading.ClockOffset
	noted := map[string]bool{}
	for _, record := range m.Records {
		if record.Expiry <= horizon || servers[record.Subkey] == nil || noted[record.Subkey] {
			continue
		}
		noted[record.Subkey] = true
		f := finding.New(finding.ExpiryImplausible, "Its record for %s does not expire within 30 days.", m.Prefix)
		f.Model = m.Prefix
		p := set.get(record.Subkey)
		p.Findings = append(p.Findings, f)
	}
}

func (set *peerSet) finish() []Peer {
	best := []State{Online, Unreachable, Joining, Offline}
	peers := make([]Peer, 0, len(set.peers))
	for _, id := range slices.Sorted(maps.Keys(set.peers)) {
		p := set.peers[id]
		for _, s := range p.Servers {
			if p.State == "" || slices.Index(best, s.State) < slices.Index(best, p.State) {
				p.State, p.Name = s.State, cmp.Or(s.Info.Name(), p.Name)
			}
			p.Name = cmp.Or(p.Name, s.Info.Name())
		}
		if seen := set.readings[id]; seen != nil {
			set.describe(p, seen)
		}
		p.fitFindings()
		for i := range p.Findings {
			p.Findings[i].PeerID = id
		}
		peers = append(peers, *p)
	}
	return peers
}

// describe adds what the crawl saw of a peer to the findings about its records.
func (set *peerSet) describe(p *Peer, seen *PeerReading) {
	p.Addrs, p.Connected, p.FirstSeen, p.LastFailure = seen.Addrs, seen.Connected, seen.FirstSeen, seen.LastFailure
	hasBadRecords := len(p.Findings) > 0
	if seen.Silenced && !hasBadRecords {
		p.Findings = append(p.Findings, finding.New(finding.NotAnnouncing, "It answers DHT calls, and no longer announces any block."))
	}
	if seen.ClockOffset != nil {
		if skew := *seen.ClockOffset - set.reading.ClockOffset; math.Abs(skew) > wire.MaxClockSkew {
			p.Findings = append(p.Findings, finding.New(finding.ClockSkew, "Its clock is %s the swarm's.", finding.DescribeSkew(skew)))
		}
	}
	set.describePath(p, seen)
	set.describeOthers(p, seen)
	var causes []finding.Finding // of a failed probe; they lead, and hide the DHT faults that follow from them
	if result := seen.Probe; result != nil {
		p.Probed, p.Relayed, p.RoundTrip = result.Checked, result.Relayed, result.RoundTrip
		p.Reach = result.check(slices.MaxFunc([]time.Time{set.reading.Time, seen.Crashed}, time.Time.Compare))
		switch {
		case result.Reachable:
			p.Findings = append(p.Findings, result.Findings...)
		case set.waitsForRelay(p, seen):
			causes, p.WaitingForRelay = append(causes, probe.ExplainRelayWait()), true
		case !result.Checked && (seen.unreachable() || !seen.Crashed.IsZero()) && seen.LastFailure != nil:
			causes = append(append(causes, seen.LastFailure.Cause), result.Findings...)
		default:
			causes = append(causes, result.Findings...)
		}
	}
	if len(causes) == 0 {
		p.Findings = append(p.Findings, seen.Faults...)
	}
	finding.Sort(p.Findings)
	p.Findings = append(causes, p.Findings...)
}

// waitsForRelay reports whether a failed probe is what a server behind NAT normally gives at first.
// One that has no usable address yet may have started just before the monitor did, so it need not be a Newcomer.
func (set *peerSet) waitsForRelay(p *Peer, seen *PeerReading) bool {
	if !p.usesRelay() || !seen.Probe.Checked || seen.Reached {
		return false
	}
	switch waited := set.reading.Time.Sub(seen.FirstSeen); seen.Probe.Findings[0].Code {
	case finding.RPCTimeout, finding.RPCError:
		return false
	case finding.NoAddress, finding.PrivateAddressOnly:
		return p.AwaitsAddress
	default:
		return seen.Newcomer && waited < relayWait
	}
}

func (p *Probe) check(at time.Time) Check {
	switch {
	case !p.Checked:
		return Check{}
	case p.Reachable:
		return Check{Passed, at}
	default:
		return Check{Failed, at}
	}
}
