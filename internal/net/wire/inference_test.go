package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

func TestTensorsInEachEncoding(t *testing.T) {
	want := []float32{1, -2.5}
	for _, c := range []struct {
		dtype       string
		compression int32
		bytes       string
		err         error
	}{
		{"float32", 0, "0000803f000020c0", nil},
		{"float16", 0, "003c00c1", nil},
		{"bfloat16", 0, "803f20c0", nil},
		{"bfloat16", 0, "0000803f000020c0", nil}, // hivemind's legacy mode
		{"float32", 2, "003c00c1", nil},          // compressed to float16
		{"float32", 0, "0000803f", wire.ErrMalformed},
		{"float32", 4, "0000803f000020c0", wire.ErrUnknownEncoding},
		{"int64", 0, "0000803f000020c0", wire.ErrUnknownEncoding},
	} {
		got, err := (&wire.Tensor{Dtype: c.dtype, Compression: c.compression, Buffer: must(hex.DecodeString(c.bytes))}).Floats(2)
		if !errors.Is(err, c.err) || (err == nil && !slices.Equal(got, want)) {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}

func TestAFrameOverItsLimitIsRefusedUnread(t *testing.T) {
	claim := bytes.NewReader(must(hex.DecodeString("007fffffffffffffff")))
	if _, err := wire.ReadFrame(claim, 1<<20, &wire.StepReply{}); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("the error is %v", err)
	}
}

func FuzzInferenceReplies(f *testing.F) {
	var frame bytes.Buffer
	if err := wire.WriteFrame(&frame, &wire.StepReply{Tensors: []*wire.Tensor{wire.NewTensor(2, []float32{1, 2})}}); err != nil {
		f.Fatal(err)
	}
	f.Add(frame.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		wire.ParseBlockInfo(data)
		var reply wire.StepReply
		if refusal, err := wire.ReadFrame(bytes.NewReader(data), 1<<16, &reply); refusal != nil || err != nil {
			return
		}
		for _, tensor := range reply.GetTensors() {
			if values, err := tensor.Floats(2); err == nil && len(values) != 2 {
				t.Errorf("%d values, where 2 were asked for", len(values))
			}
		}
	})
}
