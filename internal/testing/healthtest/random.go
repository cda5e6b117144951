package healthtest

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Random returns a crawl of the model "m" in which anything may have gone wrong. The same seed gives the same swarm.
// Its servers are named "0", "1" and so on.
func Random(at time.Time, seed uint64) *seen.Observation {
	d := dice{rand.New(rand.NewPCG(seed, 21))} //nolint:gosec // repeatable test data
	model, faults := Model{Prefix: "m", Blocks: 1 + d.IntN(6)}, map[string]seen.Class{}
	for i := range d.IntN(8) {
		s := Server{Name: fmt.Sprint(i), End: model.Blocks, Throughput: 20 + 500*d.Float64(), Capped: d.oneIn(12)}
		if d.oneIn(2) {
			s.Start = d.IntN(model.Blocks)
			s.End = s.Start + 1 + d.IntN(model.Blocks-s.Start)
		}
		if d.oneIn(5) {
			s.State = pick(d, judge.Joining, judge.Offline, judge.Unreachable)
		}
		if d.oneIn(8) {
			s.Fields = map[string]any{"cache_tokens_left": pick(d, 0, 100), "using_relay": d.oneIn(2)}
		}
		if d.oneIn(6) {
			faults[s.Name] = pick(d, seen.Raised, seen.TimedOut, seen.NotANumber, seen.CacheFull, seen.NoProtocol, seen.NoSchema, "of a later release")
		}
		model.Servers = append(model.Servers, s)
	}
	o := Observation(at, model)
	if !d.oneIn(5) {
		Tried(o, time.Millisecond, faults)
	}
	for i := range o.Reading.Peers {
		d.spoilPeer(&o.Reading.Peers[i], at)
	}
	d.spoilSwarm(o)
	return o
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) someErrors(address string) seen.Errors {
	var errs seen.Errors
	for range d.IntN(3) {
		errs = append(errs, seen.Error{
			Stage: pick(d, seen.Connecting, seen.Handshaking, seen.Calling, ""), Address: pick(d, address, "", "nonsense"),
			Class: pick(d, seen.Refused, seen.TimedOut, seen.NoAddress, seen.NotAllowed, seen.NoRoute, seen.OwnLink, seen.RelayDown, "of a later release"),
			Place: pick(d, "", "", seen.ThisMachine, seen.OtherPrivateNetwork),
		})
	}
	return errs
}

func (d dice) spoilPeer(p *seen.PeerReading, at time.Time) {
	switch {
	case !p.Probe.Reached():
		p.Loading = &seen.Loading{Since: at.Add(-pick(d, time.Minute, 3*time.Hour)), Errors: d.someErrors(p.Addrs[0])}
	case d.oneIn(6):
		p.Probe, p.LastAnswer = &seen.Probe{Errors: d.someErrors(p.Addrs[0])}, pick(d, time.Time{}, at.Add(-time.Minute), at.Add(-time.Hour))
		if p.Probe.Failed() {
			p.Failures = 1 + d.IntN(3)
		}
	case d.oneIn(12):
		p.Opinions = &seen.OpinionReading{Opinions: seen.Opinions{Failed: []string{"a", "b"}}, Time: at, Since: at, Helpers: 2}
	case d.oneIn(11):
		p.Link = &seen.LinkReading{Link: seen.Link{RoundTrip: 3 * time.Second}, Time: at}
	case d.oneIn(10):
		p.Addrs = []string{"/ip4/10.0.0.7/tcp/1"}
		p.Probe.Addr = p.Addrs[0]
	}
}

func (d dice) spoilSwarm(o *seen.Observation) {
	r, m := o.Reading, &o.Reading.Models[0]
	if d.oneIn(10) {
		m.Unanswered = []blocks.Range{{Start: d.IntN(m.NumBlocks), End: m.NumBlocks}}
	}
	if d.oneIn(15) {
		m.Listings = []seen.Listing{{ModelSpec: seen.ModelSpec{Prefix: pick(d, "m", "other"), NumBlocks: 1 + d.IntN(8)}}}
	}
	if d.oneIn(4) {
		greeting := seen.Greeting{PeerID: o.Bootstrap[0].PeerID, Named: d.IntN(3), Routes: true}
		if d.oneIn(4) {
			greeting.Errors = d.someErrors(o.Bootstrap[0].Addrs[0])
		}
		r.Newcomer = &seen.NewcomerReading{Greetings: []seen.Greeting{greeting}, Searched: o.Time, Unfound: []string{PeerID(fmt.Sprint(d.IntN(8)))}}
	}
	if d.oneIn(8) {
		unreached := []seen.VantagePeer{{ID: PeerID(fmt.Sprint(d.IntN(8))), Fault: "dial_timeout"}}
		r.Vantages = []seen.Vantage{{Label: "a", Time: o.Time, Peers: unreached}, {Label: "b", Time: o.Time, Peers: unreached}}
	}
	if d.oneIn(10) {
		o.Time = o.Time.Add(pick(d, time.Minute, time.Hour))
	}
}
