package judge

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Peer is what is known of one peer, across models.
type Peer struct {
	ID string
	// Name is its announced public name, or empty.
	Name string
	// State is the best state among Servers, or else that of its Listing, or else empty.
	State State
	// Servers has its span of each model, in the order of the Report's models.
	Servers   []Server
	Bootstrap bool
	// Listing is its entry in the swarm's list of nodes, if it is there and has no span.
	Listing *announce.Server
	// WholeModels are the names of the models that it serves whole. They are untrusted.
	WholeModels []string
	// Silent means that it is still running, and that its records have expired.
	Silent bool
	// Addrs are the multiaddrs known for it. Connected has the one at which the last good crawl was connected to it.
	Addrs, Connected []string
	// Reach is the outcome of that crawl's probe, which only peers announced online get. It fails at once.
	// State and the Ladder give a peer that was reachable one crawl's grace, unless it was seen to crash.
	Reach Check
	// Relayed is whether that probe went through a relay, and RoundTrip is how long its call took.
	Relayed   bool
	RoundTrip time.Duration
	// Relays has the peer IDs of the relays at which it is known, if Relayed.
	Relays []string
	// Others is whether it is reached from elsewhere than the monitor, and Sightings says from where.
	Others    Check
	Sightings []Sighting
	Link      Link
	// AwaitsAddress means that it is behind NAT, and too new to be expected to have found a relay.
	// WaitingForRelay means that its probe failed for that reason, which is normal.
	AwaitsAddress, WaitingForRelay bool
	// FirstSeen is when this monitor first saw it announce, in its present run of announcements.
	FirstSeen time.Time
	// Findings begin with the causes of a probe that got no answer, and go on from the gravest.
	Findings []finding.Finding
	// LastFailure outlives the fault, so that an operator can still see it. It is nil if no probe has failed.
	LastFailure *Failure

	// causes are those first findings, until the peer is listed.
	causes []finding.Finding
}

// Failure is a failed probe.
type Failure struct {
	Time  time.Time       `json:"time"`
	Cause finding.Finding `json:"cause"`
}

func (a *assessment) peer(id string) *Peer {
	if a.peers[id] == nil {
		a.peers[id] = &Peer{ID: id}
	}
	return a.peers[id]
}

// program says whose flags advice about a peer must name.
func (a *assessment) program(id string) finding.Program {
	if len(a.spans[id]) == 0 && a.peer(id).Bootstrap {
		return finding.BootstrapPeer
	}
	return finding.Server
}

// fit makes a finding one about this peer.
func (a *assessment) fit(id string, f finding.Finding) finding.Finding {
	f.PeerID, f.Program, f.Dialect = id, a.program(id), a.dialectOf(id)
	return f
}

// note gives a peer a finding, and returns it as the peer has it.
func (a *assessment) note(id string, f finding.Finding) finding.Finding {
	f = a.fit(id, f)
	p := a.peer(id)
	p.Findings = append(p.Findings, f)
	return f
}

// judgePeer applies all that was seen of a peer to it and to its spans, except the trials.
func (a *assessment) judgePeer(reading *seen.PeerReading) {
	p := a.peer(reading.ID)
	p.Addrs, p.Connected, p.FirstSeen = reading.Addrs, reading.Connected, reading.FirstSeen
	a.judgeLink(p, reading)
	a.judgeReach(p, reading)
	a.judgeAddresses(p, reading)
	a.judgeConduct(p, reading)
}

// listPeers comes last, since a peer has copies of its spans.
func (a *assessment) listPeers() {
	for id, spans := range a.spans {
		p := a.peer(id)
		p.Servers = make([]Server, len(spans))
		for i, s := range spans {
			p.Servers[i] = *s
		}
	}
	bestFirst := States()
	a.Peers = make([]Peer, 0, len(a.peers))
	for _, id := range slices.Sorted(maps.Keys(a.peers)) {
		p := a.peers[id]
		for _, s := range a.spans[id] {
			if p.State == "" || slices.Index(bestFirst, s.State) < slices.Index(bestFirst, p.State) {
				p.State, p.Name = s.State, cmp.Or(s.Info.Name(), p.Name)
			}
			p.Name = cmp.Or(p.Name, s.Info.Name())
		}
		p.Findings = slices.Concat(p.causes, finding.Arrange(p.Findings))
		p.causes = nil
		a.Peers = append(a.Peers, *p)
	}
}

// Obstacle returns why a client cannot use the peer, or nil. A peer that is loading or has gone offline has none.
func (p *Peer) Obstacle() *finding.Finding {
	for i := range p.Servers {
		s := &p.Servers[i]
		switch {
		case s.Fault() != nil:
			return s.Fault()
		case s.Stuck:
			return finding.First(p.Findings, finding.JoiningStuck)
		case s.State != Online:
		case len(s.Outvoted) > 0:
			return s.Right.Cause
		case s.Full:
			return finding.First(p.Findings, finding.CacheFull)
		case s.Capped:
			return finding.First(p.Findings, finding.RelayLimited)
		}
	}
	if len(p.Servers) > 0 {
		return finding.First(p.Findings, finding.BlocksNotServed)
	}
	if f := finding.First(p.Findings, finding.NotAnnouncing); f != nil && f.Case != finding.OnlyANode {
		return f
	}
	return finding.First(p.Findings, finding.RecordInvalid)
}
