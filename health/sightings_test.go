package health_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestFailedPingsAreConfirmedBeforeTheyCount(t *testing.T) {
	w := newWatch(t, sim.Options{})
	w.Index(sim.PetalsIndex, "m", 8, "")
	closed := sim.Must(w.Add("closed", sim.NodeOptions{Client: true}))
	closed.Stop()
	// The others know the walled server at a closed port, and the monitor where it listens.
	walled := sim.Must(w.Add("walled", sim.NodeOptions{Announce: []ma.Multiaddr{closed.ListenAddr()}}))
	open, mute := sim.Must(w.Add("open", sim.NodeOptions{})), sim.Must(w.Add("mute", sim.NodeOptions{Check: sim.Missing}))
	w.config.Known = []string{fmt.Sprintf("%s/p2p/%s", walled.ListenAddr(), walled.ID())}
	pings := map[string]float64{}
	for _, n := range []*sim.Node{walled, open, mute} {
		pings[n.ID().String()] = math.Inf(1)
	}
	w.Announce(sim.Must(w.Add("front", sim.NodeOptions{})), "m", 0, 4, sim.Info{NextPings: pings})
	w.Announce(walled, "m", 4, 8, sim.Info{})
	w.Announce(open, "m", 4, 6, sim.Info{})
	w.Announce(mute, "m", 4, 6, sim.Info{})
	m := w.crawl().Models[0]
	findingWith(t, w.expectPeer(walled, judge.Online, finding.UnreachableByOthers).Findings, finding.UnreachableByOthers, "other peers cannot", "1 failed")
	if m.Verdict != judge.Broken || !m.Listed || !slices.Equal(m.Missing, []blocks.Range{{Start: 6, End: 8}}) || m.Cause.PeerID != walled.ID().String() {
		t.Errorf("the model is %s, for %+v", m.Verdict, m.Cause)
	}
	if w.expectPeer(open, judge.Online).Others.Outcome != judge.Passed || w.expectPeer(mute, judge.Online).Others.Outcome != judge.NotChecked {
		t.Error("pings alone count against a server, or one that lacks rpc_check is judged")
	}
}

func TestASoundSwarmIsRarelyAskedForOpinions(t *testing.T) {
	w := newWatch(t, sim.Options{})
	for i := range 3 {
		w.serve(fmt.Sprint(i), sim.NodeOptions{}, sim.Info{})
	}
	w.crawl()
	first := w.Calls()[wire.ProtocolCheck]
	for range 15 {
		w.crawl()
	}
	if later := w.Calls()[wire.ProtocolCheck]; first == 0 || later != first {
		t.Errorf("%d calls of rpc_check in the first crawl, and %d after 16", first, later)
	}
}

func TestVantagePoints(t *testing.T) {
	at := time.Now()
	server, other := healthtest.PeerID("server"), healthtest.PeerID("other")
	sees := func(label string, fault finding.Code) seen.Vantage {
		peers := []seen.VantagePeer{{ID: server, Fault: string(fault)}, {ID: other}}
		if other < server {
			slices.Reverse(peers)
		}
		return seen.Vantage{Label: label, Time: at.Add(-time.Minute), Peers: peers}
	}
	blind := sees("blind", finding.DialTimeout)
	blind.Peers[0].Fault, blind.Peers[1].Fault = "dial_timeout", "dial_timeout"
	for name, c := range map[string]struct {
		vantages     []seen.Vantage
		reachedSince time.Time
		others       judge.Outcome
		severity     finding.Severity
		unknown      bool
	}{
		"it reaches the server":  {vantages: []seen.Vantage{sees("a", "")}, others: judge.Passed},
		"one does not":           {vantages: []seen.Vantage{sees("a", finding.DialTimeout)}, others: judge.Failed, severity: finding.Warning},
		"one of two does not":    {vantages: []seen.Vantage{sees("a", finding.DialTimeout), sees("b", "")}, others: judge.Failed, severity: finding.Warning},
		"neither does":           {vantages: []seen.Vantage{sees("a", finding.DialTimeout), sees("b", finding.PortClosed)}, others: judge.Failed, severity: finding.Error},
		"before the server rose": {vantages: []seen.Vantage{sees("a", finding.PortClosed), sees("b", finding.PortClosed)}, reachedSince: at},
		"it is down":             {vantages: []seen.Vantage{{Label: "a", Failure: seen.VantageSilent}}, unknown: true},
		"it reaches nobody":      {vantages: []seen.Vantage{blind}, unknown: true},
		"it is of another swarm": {vantages: []seen.Vantage{{Label: "a", Time: at}}, unknown: true},
	} {
		o := healthtest.Observation(at, healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "server", End: 8}, {Name: "other", End: 4}}})
		o.Reading.Vantages, o.Reading.Peers[0].ReachedSince = c.vantages, c.reachedSince
		r := judge.Assess(o)
		p := r.Peer(server)
		var severity finding.Severity
		if len(p.Findings) > 0 {
			severity = findingWith(t, p.Findings, finding.UnreachableByOthers, "vantage point a").Severity
		}
		if p.Others.Outcome != c.others || severity != c.severity || len(p.Sightings) != len(c.vantages) ||
			(r.Models[0].Verdict == judge.Broken) != (c.severity == finding.Error) || slices.Contains(codes(r.Findings), finding.VantageUnknown) != c.unknown {
			t.Errorf("%s: the model is %s, the swarm has %v, and the server is %+v", name, r.Models[0].Verdict, r.Findings, p)
		}
	}
}

// delayLine forwards connections to an address that it is given later, and holds each piece of the replies back.
type delayLine struct {
	addr   ma.Multiaddr
	target atomic.Pointer[ma.Multiaddr]
	delay  atomic.Int64
}

func newDelayLine(t *testing.T) *delayLine {
	listener := sim.Must(manet.Listen(ma.StringCast("/ip4/127.0.0.1/tcp/0")))
	t.Cleanup(func() { _ = listener.Close() })
	line := &delayLine{addr: listener.Multiaddr()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go line.forward(t.Context(), near)
		}
	}()
	return line
}

func (l *delayLine) forward(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := manet.Dial(*l.target.Load())
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	for piece := make([]byte, 64<<10); ; {
		n, err := far.Read(piece)
		select {
		case <-time.After(time.Duration(l.delay.Load())):
		case <-ctx.Done():
		}
		if _, writeErr := near.Write(piece[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func TestASlowLinkIsNotAHungProcess(t *testing.T) {
	for name, c := range map[string]struct {
		delay time.Duration
		info  sim.Behaviour
		want  finding.Code
	}{
		"slow":                     {600 * time.Millisecond, sim.Answers, finding.LinkSlow},
		"slower than the time-out": {3300 * time.Millisecond, sim.Hangs, finding.LinkSlow},
		"hung":                     {0, sim.Hangs, finding.RPCTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			w, line := newWatch(t, sim.Options{}), newDelayLine(t)
			n := w.serve("server", sim.NodeOptions{Client: true, Announce: []ma.Multiaddr{line.addr}}, sim.Info{})
			line.target.Store(new(n.ListenAddr()))
			w.crawl()
			line.delay.Store(int64(c.delay))
			n.SetInfo(c.info)
			for i := range w.observed.Reading.Peers {
				w.observed.Reading.Peers[i].Link = nil // a loaded machine may have had it measured already
			}
			w.crawl()
			p := w.expectPeer(n, judge.Online, c.want)
			if (p.Reach.Outcome == judge.Failed) != (c.want == finding.RPCTimeout) {
				t.Errorf("its probe has %s", p.Reach.Outcome)
			}
		})
	}
}

func TestOneCrawlMeasuresTheLinksOfSeveralSilentServers(t *testing.T) {
	w := newWatch(t, sim.Options{})
	var servers []*sim.Node
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		servers = append(servers, w.serve(name, sim.NodeOptions{Client: true}, sim.Info{}))
	}
	w.crawl()
	for _, n := range servers {
		n.SetInfo(sim.Hangs)
	}
	for i := range w.observed.Reading.Peers {
		w.observed.Reading.Peers[i].Link = nil
	}
	w.crawl()
	for _, n := range servers {
		measured := func(p seen.PeerReading) bool { return p.ID == n.ID().String() && p.Link != nil }
		if !slices.ContainsFunc(w.observed.Reading.Peers, measured) {
			t.Errorf("the link of %s was not measured", n.Name())
		}
	}
}

func TestATrialThatTimesOutOnASlowLinkIsNoFault(t *testing.T) {
	at, id := time.Now(), healthtest.PeerID("server")
	for roundTrip, works := range map[time.Duration]bool{time.Millisecond: false, 3 * time.Second: true} {
		o := healthtest.Observation(at, healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{{Name: "server", End: 8}}})
		o.Reading.Peers[0].Link = &seen.LinkReading{Link: seen.Link{RoundTrip: roundTrip}, Time: at}
		var late seen.ServerTrial
		late.End, late.Time, late.Precision = 8, at, seen.Precision{Dtype: "bfloat16", Quant: "nf4"}
		late.Error = &seen.Error{Class: seen.TimedOut}
		o.Reading.Trials = &seen.Trials{Period: time.Hour, Models: map[string]seen.ModelTrials{"m": {Servers: map[string]seen.ServerTrial{id: late}}}}
		if s := judge.Assess(o).Models[0].Servers[0]; s.Works() != works {
			t.Errorf("with a round trip of %v, its fault is %v", roundTrip, s.Fault())
		}
	}
}
