package session_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/session"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

func startKwaai(t *testing.T) (*sim.KwaaiNode, session.Server) {
	t.Helper()
	swarm := sim.Must(sim.StartKwaai(false))
	t.Cleanup(swarm.Close)
	network := sim.Must(p2p.NewNetwork(time.Minute, func() p2p.Policy { return p2p.Policy{Loopback: true} }))
	t.Cleanup(network.Close)
	node := sim.Must(swarm.AddKwaai("a", sim.Kwaai{End: 8}))
	attempt := network.Dial(t.Context(), node.ID(), p2p.Address{Multiaddr: node.ListenAddr()})[0]
	if attempt.Err != nil {
		t.Fatal(attempt.Err)
	}
	t.Cleanup(attempt.Conn.Close)
	server, _ := session.For(attempt.Conn, sim.KwaaiPrefix, []string{wire.ProtocolKwaaiOllama, wire.ProtocolKwaaiBlocks})
	return node, server
}

func TestKwaaiSessionKeepsItsOwnCache(t *testing.T) {
	node, server := startKwaai(t)
	prompt := session.States{IDs: []uint32{1, 5, 9}}
	whole := sim.Must(server.Open(session.Request{}).Step(t.Context(), prompt))
	steps := server.Open(session.Request{})
	sim.Must(steps.Step(t.Context(), prompt.Slice(0, 2)))
	last := sim.Must(steps.Step(t.Context(), prompt.Slice(2, 3)))
	if whole.Width != 64 || !slices.Equal(last.Values, whole.Slice(2, 3).Values) {
		t.Errorf("the last token gives %v alone, and %v in the prompt", last.Values, whole.Values)
	}

	node.Set(sim.Kwaai{Start: 8, End: 16})
	logits := sim.Must(server.Open(session.Request{}).Step(t.Context(), whole))
	if !logits.Logits || logits.Width != 512 || logits.Tokens() != 1 {
		t.Errorf("the last span gives %d tokens of %d values", logits.Tokens(), logits.Width)
	}
}

func TestKwaaiErrors(t *testing.T) {
	node, server := startKwaai(t)
	for name, c := range map[string]struct {
		node sim.Kwaai
		want error
	}{
		"loading":    {sim.Kwaai{End: 8, Shard: sim.ShardLoading}, session.ErrLoading},
		"moved":      {sim.Kwaai{Start: 4, End: 8}, session.ErrNotHosted},
		"cut short":  {sim.Kwaai{End: 8, Tamper: func(r *wire.KwaaiReply) { r.Output.Data = r.Output.Data[2:] }}, wire.ErrMalformed},
		"two tokens": {sim.Kwaai{End: 8, Tamper: func(r *wire.KwaaiReply) { r.Output.Shape = []uint32{1, 2, 32} }}, wire.ErrMalformed},
	} {
		node.Set(c.node)
		if _, err := server.Open(session.Request{}).Step(t.Context(), session.States{IDs: []uint32{1}}); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}

	node.Set(sim.Kwaai{End: 8, Shard: sim.ShardDead})
	if _, err := server.Info(t.Context(), 0); !errors.Is(err, p2p.ErrUnsupported) {
		t.Errorf("a node whose shard has died: %v", err)
	}

	node.Set(sim.Kwaai{Start: 8, End: 16})
	_, err := server.Open(session.Request{}).Step(t.Context(), session.States{Values: make([]float32, 65), Width: 64})
	if _, misfits := node.Load(); !errors.Is(err, wire.ErrMalformed) || misfits > 0 {
		t.Errorf("an input that does not fit its shape was sent %d times: %v", misfits, err)
	}
}
