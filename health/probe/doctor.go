package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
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
	// Helpers can be asked for a second opinion, and Relays can be tried. The likeliest come first.
	Helpers, Relays []peer.ID
}

// Span is a half-open run of blocks that a peer announces.
type Span struct {
	Model      string
	Start, End int
	// State is the announced word.
	State string
}

// examination is one diagnosis under way.
type examination struct {
	*Doctor
	peers   p2p.Peers
	network *p2p.Network
	id      peer.ID
	// given is the target's address, if it had one.
	given ma.Multiaddr

	mu     sync.Mutex // guards result while stages run side by side
	result Diagnosis
}

// Diagnose examines a peer ID, or one multiaddr. That address is dialled whatever the policy,
// so it must come from someone who is trusted. It returns within 20 s.
func (d *Doctor) Diagnose(ctx context.Context, target string) Diagnosis {
	return d.examine(ctx, target, func(e *examination, addrs []p2p.Address) {
		conn, failures := e.dialEach(ctx, addrs)
		if conn == nil {
			conn = e.tryOtherRelays(ctx, addrs)
		}
		ctx, cancel := e.stage(ctx, callEighths)
		defer cancel()
		if conn != nil {
			e.noteReached(conn, failures)
			e.call(ctx, conn)
			return
		}
		e.noteUnreached(ctx, failures)
		if e.result.Checked {
			e.askOthers(ctx)
			e.readAnnouncements(ctx, nil)
		}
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
	return e.Swarm(ctx, e.id.String())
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

// ParseTarget reads a pasted peer ID or multiaddr. The address is nil for a peer ID, and lacks the ID otherwise.
func ParseTarget(target string) (peer.ID, ma.Multiaddr, error) {
	const longestID = 128
	text := p2p.Trim(target)
	bare := strings.TrimPrefix(text, "/p2p/")
	if strings.ContainsAny(bare, "/:") {
		id, addr, err := p2p.ParseAddress(text)
		if err != nil {
			return "", nil, fmt.Errorf("%.200q is not a usable address: %w", text, err)
		}
		return id, addr, nil
	}
	if len(bare) <= longestID {
		if id, err := peer.Decode(bare); err == nil {
			return id, nil, nil
		}
		if id, err := peer.Decode(strings.Join(strings.Fields(bare), "")); err == nil {
			return "", nil, fmt.Errorf("%q has a stray space; use %s", text, id)
		}
	}
	return "", nil, fmt.Errorf("%.200q is neither a peer ID nor a multiaddr; a whole peer ID starts with 12D3 or Qm", text)
}

func (e *examination) parse(target string) bool {
	started := time.Now()
	var err error
	if e.id, e.given, err = ParseTarget(target); err != nil {
		f := finding.New(finding.AddressInvalid, "%v.", err)
		e.note(f)
		e.record(failedStep(StageParse, time.Since(started), f))
		return false
	}
	e.result.PeerID = e.id.String()
	kind := "a peer ID"
	if e.given != nil {
		kind = "a multiaddr"
	}
	e.record(newStep(StageParse, OK, time.Since(started), "The target is %s.", kind))
	return true
}

func (e *examination) findAddresses(ctx context.Context) ([]p2p.Address, error) {
	if e.given != nil {
		e.record(newStep(StageAddresses, Skipped, 0, "Only the given address is tried."))
		return []p2p.Address{{Multiaddr: e.given, Trusted: true}}, nil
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
	case len(addrs) == 0:
		e.record(failedStep(StageAddresses, took, explainDial(nil)[0]))
	case len(addrs) == 1:
		e.record(newStep(StageAddresses, OK, took, "1 address is known."))
	default:
		e.record(newStep(StageAddresses, OK, took, "%d addresses are known.", len(addrs)))
	}
	return addrs, err
}
