package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

func dictionary(maxSize any, items ...any) []byte {
	body := must(msgp.AppendIntf(nil, []any{maxSize, 2e9, items}))
	return must(msgp.AppendExtension(nil, &msgp.RawExtension{Type: wire.ExtDictionary, Data: body}))
}

func TestDictionaryKeepsHonestItemsBesideOddOnes(t *testing.T) {
	// KwaaiNet writes no size limit, and a subkey can be any msgpack value.
	data := dictionary(nil, []any{7, []byte{1}, 2e9}, []any{"peer", []byte{2}, 2000000000})
	var got []wire.Item
	if err := wire.ReadDictionary(data, func(item wire.Item) { got = append(got, item) }); err != nil {
		t.Fatal(err)
	}
	want := []wire.Item{{Subkey: []byte("msgpack 07"), Value: []byte{1}, Expiry: 2e9}, {Subkey: []byte("peer"), Value: []byte{2}, Expiry: 2e9}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLimitsAreRefusedByName(t *testing.T) {
	if _, err := wire.ReadEnvelope(bytes.NewReader(binary.AppendUvarint(nil, 8<<30))); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("a length prefix of 8 GiB gives %v", err)
	}
	nested := func(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth-1), 0xc0) }
	if _, err := wire.Unpack(nested(wire.MaxDepth)); err != nil {
		t.Errorf("nesting at the limit gives %v", err)
	}
	if _, err := wire.Unpack(nested(wire.MaxDepth + 1)); err == nil {
		t.Error("nesting past the limit was accepted")
	}
	for _, results := range []int{1, 3} {
		reply := must(proto.Marshal(&wire.FindReply{Found: make([]*wire.Found, results)}))
		if _, err := wire.ReadAnswer(reply, 2); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%d results for 2 keys give %v", results, err)
		}
	}
}

// eachRecordedValue visits the recorded replies at each layer, as seeds.
func eachRecordedValue(frame, findReply func([]byte), value func(wire.Value)) {
	for _, e := range readRecording().Exchanges {
		frame(e.Response)
		if keys := map[string]int{"find-model-index": 1, "find-blocks": 3}[e.Name]; keys > 0 {
			payload := must(wire.ReadEnvelope(bytes.NewReader(e.Response))).GetResult().GetPayload()
			findReply(payload)
			for _, v := range must(wire.ReadAnswer(payload, keys)).Values {
				value(v)
			}
		}
	}
}

func ignore[T any](T) {}

func FuzzEnvelope(f *testing.F) {
	eachRecordedValue(func(b []byte) { f.Add(b) }, ignore, ignore)
	f.Fuzz(func(t *testing.T, frame []byte) {
		read, err := wire.ReadEnvelope(bytes.NewReader(frame))
		if err != nil {
			return
		}
		var written bytes.Buffer
		if err := wire.WriteEnvelope(&written, read); err != nil {
			t.Fatal(err)
		}
		if again, err := wire.ReadEnvelope(&written); err != nil || !proto.Equal(read, again) {
			t.Errorf("%v came back as %v, %v", read, again, err)
		}
	})
}

// The generated decoder is the judge of ours.
func FuzzFindReply(f *testing.F) {
	eachRecordedValue(ignore, func(b []byte) { f.Add(b) }, ignore)
	f.Fuzz(func(t *testing.T, payload []byte) {
		var want wire.FindReply
		invalid := proto.Unmarshal(payload, &want)
		got, err := wire.ReadAnswer(payload, len(want.GetFound()))
		if err != nil || invalid != nil {
			return
		}
		for i, found := range want.GetFound() {
			if got.Values[i].Kind != found.GetKind() || !bytes.Equal(got.Values[i].Data, found.GetValue()) {
				t.Errorf("result %d is %+v, want %v", i, got.Values[i], found)
			}
		}
		if len(got.Neighbours) > wire.Neighbours*len(got.Values) {
			t.Errorf("%d neighbours for %d keys", len(got.Neighbours), len(got.Values))
		}
	})
}

func FuzzDictionary(f *testing.F) {
	eachRecordedValue(ignore, ignore, func(v wire.Value) { f.Add(v.Data) })
	f.Add(dictionary(nil, []any{[]any{1, 2}, []byte{}, 5}))
	f.Fuzz(func(t *testing.T, data []byte) {
		size := 0
		err := wire.ReadDictionary(data, func(item wire.Item) { size += 1 + len(item.Value) })
		if size > len(data) || (err != nil && !errors.Is(err, wire.ErrMalformed)) {
			t.Errorf("%d bytes gave %d bytes of items, and %v", len(data), size, err)
		}
	})
}
