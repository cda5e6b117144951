package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// A diagnosis spends eighths of the client's time-out on its stages: 3 to find addresses, 6 to dial them, 4 on other
// relays, and 6 on the calls or the second opinion. With the time-out held to 8 s, that is 19 s at most.
const (
	longestTimeout = 8 * time.Second
	addressEighths = 3
	dialEighths    = 6
	relayEighths   = 4
	callEighths    = 6
)

// Doctor diagnoses peers. Each diagnosis dials afresh, under an identity of its own, and closes what it opened.
type Doctor struct {
	// Client finds addresses, and gives the address policy.
	Client *dht.Client
	// Swarm returns what a crawl knows that bears on one peer. It may wait for a crawl until ctx ends,
	// and returns nil if there is none.
	Swarm func(ctx context.Context, peerID string) *Swarm
	// From becomes each Diagnosis's.
	From string
	// EntersByTarget means that Client's initial peer is only the target's own address, so the target need not be a bootstrap peer.
	EntersByTarget bool
	// TriesInference runs a session on a server that has no LastTrial. A monitor that makes trials of its own leaves it unset,
	// so that visitors cannot have it open more sessions.
	TriesInference bool
	// OnStep, if set, is called with each step as it ends, one call at a time.
	OnStep func(Step)
}

// Swarm is what a crawl knows that bears on one peer.
type Swarm struct {
	// ClockOffset is the swarm's clock less ours, in seconds. Nodes is how many nodes the crawl heard from.
	ClockOffset float64
	Nodes       int
	// Spans are the peer's. Findings are about its records.
	Spans    []Span
	Findings []finding.Finding
	// UsesRelay is whether it announces so. WaitsForRelay is whether it is too new to be expected to have one.
	UsesRelay, WaitsForRelay bool
	// AwaitsAddress is whether it is too new to be expected to have any usable address.
	AwaitsAddress bool
	// Program is what it runs, if it has Spans.
	Program finding.Program
	// PublicEntrance is whether an initial peer has a public address, so that users can come from anywhere.
	PublicEntrance bool
	// Newcomers is whether the initial peers lead a new client to the swarm, and empty if that is not known.
	Newcomers        Outcome
	NewcomersSummary string
	// Context has the crawl's findings that bear on the peer, and that a diagnosis may be unable to make itself.
	Context []finding.Finding
	// Helpers can be asked for a second opinion, and Relays can be tried. The likeliest come first.
	Helpers, Relays []peer.ID
}

// Span is a half-open run of blocks that a peer announces.
type Span struct {
	Model      string
	Start, End int
	// State is the announced word.
	State string
	// Route is OK if clients would route through it, and otherwise Skipped. Use says why, and what would help.
	Route Outcome
	Use   string
	// Target describes it for a trial of inference. LastTrial is nil unless a monitor has made one.
	Target    trial.Target
	LastTrial *LastTrial
}

// examination is one diagnosis under way.
type examination struct {
	*Doctor
	peers   p2p.Peers
	network *p2p.Network
	id      peer.ID
	// given has the target's addresses, if it had any.
	given []ma.Multiaddr
	// link waits for the measurement of its link.
	link func() measured[Link]

	mu     sync.Mutex // guards result and known while stages run side by side
	result Diagnosis
	// known is what a crawl said of the peer when a stage last asked, or nil.
	known *Swarm
}

// Diagnose examines a peer ID, or multiaddrs of one peer. Those are dialled whatever the policy,
// so they must come from someone who is trusted. It returns within 20 s.
func (d *Doctor) Diagnose(ctx context.Context, target string) Diagnosis {
	return d.examine(ctx, target, func(e *examination, addrs []p2p.Address) {
		conn, failures := e.dialEach(ctx, addrs)
		if conn == nil {
			conn = e.tryOtherRelays(ctx, addrs)
		}
		if conn != nil {
			e.noteReached(conn, failures)
			e.examineReached(ctx, conn)
			e.tryInference(ctx, conn)
		} else {
			e.examineUnreached(ctx, failures)
		}
		e.conclude()
	})
}

// Reach only connects to a peer, directly or through a relay. It leaves itself time to answer before ctx's deadline.
func (d *Doctor) Reach(ctx context.Context, peerID string) Diagnosis {
	return d.examine(ctx, peerID, func(e *examination, addrs []p2p.Address) {
		_, err := e.network.Connect(ctx, e.id, addrs)
		if dialErr, ok := errors.AsType[*p2p.DialError](err); ok {
			e.noteUnreached(ctx, dialErr.Attempts)
			return
		}
		e.result.Checked, e.result.Reachable = err == nil, err == nil
		if err != nil {
			e.note(explainCall("", err))
		}
	})
}

// examine runs the stages up to the addresses, then rest.
func (d *Doctor) examine(ctx context.Context, target string, rest func(*examination, []p2p.Address)) Diagnosis {
	e := &examination{Doctor: d, result: Diagnosis{From: d.From, Time: time.Now(), Findings: []finding.Finding{}, Steps: []Step{}}}
	if !e.parse(target) {
		return e.result
	}
	e.peers = d.Client.Peers()
	addrs, err := e.findAddresses(ctx)
	if err == nil {
		dialTimeout := e.eighths(dialEighths)
		if deadline, ok := ctx.Deadline(); ok {
			dialTimeout = min(dialTimeout, time.Until(deadline)*15/16)
		}
		e.network, err = p2p.NewNetwork(dialTimeout, e.peers.Policy)
	}
	if err != nil {
		e.note(withDetail(finding.New(finding.NotChecked, "The swarm could not be asked for its addresses."), err))
		return e.result
	}
	defer e.network.Close()
	rest(e, e.network.Order(addrs))
	finding.Sort(e.result.Findings)
	return e.result
}

func (e *examination) eighths(n time.Duration) time.Duration {
	return min(e.peers.Timeout(), longestTimeout) * n / 8
}

func (e *examination) stage(ctx context.Context, eighths time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.eighths(eighths))
}

// swarm returns nil if no crawl has read the swarm by the time that ctx ends.
func (e *examination) swarm(ctx context.Context) *Swarm {
	if e.Swarm == nil {
		return nil
	}
	swarm := e.Swarm(ctx, e.id.String())
	if swarm != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.known = swarm
	}
	return swarm
}

func (e *examination) note(findings ...finding.Finding) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range findings {
		f.PeerID = e.result.PeerID
		e.result.Findings = append(e.result.Findings, f)
	}
}

// record adds steps that belong together.
func (e *examination) record(steps ...Step) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, step := range steps {
		e.result.Steps = append(e.result.Steps, step)
		if e.OnStep != nil {
			e.OnStep(step)
		}
	}
}

func newStep(name Stage, result Outcome, took time.Duration, summary string, args ...any) Step {
	return Step{Name: name, Result: result, Seconds: took.Seconds(), Summary: fmt.Sprintf(summary, args...)}
}

func failedStep(name Stage, took time.Duration, cause finding.Finding) Step {
	return Step{Name: name, Result: Failed, Seconds: took.Seconds(), Summary: cause.Summary, Detail: cause.Detail}
}

func (e *examination) findAddresses(ctx context.Context) ([]p2p.Address, error) {
	if len(e.given) > 0 {
		e.record(newStep(StageAddresses, Skipped, 0, "Only what was given is tried."))
		addrs := make([]p2p.Address, len(e.given))
		for i, addr := range e.given {
			addrs[i] = p2p.Address{Multiaddr: addr, Trusted: true}
		}
		return addrs, nil
	}
	ctx, cancel := e.stage(ctx, addressEighths)
	defer cancel()
	started := time.Now()
	addrs := e.peers.Addrs(e.id)
	var err error
	if !slices.Contains(e.peers.Initial(), e.id) {
		addrs, err = e.peers.FindAddrs(ctx, e.id)
	}
	if len(addrs) == 0 && e.swarm(ctx) != nil { // a crawl brings the signed addresses in its announcements
		if addrs = e.peers.Addrs(e.id); len(addrs) > 0 {
			err = nil
		}
	}
	switch took := time.Since(started); {
	case err != nil:
		e.record(newStep(StageAddresses, Skipped, took, "Too few nodes of the swarm answered."))
	case len(addrs) == 0 && e.known != nil && e.known.AwaitsAddress:
		e.record(newStep(StageAddresses, Skipped, took, "It has no address until it finds a relay."))
	case len(addrs) == 0:
		e.record(failedStep(StageAddresses, took, explainDial(nil)[0]))
	case len(addrs) == 1:
		e.record(newStep(StageAddresses, OK, took, "1 address is known."))
	default:
		e.record(newStep(StageAddresses, OK, took, "%d addresses are known.", len(addrs)))
	}
	return addrs, err
}
