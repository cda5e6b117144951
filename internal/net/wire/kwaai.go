package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tinylib/msgp/msgp"
	"github.com/x448/float16"
)

// KwaaiNet's unary calls. The first runs a node's whole span of blocks, and the second passes a request to its Ollama.
const (
	ProtocolKwaaiBlocks = "/kwaai/inference/1.0.0"
	ProtocolKwaaiOllama = "/kwaai/ollama-proxy/1.0.0"
)

// The kinds of KwaaiTensor. Token IDs are uint32 and the others float16, all little-endian.
const (
	KwaaiTokens = "token_ids"
	KwaaiHidden = "hidden_states"
	KwaaiLogits = "logits"
)

// KwaaiTensor is the input or the output of a step.
type KwaaiTensor struct {
	Kind  string
	Shape []uint32
	Data  []byte
}

// NewKwaaiTokens returns token IDs, which only a span that starts at block 0 takes.
func NewKwaaiTokens(ids ...uint32) KwaaiTensor {
	t := KwaaiTensor{Kind: KwaaiTokens, Shape: []uint32{uint32(len(ids))}}
	for _, id := range ids {
		t.Data = binary.LittleEndian.AppendUint32(t.Data, id)
	}
	return t
}

// NewKwaaiFloats returns the hidden states or the logits of one sequence, with width values a token.
func NewKwaaiFloats(kind string, width int, values []float32) KwaaiTensor {
	t := KwaaiTensor{Kind: kind, Shape: []uint32{1, uint32(len(values) / width), uint32(width)}, Data: make([]byte, 0, 2*len(values))}
	for _, value := range values {
		t.Data = binary.LittleEndian.AppendUint16(t.Data, float16.Fromfloat32(value).Bits())
	}
	return t
}

// Check returns an error that wraps ErrMalformed, unless the tensor is one sequence whose length fits its shape.
func (t KwaaiTensor) Check() error {
	var values, width uint64
	switch {
	case t.Kind == KwaaiTokens && len(t.Shape) == 1:
		values, width = uint64(t.Shape[0]), 4
	case (t.Kind == KwaaiHidden || t.Kind == KwaaiLogits) && len(t.Shape) == 3 && t.Shape[0] == 1:
		values, width = uint64(t.Shape[1])*uint64(t.Shape[2]), 2
	}
	if size := uint64(len(t.Data)); values == 0 || values > size || values*width != size {
		return fmt.Errorf("%w: %d bytes of %.20q do not fit the shape %v", ErrMalformed, size, t.Kind, t.Shape)
	}
	return nil
}

// Floats returns the values of hidden states or logits.
func (t KwaaiTensor) Floats() []float32 {
	values := make([]float32, len(t.Data)/2)
	for i := range values {
		values[i] = float16.Frombits(binary.LittleEndian.Uint16(t.Data[2*i:])).Float32()
	}
	return values
}

// KwaaiStep is a request of ProtocolKwaaiBlocks.
type KwaaiStep struct {
	Session uint64
	// Position is how many tokens the session has sent before.
	Position uint32
	Input    KwaaiTensor
}

// Marshal encodes the step as KwaaiNet's client does. It refuses an input that fails Check, so that none is ever sent.
func (s KwaaiStep) Marshal() ([]byte, error) {
	if err := s.Input.Check(); err != nil {
		return nil, err
	}
	b := msgp.AppendMapHeader(nil, 5)
	b = msgp.AppendUint64(msgp.AppendString(b, "session_id"), s.Session)
	b = msgp.AppendUint32(msgp.AppendString(b, "seq_pos"), s.Position)
	return s.Input.appendFields(b, "payload_type"), nil
}

// ParseKwaaiStep decodes a request. Its error wraps ErrMalformed.
func ParseKwaaiStep(payload []byte) (KwaaiStep, error) {
	var s KwaaiStep
	readers := s.Input.readers("payload_type")
	readers["session_id"] = into(&s.Session, msgp.ReadUint64Bytes)
	readers["seq_pos"] = into(&s.Position, msgp.ReadUint32Bytes)
	err := readMap(payload, readers)
	return s, err
}

// KwaaiReply is the answer to a KwaaiStep.
type KwaaiReply struct {
	Session uint64
	Output  KwaaiTensor
	// Error is nil unless the step failed. It is untrusted text.
	Error *string
}

// Marshal encodes the reply as KwaaiNet's server does.
func (r KwaaiReply) Marshal() []byte {
	b := msgp.AppendMapHeader(nil, 5)
	b = msgp.AppendUint64(msgp.AppendString(b, "session_id"), r.Session)
	b = msgp.AppendString(r.Output.appendFields(b, "response_type"), "error")
	if r.Error == nil {
		return msgp.AppendNil(b)
	}
	return msgp.AppendString(b, *r.Error)
}

// ParseKwaaiReply decodes a reply. One without an Error has an Output that passes Check. Its error wraps ErrMalformed.
func ParseKwaaiReply(payload []byte) (KwaaiReply, error) {
	var r KwaaiReply
	readers := r.Output.readers("response_type")
	readers["session_id"] = into(&r.Session, msgp.ReadUint64Bytes)
	readers["error"] = into(&r.Error, readOptionalString)
	if err := readMap(payload, readers); err != nil || r.Error != nil {
		return r, err
	}
	if r.Output.Kind == KwaaiTokens {
		return r, fmt.Errorf("%w: the reply holds token IDs", ErrMalformed)
	}
	return r, r.Output.Check()
}

// KwaaiGet returns a request of ProtocolKwaaiOllama for a path of Ollama's API.
func KwaaiGet(path string) []byte {
	b := msgp.AppendMapHeader(nil, 3)
	b = msgp.AppendString(msgp.AppendString(b, "method"), "GET")
	b = msgp.AppendString(msgp.AppendString(b, "path"), path)
	return appendByteList(msgp.AppendString(b, "body"), nil)
}

// KwaaiResponse is Ollama's answer, or the node's own if it has no Ollama.
type KwaaiResponse struct {
	Status uint16
	Body   []byte
}

// Marshal encodes the response as KwaaiNet's node does.
func (r KwaaiResponse) Marshal() []byte {
	b := msgp.AppendUint16(msgp.AppendString(msgp.AppendMapHeader(nil, 2), "status"), r.Status)
	return appendByteList(msgp.AppendString(b, "body"), r.Body)
}

// ParseKwaaiResponse decodes a reply of ProtocolKwaaiOllama. Its error wraps ErrMalformed.
func ParseKwaaiResponse(payload []byte) (KwaaiResponse, error) {
	var r KwaaiResponse
	err := readMap(payload, map[string]reader{"status": into(&r.Status, msgp.ReadUint16Bytes), "body": into(&r.Body, readByteList)})
	return r, err
}

func (t KwaaiTensor) appendFields(b []byte, kindField string) []byte {
	b = msgp.AppendString(msgp.AppendString(b, kindField), t.Kind)
	b = msgp.AppendArrayHeader(msgp.AppendString(b, "shape"), uint32(len(t.Shape)))
	for _, size := range t.Shape {
		b = msgp.AppendUint32(b, size)
	}
	return appendByteList(msgp.AppendString(b, "data"), t.Data)
}

func (t *KwaaiTensor) readers(kindField string) map[string]reader {
	return map[string]reader{
		kindField: into(&t.Kind, msgp.ReadStringBytes),
		"shape":   into(&t.Shape, readShape),
		"data":    into(&t.Data, readByteList),
	}
}

// appendByteList writes one integer for each byte, as Rust's serde does.
func appendByteList(b, data []byte) []byte {
	b = msgp.AppendArrayHeader(b, uint32(len(data)))
	for _, value := range data {
		b = msgp.AppendUint8(b, value)
	}
	return b
}

// reader reads one value, and returns what follows it.
type reader func(b []byte) (rest []byte, err error)

func into[T any](field *T, read func([]byte) (T, []byte, error)) reader {
	return func(b []byte) (rest []byte, err error) {
		*field, rest, err = read(b)
		return rest, err
	}
}

// readMap reads the fields that have a reader, and skips the others. Unpack would take 16 bytes for each byte of a tensor.
func readMap(b []byte, readers map[string]reader) error {
	n, b, err := msgp.ReadMapHeaderBytes(b)
	for ; err == nil && n > 0; n-- {
		var name []byte
		if name, b, err = msgp.ReadStringZC(b); err != nil {
			break
		}
		if read, known := readers[string(name)]; known {
			b, err = read(b)
		} else {
			_, b, err = unpack(b, MaxDepth)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

func readOptionalString(b []byte) (*string, []byte, error) {
	if msgp.IsNil(b) {
		return nil, b[1:], nil
	}
	text, rest, err := msgp.ReadStringBytes(b)
	return &text, rest, err
}

func readShape(b []byte) ([]uint32, []byte, error) {
	const mostDimensions = 8
	return readList(b, mostDimensions, msgp.ReadUint32Bytes)
}

// readByteList also takes msgpack's own type for bytes.
func readByteList(b []byte) ([]byte, []byte, error) {
	if msgp.NextType(b) == msgp.BinType {
		return msgp.ReadBytesZC(b)
	}
	return readList(b, math.MaxInt32, msgp.ReadUint8Bytes)
}

func readList[T any](b []byte, limit int, read func([]byte) (T, []byte, error)) ([]T, []byte, error) {
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil {
		return nil, nil, err
	}
	if uint64(n) > uint64(min(limit, len(b))) { // each item takes a byte at least
		return nil, nil, errors.New("a list claims more items than it can have")
	}
	list := make([]T, n)
	for i := range list {
		if list[i], b, err = read(b); err != nil {
			return nil, nil, err
		}
	}
	return list, b, nil
}
