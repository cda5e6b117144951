package simswarm

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

type kwaaiExchange struct {
	Name, Protocol string
	Request        string `json:"request_frame"`
	Reply          string `json:"reply_frame"`
}

func recordedKwaai(t *testing.T, file, name string) kwaaiExchange {
	t.Helper()
	var all []kwaaiExchange
	if err := json.Unmarshal(Must(os.ReadFile("../../testdata/recorded/kwaai/"+file+".json")), &all); err != nil {
		t.Fatal(err)
	}
	for _, e := range all {
		if e.Name == name {
			return e
		}
	}
	t.Fatalf("%s has no exchange %q", file, name)
	return kwaaiExchange{}
}

func TestKwaaiNodeAnswersWithTheRecordedFrames(t *testing.T) {
	s := Must(StartKwaai(false))
	defer s.Close()
	node := Must(s.AddKwaai("a", Kwaai{}))
	caller := s.Bootstrap().process().host
	if err := caller.Connect(t.Context(), peer.AddrInfo{ID: node.ID(), Addrs: node.Addrs()}); err != nil {
		t.Fatal(err)
	}
	first, last := Kwaai{End: 8}, Kwaai{Start: 8, End: 16}
	for _, c := range []struct {
		file, name string
		node       Kwaai
	}{
		{"inference", "route step 0, first server", first},
		{"inference", "route step 0, last server", last},
		{"inference", "route step 1, first server", first},
		{"inference", "route step 1, last server", last},
		{"inference", "data as msgpack bin", first},
		{"inference", "unknown extra field", first},
		{"inference", "token ids to a later shard", last},
		{"inference", "wrong hidden size", first},
		{"inference", "token id beyond vocabulary", first},
		{"inference", "empty payload", first},
		{"inference", "a shard that fails every request until it is restarted", Kwaai{End: 8, Shard: ShardPanicked}},
		{"not-loaded", "shard whose weights failed to load", Kwaai{End: 8, Shard: ShardLoading}},
		{"whole-model", "ollama-proxy GET /api/tags (mock Ollama behind)", Kwaai{Shard: ShardNone, Models: []string{"tiny:latest"}}},
		{"whole-model", "ollama-proxy, no Ollama", Kwaai{Shard: ShardNone}},
	} {
		e := recordedKwaai(t, c.file, c.name)
		want := Must(hex.DecodeString(e.Reply))
		// The weights are not the real node's, so the values are taken from the recording, and all else is the simulator's.
		c.node.Tamper = func(reply *wire.KwaaiReply) {
			payload := Must(wire.ReadEnvelope(bytes.NewReader(want))).GetResult().GetPayload()
			copy(reply.Output.Data, Must(wire.ParseKwaaiReply(payload)).Output.Data)
		}
		node.Set(c.node)
		stream := Must(caller.NewStream(t.Context(), node.ID(), protocol.ID(e.Protocol)))
		Must(stream.Write(Must(hex.DecodeString(e.Request))))
		var got bytes.Buffer
		Must(got.ReadFrom(stream))
		_ = stream.Close()
		if !bytes.Equal(got.Bytes(), want) {
			t.Errorf("%s: the frame is\n%.200x, want\n%.200x", c.name, got.Bytes(), want)
		}
	}
}

func TestKwaaiRecordsAreTheRecordedOnes(t *testing.T) {
	a := Must(peer.Decode("12D3KooWHEHjwfqnyGKLypgmFTxxH57jTe4nVsNNqYYQzSvkyEtU"))
	ready, idle := Kwaai{End: 8}, Kwaai{End: 8, Shard: ShardNone}
	for _, c := range []struct {
		file, name string
		record     []byte
	}{
		{"dht", "rpc_find tiny.0", ready.record("a", a, ready.state())},
		{"dht", "rpc_find _kwaai.inference.nodes", ready.record("a", a, ready.state())},
		{"not-loaded", "rpc_find tiny.0, state 0", idle.record("a", a, idle.state())},
		{"whole-model", "rpc_find tiny.4: departed (-1) and idle (0)", ready.record("a", a, kwaaiLeft)},
	} {
		if frame := Must(hex.DecodeString(recordedKwaai(t, c.file, c.name).Reply)); !bytes.Contains(frame, c.record) {
			t.Errorf("%s does not hold the record %q", c.name, c.record)
		}
	}
}
