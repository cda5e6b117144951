// Package healthtest builds Observations and Reports for the tests of the packages that consume them.
package healthtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/tinylib/msgp/msgp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Model describes a model and its servers.
type Model struct {
	Prefix            string
	Blocks            int
	Repository        string
	Official, Limited bool
	Servers           []Server
}

// Server describes one span.
type Server struct {
	// Name gives the peer ID, and the public name unless Fields has one.
	Name       string
	Start, End int
	// State is Online if empty. An Unreachable server has a closed port.
	State judge.State
	// Throughput is 100 if zero.
	Throughput float64
	// Capped puts the server behind a capped relay.
	Capped bool
	// Fields go into the announcement's map, over the usual ones. A nil value unsets a field.
	Fields map[string]any
}

// PeerID returns the ID of the peer with this name, the same as in the simulator.
func PeerID(name string) string {
	seed := sha256.Sum256([]byte(name))
	key, _, err := crypto.GenerateEd25519Key(bytes.NewReader(seed[:]))
	if err != nil {
		panic(err)
	}
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		panic(err)
	}
	return id.String()
}

// Report assesses Observation(at, models...).
func Report(at time.Time, models ...Model) *judge.Report {
	return judge.Assess(Observation(at, models...))
}

// Observation returns a good crawl of these models, through one online peer named "bootstrap".
// All addresses are in 203.0.113.0/24.
func Observation(at time.Time, models ...Model) *seen.Observation {
	reading := &seen.Reading{Time: at, Period: time.Minute, Timeout: 10 * time.Second, Cost: seen.Cost{Duration: 250 * time.Millisecond}}
	known := map[string]int{} // each peer's number, from 1
	for _, m := range models {
		model := seen.ModelReading{
			ModelSpec: seen.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited},
			Official:  m.Official, LastSeen: at,
		}
		for _, s := range m.Servers {
			id := PeerID(s.Name)
			model.Records = append(model.Records, seen.Record{
				Subkey: id, Range: blocks.Range{Start: s.Start, End: s.End}, Value: s.announcement(), Expiry: float64(at.Unix() + 240),
			})
			if known[id] == 0 {
				known[id] = len(known) + 1
				reading.Peers = append(reading.Peers, s.peer(id, at, len(known)))
			}
		}
		reading.Models = append(reading.Models, model)
	}
	for i := range reading.Models {
		spans, _ := reading.Models[i].Spans()
		for _, span := range spans {
			p := &reading.Peers[known[span.PeerID]-1]
			p.Holds = append(p.Holds, seen.Holdings([]seen.Span{span})...)
		}
	}
	id := PeerID("bootstrap")
	bootstrap := seen.Bootstrap{PeerID: id, Addrs: []string{"/ip4/203.0.113.1/tcp/31337/p2p/" + id}, Answered: true, RoundTrip: time.Millisecond}
	return &seen.Observation{Time: at, Bootstrap: []seen.Bootstrap{bootstrap}, Reading: reading}
}

// Failed returns a crawl after previous in which every bootstrap peer was down.
func Failed(at time.Time, previous *seen.Observation) *seen.Observation {
	failed := &seen.Observation{Time: at, Failure: seen.NobodyAnswered, Reading: previous.Reading}
	for _, b := range previous.Bootstrap {
		failed.Bootstrap = append(failed.Bootstrap, seen.Bootstrap{PeerID: b.PeerID, Addrs: b.Addrs, Errors: Refused(b.Addrs[0])})
	}
	return failed
}

// Large returns four official models of 126, 80, 80 and 56 blocks, with this many online servers that each ping eight others.
func Large(servers int) []Model {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // repeatable test data
	var models []Model
	for i, blocks := range []int{126, 80, 80, 56} {
		name := fmt.Sprintf("model-%d", i)
		models = append(models, Model{Prefix: name, Blocks: blocks, Repository: "https://example.org/lab/" + name, Official: true})
	}
	ids := make([]string, servers)
	for i := range ids {
		ids[i] = PeerID(fmt.Sprintf("host-%d", i))
	}
	for i := range servers {
		m := &models[i%len(models)]
		length := 8 + random.IntN(24)
		start := min(max(random.IntN(m.Blocks+length)-length, 0), m.Blocks-length)
		pings := map[string]any{}
		for range 8 {
			pings[ids[(i+len(models)*random.IntN(servers))%servers]] = random.Float64() / 5
		}
		m.Servers = append(m.Servers, Server{
			Name: fmt.Sprintf("host-%d", i), Start: start, End: start + length,
			Throughput: 100 + 900*random.Float64(), Fields: map[string]any{"next_pings": pings},
		})
	}
	return models
}

func (s Server) announcement() []byte {
	throughput := cmp.Or(s.Throughput, 100)
	fields := map[string]any{
		"start_block": s.Start, "end_block": s.End, "public_name": s.Name, "version": "2.3.0",
		"network_rps": throughput, "forward_rps": throughput, "inference_rps": throughput / 4,
		"torch_dtype": "bfloat16", "quant_type": "nf4", "using_relay": s.Capped, "cache_tokens_left": 16384 * (s.End - s.Start),
	}
	maps.Copy(fields, s.Fields)
	state := slices.Index([]judge.State{judge.Offline, judge.Joining}, s.State)
	if state < 0 {
		state = 2
	}
	value, err := msgp.AppendIntf(nil, []any{state, throughput, fields})
	if err != nil {
		panic(err)
	}
	return value
}

func (s Server) peer(id string, at time.Time, n int) seen.PeerReading {
	p := seen.PeerReading{ID: id, FirstSeen: at, Addrs: []string{fmt.Sprintf("/ip4/203.0.113.%d/tcp/31330", 2+n%250)}}
	switch s.State {
	case judge.Offline:
	case judge.Joining:
		p.Connected = p.Addrs
	case judge.Unreachable:
		p.Probe = &seen.Probe{Errors: Refused(p.Addrs[0])}
		p.Failures, p.LostSince, p.LastFailure = 2, at, &seen.FailedProbe{Time: at, Error: p.Probe.Errors[0]}
	default:
		p.Connected, p.LastAnswer = p.Addrs, at
		p.Probe = &seen.Probe{Answered: true, Relayed: s.Capped, RoundTrip: 20 * time.Millisecond}
		if s.Capped {
			p.Probe.Cap = &seen.RelayCap{Bytes: 128 << 10, Duration: 2 * time.Minute}
		}
	}
	return p
}

// Refused returns the errors of a dial of a closed port.
func Refused(address string) seen.Errors {
	return seen.Errors{{Stage: seen.Connecting, Class: seen.Refused, Address: address, Detail: "dial " + address + ": connection refused"}}
}

// Spoiled returns the errors of a dial that the monitor's own trouble prevented.
func Spoiled() seen.Errors {
	return seen.Errors{{Stage: seen.Connecting, Class: seen.Interrupted, Detail: "too many open files"}}
}

// After returns a good crawl with the departures and the times of losses that a crawl after previous would have noted.
func After(previous, o *seen.Observation) *seen.Observation {
	if previous == nil || previous.Reading == nil || o.Failure != "" {
		return o
	}
	for i := range o.Reading.Peers {
		p := &o.Reading.Peers[i]
		at := slices.IndexFunc(previous.Reading.Peers, func(old seen.PeerReading) bool { return old.ID == p.ID })
		if at >= 0 && p.Lost() {
			old := &previous.Reading.Peers[at]
			p.LastAnswer, p.LostSince = old.LastAnswer, cmp.Or(old.LostSince, o.Time)
		}
	}
	servers := map[string][]seen.Span{}
	for i := range o.Reading.Models {
		spans, _ := o.Reading.Models[i].Spans()
		for _, span := range spans {
			servers[span.PeerID] = append(servers[span.PeerID], span)
		}
	}
	o.Reading.CarryDepartures(previous.Reading, servers)
	return o
}
