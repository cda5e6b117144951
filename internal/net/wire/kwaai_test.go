package wire_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

type kwaaiExchange struct {
	Name, Protocol string
	Frame          hexBytes `json:"request_frame"`
	Request        hexBytes `json:"request_payload"`
	Reply          hexBytes `json:"reply_payload"`
}

func readKwaai(file string) map[string]kwaaiExchange {
	var all []kwaaiExchange
	if err := json.Unmarshal(must(os.ReadFile("../../../testdata/recorded/kwaai/"+file+".json")), &all); err != nil {
		panic(err)
	}
	byName := map[string]kwaaiExchange{}
	for _, e := range all {
		byName[e.Name] = e
	}
	return byName
}

func (e kwaaiExchange) checkRequest(t *testing.T, protocol string, payload []byte) {
	t.Helper()
	recorded := must(wire.ReadEnvelope(bytes.NewReader(e.Frame)))
	request := wire.NewRequest(recorded.GetCall().GetCallee(), protocol, payload)
	request.CallId = recorded.GetCallId()
	var frame bytes.Buffer
	if err := wire.WriteEnvelope(&frame, request); err != nil || !bytes.Equal(frame.Bytes(), e.Frame) {
		t.Errorf("%s: the frame is\n%.200x, want\n%.200x (%v)", e.Name, frame.Bytes(), []byte(e.Frame), err)
	}
}

func TestKwaaiRouteIsTheRecordedOne(t *testing.T) {
	recorded := readKwaai("inference")
	step := wire.KwaaiStep{Session: 4242, Input: wire.NewKwaaiTokens(1, 5, 9, 77)}
	for _, name := range []string{"route step 0", "route step 1"} {
		first, last := recorded[name+", first server"], recorded[name+", last server"]
		first.checkRequest(t, wire.ProtocolKwaaiBlocks, must(step.Marshal()))

		step.Input = wire.NewKwaaiFloats(wire.KwaaiHidden, 64, must(wire.ParseKwaaiReply(first.Reply)).Output.Floats())
		last.checkRequest(t, wire.ProtocolKwaaiBlocks, must(step.Marshal()))

		logits := must(wire.ParseKwaaiReply(last.Reply)).Output.Floats()
		step.Position += step.Input.Shape[1]
		step.Input = wire.NewKwaaiTokens(uint32(slices.Index(logits, slices.Max(logits))))
	}
}

func TestKwaaiRepliesAreReadWhole(t *testing.T) {
	for name, e := range readKwaai("inference") {
		if e.Protocol != wire.ProtocolKwaaiBlocks || name == "batch of 2" {
			continue
		}
		if reply, err := wire.ParseKwaaiReply(e.Reply); err != nil || !bytes.Equal(reply.Marshal(), e.Reply) {
			t.Errorf("%s: the reply does not encode as it came (%v)", name, err)
		}
	}
}

func TestKwaaiOllamaIsTheRecordedOne(t *testing.T) {
	e := readKwaai("whole-model")["ollama-proxy GET /api/tags (mock Ollama behind)"]
	e.checkRequest(t, wire.ProtocolKwaaiOllama, wire.KwaaiGet("/api/tags"))
	if got := must(wire.ParseKwaaiResponse(e.Reply)); got.Status != 200 || string(got.Body) != `{"models": [{"name": "tiny:latest"}]}` {
		t.Errorf("the response is %d %q", got.Status, got.Body)
	}
}

func TestKwaaiTensorThatDoesNotFitIsNeitherSentNorRead(t *testing.T) {
	for _, tensor := range []wire.KwaaiTensor{
		{Kind: wire.KwaaiHidden, Shape: []uint32{1, 1, 64}, Data: make([]byte, 126)},
		{Kind: wire.KwaaiHidden, Shape: []uint32{1, 1, 64}, Data: make([]byte, 129)},
		{Kind: wire.KwaaiHidden, Shape: []uint32{2, 1, 2}, Data: make([]byte, 4)},
		{Kind: wire.KwaaiHidden, Shape: []uint32{1, 0, 64}},
		{Kind: wire.KwaaiHidden, Shape: []uint32{64}, Data: make([]byte, 128)},
		{Kind: wire.KwaaiLogits, Shape: []uint32{1, 1 << 31, 1 << 31}},
		{Kind: wire.KwaaiTokens, Shape: []uint32{2}, Data: make([]byte, 4)},
		{Kind: "other", Shape: []uint32{1, 1, 1}, Data: make([]byte, 2)},
	} {
		if _, err := (wire.KwaaiStep{Input: tensor}).Marshal(); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("sending %v: %v", tensor, err)
		}
		if _, err := wire.ParseKwaaiReply(wire.KwaaiReply{Output: tensor}.Marshal()); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("reading %v: %v", tensor, err)
		}
	}
}

func FuzzKwaaiReply(f *testing.F) {
	for _, file := range []string{"inference", "whole-model"} {
		for _, e := range readKwaai(file) {
			f.Add([]byte(e.Reply))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if response, _ := wire.ParseKwaaiResponse(payload); len(response.Body) > len(payload) {
			t.Errorf("a body of %d bytes came from %d", len(response.Body), len(payload))
		}
		reply, err := wire.ParseKwaaiReply(payload)
		if err != nil || reply.Error != nil {
			return
		}
		if shape := reply.Output.Shape; len(reply.Output.Floats()) != int(shape[1]*shape[2]) {
			t.Errorf("%d values were read for the shape %v", len(reply.Output.Floats()), shape)
		}
	})
}
