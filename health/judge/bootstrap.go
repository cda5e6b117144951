package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Bootstrap is one initial peer.
type Bootstrap struct {
	PeerID string
	// Addrs are its configured multiaddrs, each ending in /p2p/ and its ID.
	Addrs []string
	// Online is whether it answered a DHT call, and RoundTrip is the time of that call.
	Online    bool
	RoundTrip time.Duration
	// Findings say why it did not.
	Findings []finding.Finding
}

// Outcome says whether the peer answered. It is NotChecked if the monitor dialled none of its addresses,
// or if its own trouble may be why no answer came.
func (b *Bootstrap) Outcome() Outcome {
	switch {
	case b.Online:
		return Passed
	case finding.First(b.Findings, finding.NotChecked) != nil:
		return NotChecked
	}
	return Failed
}

// BootstrapFindings returns the findings about the swarm that are about one initial peer.
func (r *Report) BootstrapFindings(peerID string) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.PeerID != peerID })
}

// replicas is how many nodes a writer stores a key on.
const replicas = 5

func (a *assessment) judgeBootstrap() {
	for _, met := range a.observation.Bootstrap {
		b := Bootstrap{PeerID: met.PeerID, Addrs: met.Addrs, Online: met.Answered, RoundTrip: met.RoundTrip}
		a.peer(b.PeerID).Bootstrap = true
		if b.Online {
			a.widenEntrance(b)
		} else {
			for _, f := range explainBootstrap(b.PeerID, met.Errors) {
				b.Findings = append(b.Findings, a.ofSwarm(f))
			}
		}
		a.Bootstrap, a.Findings = append(a.Bootstrap, b), append(a.Findings, b.Findings...)
		if b.Online && met.Dead > 0 && a.lacksRecords() {
			a.Findings = append(a.Findings, finding.New(finding.BootstrapStale, finding.Facts{PeerID: b.PeerID, Dialect: a.Dialect, Count: met.Dead}))
		}
	}
}

// lacksRecords reports whether something that a client needs was not found in the DHT.
func (a *assessment) lacksRecords() bool {
	lacks := func(m Model) bool { return m.PartlyRead || len(m.Servers) == 0 }
	return a.observation.Failure == seen.IndexUnread || len(a.Models) == 0 || slices.ContainsFunc(a.Models, lacks)
}

func (a *assessment) widenEntrance(b Bootstrap) {
	addrs := b.Addrs
	if reading := a.readings[b.PeerID]; reading != nil { // this has what a name resolved to
		addrs = slices.Concat(addrs, reading.Connected)
	}
	for _, text := range addrs {
		a.entrance = max(a.entrance, peeraddr.Classify(peeraddr.Parse(text)))
	}
}

// explainBootstrap says why an initial peer did not answer, in at least one finding.
func explainBootstrap(id string, errs seen.Errors) []finding.Finding {
	if len(errs) == 0 {
		return []finding.Finding{finding.New(finding.BootstrapNotAnswering, finding.Facts{PeerID: id})}
	}
	ofCalls := map[seen.Class]finding.Case{
		seen.TimedOut: finding.BootstrapSilent, seen.Raised: finding.BootstrapRefuses, seen.Unsupported: finding.BootstrapNoNode,
	}
	var findings []finding.Finding
	for _, e := range errs.Telling() {
		cause := Explain(e)
		cause.PeerID, cause.Program = id, finding.BootstrapPeer
		switch {
		case e.Undialled():
			findings = append(findings, finding.New(finding.BootstrapNotChecked, because(cause)))
		case e.Stage == seen.Calling:
			findings = append(findings, finding.New(cmp.Or(ofCalls[e.Class], finding.BootstrapBroken), cause.Facts))
		default:
			findings = append(findings, finding.New(finding.BootstrapDown, because(cause)))
		}
	}
	return findings
}
