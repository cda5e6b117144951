package wire_test

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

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

func TestMetadataIsAClients(t *testing.T) {
	states := wire.NewTensor(2, []float32{1, 2})
	sent := wire.Metadata{Session: "id", MaxLength: 300, Adapter: "chat"}
	if got := wire.ParseMetadata(wire.NewSessionStep("m.0", sent, states).GetMetadata()); got != sent {
		t.Errorf("%+v came back as %+v", sent, got)
	}
	want := map[string]any{
		"points": 0.0, "active_adapter": nil, "args_structure": []any{[]any{[]byte("__T0"), []byte("__T1")}, map[string]any{}},
	}
	if got := must(wire.Unpack(wire.NewForward("m.0", "", states).GetMetadata())); !reflect.DeepEqual(got, want) {
		t.Errorf("a forward pass has %v", got)
	}
}

// wrapped returns BloomBee's forms of the float32 values 1 and -2.5, by method.
func wrapped() map[byte][]byte {
	plain, encoder := must(hex.DecodeString("0000803f000020c0")), must(zstd.NewWriter(nil))
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	must(writer.Write(plain))
	must(0, writer.Close())
	high, low := encoder.EncodeAll([]byte{0x3f, 0xc0}, nil), encoder.EncodeAll([]byte{0, 0, 0x80, 0, 0, 0x20}, nil)
	forms := map[byte][]byte{
		1: encoder.EncodeAll(plain, nil), 2: deflated.Bytes(), 3: slices.Concat([]byte{4, 0, 0, 0, byte(len(high))}, high, low), 4: plain,
	}
	for method, payload := range forms {
		forms[method] = append([]byte{'B', 'B', 'L', 'C', 1, method, 0, 0, 0, 0, 0, 0, 0, 8}, payload...)
	}
	return forms
}

func TestBloomBeesLosslessWrapper(t *testing.T) {
	for method, buffer := range wrapped() {
		tensor := &wire.Tensor{Dtype: "float32", Buffer: buffer}
		got, err := tensor.Floats(2)
		if read := slices.Equal(got, []float32{1, -2.5}); read != (method < 4) || (!read && !errors.Is(err, wire.ErrUnknownEncoding)) {
			t.Errorf("method %d gives %v, %v", method, got, err)
		}
		if _, err := tensor.Floats(1); err == nil {
			t.Errorf("method %d was unpacked past the size of the reply", method)
		}
	}
}

func FuzzLosslessWrapper(f *testing.F) {
	for _, buffer := range wrapped() {
		f.Add(buffer)
	}
	f.Fuzz(func(t *testing.T, buffer []byte) {
		wire.ParseMetadata(buffer)
		if values, err := (&wire.Tensor{Dtype: "float32", Buffer: buffer}).Floats(2); err == nil && len(values) != 2 {
			t.Errorf("%d values, where 2 were asked for", len(values))
		}
	})
}
