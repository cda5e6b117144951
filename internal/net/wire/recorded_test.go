package wire_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/libp2p/go-libp2p/core/peer"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	serverA = "QmVe8S6MwZftAY38CUcoC5tv4cCVpjNRNPT95uHQQn4Re5"
	serverB = "QmbeH9Gi7Nddh15e51VcGbJNRo8KrsUasAcwy9UKrGaGXo"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

type exchange struct {
	Name, Protocol, Peer string
	Request, Response    hexBytes
}

type recording struct {
	KeyIDs    map[string]hexBytes `json:"key_ids"`
	Exchanges []exchange
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readRecording() (r recording) {
	if err := json.Unmarshal(must(os.ReadFile("../../../testdata/recorded/wire.json")), &r); err != nil {
		panic(err)
	}
	return r
}

func TestKeyIDsAreHiveminds(t *testing.T) {
	for key, want := range readRecording().KeyIDs {
		if got := wire.KeyID(key); !bytes.Equal(got[:], want) {
			t.Errorf("KeyID(%q) = %x, want %x", key, got, want)
		}
	}
}

func TestRequestsMatchTheRecordedBytes(t *testing.T) {
	find := func(keys ...string) []byte {
		var ids []wire.ID
		for _, key := range keys {
			ids = append(ids, wire.KeyID(key))
		}
		return wire.FindPayload(ids)
	}
	payloads := map[string][]byte{
		"ping":                  wire.PingPayload(),
		"find-model-index":      find("_petals.models"),
		"find-blocks":           find("tiny-llama.0", "tiny-llama.7", "tiny-llama.99"),
		"info":                  wire.InfoPayload(""),
		"info-block":            wire.InfoPayload("tiny-llama.3"),
		"info-block-not-served": wire.InfoPayload("tiny-llama.11"),
		"check-third-peer":      wire.CheckPayload([]byte(must(peer.Decode(serverA)))),
		"check-unknown-peer":    wire.CheckPayload(must(hex.DecodeString("12201ca4c31e78ec2fe7292f5a4b08229783476d37050ce1459f7223d604c92ea50e"))),
	}
	for _, e := range readRecording().Exchanges {
		request := wire.NewRequest([]byte(must(peer.Decode(e.Peer))), e.Protocol, payloads[e.Name])
		request.CallId = must(wire.ReadEnvelope(bytes.NewReader(e.Request))).GetCallId()
		var frame bytes.Buffer
		if err := wire.WriteEnvelope(&frame, request); err != nil || !bytes.Equal(frame.Bytes(), e.Request) {
			t.Errorf("%s: wrote %x, %v; want %x", e.Name, frame.Bytes(), err, e.Request)
		}
	}
}

func TestRepliesDecodeToTheStatedValues(t *testing.T) {
	pong := func(r *wire.Result) *wire.PingReply {
		reply := &wire.PingReply{}
		return must(reply, proto.Unmarshal(r.GetPayload(), reply))
	}
	info := func(r *wire.Result) map[string]any {
		reply := &wire.InfoReply{}
		return must(wire.Unpack(must(reply, proto.Unmarshal(r.GetPayload(), reply)).GetInfo())).(map[string]any)
	}
	items := func(v wire.Value) map[string][]byte {
		found := map[string][]byte{}
		return must(found, wire.ReadDictionary(v.Data, func(item wire.Item) { found[string(item.Subkey)] = item.Value }))
	}
	spans := func(v wire.Value) map[string][]any {
		found := map[string][]any{}
		for id, record := range items(v) {
			s := must(announce.ParseServer(record))
			found[id] = []any{s.Name(), s.State.String(), *s.StartBlock, *s.EndBlock, s.Throughput}
		}
		return found
	}
	a, b := []any{"server-a", "online", int64(0), int64(8), 1200.0}, []any{"server-b", "online", int64(6), int64(12), 1200.0}
	checks := map[string]func(*wire.Result) (got, want any){
		"ping": func(r *wire.Result) (any, any) {
			return []any{hex.EncodeToString(pong(r).GetNode().GetId()), int64(pong(r).GetClock())},
				[]any{"f3f932cd7718875e40c043d8d8270af762d69d42", int64(1798175881)}
		},
		"find-model-index": func(r *wire.Result) (any, any) {
			answer := must(wire.ReadAnswer(r.GetPayload(), 1))
			index := items(answer.Values[0])
			return []any{len(index), must(announce.ParseModel(index["tiny-llama"])), len(answer.Neighbours), hex.EncodeToString(answer.Node[:4])},
				[]any{1, announce.Model{NumBlocks: 12}, 2, "f3f932cd"}
		},
		"find-blocks": func(r *wire.Result) (any, any) {
			values := must(wire.ReadAnswer(r.GetPayload(), 3)).Values
			return []any{spans(values[0]), spans(values[1]), values[2].Kind},
				[]any{map[string][]any{serverA: a}, map[string][]any{serverA: a, serverB: b}, wire.Found_NONE}
		},
		"info": func(r *wire.Result) (any, any) {
			return info(r), map[string]any{"version": "2.3.0.dev2", "dht_client_mode": false, "cache_tokens_available": int64(32768)}
		},
		"info-block": func(r *wire.Result) (any, any) {
			schema := info(r)["outputs_schema"].([]any)
			descriptor := schema[0].(wire.Opaque)
			return []int{len(schema), int(descriptor.Type), len(descriptor.Body)}, []int{1, 0x51, 124}
		},
		"info-block-not-served": func(r *wire.Result) (any, any) { return string(r.GetError()), "KeyError('tiny-llama.11')" },
		"check-third-peer":      func(r *wire.Result) (any, any) { return pong(r).GetAvailable(), true },
		"check-unknown-peer": func(r *wire.Result) (any, any) {
			return []bool{pong(r).GetAvailable(), r.Payload != nil}, []bool{false, true}
		},
	}
	for _, e := range readRecording().Exchanges {
		got, want := checks[e.Name](must(wire.ReadEnvelope(bytes.NewReader(e.Response))).GetResult())
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", e.Name, diff)
		}
	}
}
