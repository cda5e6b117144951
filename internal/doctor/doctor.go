// Package doctor examines one peer step by step. It adds what it sees to the latest Observation,
// and takes its findings from the judge, so that it gives the answer of the pages.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// A diagnosis spends eighths of the client's time-out on its stages. A dial and a call get as long as in a crawl.
const (
	addressEighths = 3
	dialEighths    = 8
	relayEighths   = 4
	callEighths    = 8
	linkEighths    = 4
	allEighths     = addressEighths + dialEighths + relayEighths + callEighths
)

// Doctor diagnoses peers. Each diagnosis dials afresh, under an identity of its own, and closes what it opened.
type Doctor struct {
	// Client finds addresses, and gives the address policy.
	Client *dht.Client
	// Latest returns the latest Report. It may wait for a crawl until ctx ends, and may return nil.
	Latest func(context.Context) *judge.Report
	// From becomes each Diagnosis's.
	From string
	// EntersByTarget means that Client's initial peer is only the target's own address, so the target need not be a bootstrap peer.
	EntersByTarget bool
	// Try, if set, adds trials of inference on the peer to an Observation. A monitor that makes trials of its own leaves it unset,
	// so that visitors cannot have it open more sessions.
	Try func(ctx context.Context, o *seen.Observation, peerID string) *seen.Observation
	// OnStep, if set, is called with each step as it ends, one call at a time.
	OnStep func(Step)
}

// New returns a Doctor that consults the latest Report.
func New(client *dht.Client, from string, latest func(context.Context) *judge.Report) *Doctor {
	return &Doctor{Client: client, From: from, Latest: latest}
}

// examination is one diagnosis under way.
type examination struct {
	*Doctor
	peers   p2p.Peers
	network *p2p.Network
	// timeout is the client's, or less if the caller has no time for that.
	timeout time.Duration
	id      peer.ID
	// given has the target's addresses, if it had any.
	given []ma.Multiaddr
	// saw is what the stages have seen. Those that run side by side each have fields of their own.
	saw sight

	mu     sync.Mutex // guards result.Steps
	result Diagnosis
}

// sight is what a diagnosis has seen of its peer.
type sight struct {
	connected bool
	probe     seen.Probe
	// called is whether its DHT node was called, and nodeErrors say why that failed.
	called      bool
	nodeErrors  seen.Errors
	clockOffset *float64
	advertises  []string
	disowns     *seen.Holding
	link        *seen.LinkReading
	opinions    *seen.OpinionReading
	// The times of the stages.
	pingTook, infoTook, linkTook, opinionsTook time.Duration
}

// Diagnose examines a peer ID, or multiaddrs of one peer. Those are dialled whatever the policy,
// so they must come from someone who is trusted. It shortens its stages to end before ctx's deadline.
func (d *Doctor) Diagnose(ctx context.Context, target string) Diagnosis {
	return d.examine(ctx, target, allEighths, func(e *examination, addrs []p2p.Address) {
		conn, failures := e.dialEach(ctx, addrs)
		if conn == nil {
			conn = e.tryOtherRelays(ctx, addrs)
		}
		if conn == nil {
			e.examineUnreached(ctx, failures)
		} else {
			e.examineReached(ctx, conn, failures)
		}
		o := e.observation(ctx)
		report := judge.Assess(o)
		e.tellOfCalls(report)
		if e.Try != nil && e.saw.probe.Answered && report.HasData() {
			report = judge.Assess(e.Try(ctx, o, e.result.PeerID))
		}
		e.conclude(report)
		e.tellOfUse(report)
	})
}

// Reach only connects to a peer, directly or through a relay. It leaves itself time to answer before ctx's deadline.
func (d *Doctor) Reach(ctx context.Context, peerID string) Diagnosis {
	return d.examine(ctx, peerID, dialEighths, func(e *examination, addrs []p2p.Address) {
		wait := e.network.Begin(e.id) // ctx can end before the dial has had its failure judged
		defer wait.End()
		if _, err := e.network.Connect(ctx, e.id, addrs); err != nil {
			e.saw.probe.Errors = probe.Classify(wait.Excuse(ctx, err))
			e.conclude(judge.Assess(e.observation(ctx)))
			return
		}
		e.result.Checked, e.result.Reachable = true, true
	})
}

// examine runs the stages up to the addresses, then rest, which takes up to so many eighths.
func (d *Doctor) examine(ctx context.Context, target string, eighths time.Duration, rest func(*examination, []p2p.Address)) Diagnosis {
	e := &examination{Doctor: d}
	e.result = Diagnosis{From: d.From, Time: time.Now(), Findings: []finding.Finding{}, Steps: []Step{}}
	if !e.parse(target) {
		return e.result
	}
	e.peers = d.Client.Peers()
	e.timeout = e.peers.Timeout()
	e.fitTimeout(ctx, eighths)
	addrs, err := e.findAddresses(ctx)
	if err == nil {
		e.fitTimeout(ctx, dialEighths)
		e.network, err = p2p.NewNetwork(e.eighths(dialEighths), e.peers.Policy)
	}
	if err != nil {
		e.result.Findings = append(e.result.Findings, finding.New(finding.AddressesUnasked, finding.Facts{PeerID: e.result.PeerID, Detail: err.Error()}))
		return e.result
	}
	defer e.network.Close()
	e.network.UseControlsOf(e.peers.Network())
	rest(e, e.network.Order(addrs))
	return e.result
}

// fitTimeout shortens the time-out until so many eighths of it end a little before ctx does.
func (e *examination) fitTimeout(ctx context.Context, eighths time.Duration) {
	if deadline, ok := ctx.Deadline(); ok {
		e.timeout = min(e.timeout, time.Until(deadline)*15/16*8/eighths)
	}
}

func (e *examination) eighths(n time.Duration) time.Duration { return e.timeout * n / 8 }

func (e *examination) stage(ctx context.Context, eighths time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.eighths(eighths))
}

// swarm returns the latest Report if it is fresh, and otherwise an empty one.
func (e *examination) swarm(ctx context.Context) *judge.Report {
	if r := e.Latest(ctx); r != nil && r.HasData() && !r.Stale() {
		return r
	}
	return &judge.Report{}
}

// known returns the peer as the latest crawl has it, which may be empty.
func (e *examination) known(ctx context.Context) *judge.Peer {
	return cmp.Or(e.swarm(ctx).Peer(e.result.PeerID), &judge.Peer{})
}

func usesRelay(p *judge.Peer) bool {
	return slices.ContainsFunc(p.Servers, func(s judge.Server) bool { return s.UsesRelay() })
}

func (e *examination) parse(target string) bool {
	started := time.Now()
	var err error
	if e.id, e.given, err = probe.ParseWholeTarget(target); err != nil {
		f := finding.New(finding.AddressInvalid, finding.Facts{Text: err.Error()})
		e.result.Findings = append(e.result.Findings, f)
		e.record(failedStep(StageParse, time.Since(started), f))
		return false
	}
	e.result.PeerID = e.id.String()
	kind := "a peer ID"
	if len(e.given) == 1 {
		kind = "a multiaddr"
	} else if len(e.given) > 1 {
		kind = fmt.Sprintf("%d multiaddrs of one peer", len(e.given))
	}
	e.record(newStep(StageParse, OK, time.Since(started), "The target is %s.", kind))
	return true
}
