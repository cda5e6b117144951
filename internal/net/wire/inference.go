package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/x448/float16"
	"google.golang.org/protobuf/proto"
)

// Petals' calls that compute. The first is a stream of frames, and the others are unary.
const (
	ProtocolInference = "TransformerConnectionHandler.rpc_inference"
	ProtocolForward   = "TransformerConnectionHandler.rpc_forward"
	ProtocolBackward  = "TransformerConnectionHandler.rpc_backward"
	// ProtocolForwardStream takes the place of ProtocolForward for more than MaxUnaryTensors.
	ProtocolForwardStream = ProtocolForward + "_stream"
)

// MaxUnaryTensors is how many bytes of tensors a client sends in a unary call.
const MaxUnaryTensors = 1 << 20

// The first byte of a frame. A length of 8 bytes and a protobuf follow.
const (
	messageFrame = 0
	errorFrame   = 1
	frameHeader  = 9
)

// ErrUnknownEncoding marks a tensor whose dtype or compression the monitor does not read.
var ErrUnknownEncoding = errors.New("the tensor's encoding is not one that the monitor reads")

// WriteFrame writes one message of a stream, or a *StreamError, in one write.
func WriteFrame(w io.Writer, m proto.Message) error {
	frame := []byte{messageFrame}
	if _, isError := m.(*StreamError); isError {
		frame[0] = errorFrame
	}
	frame, err := proto.MarshalOptions{}.MarshalAppend(binary.BigEndian.AppendUint64(frame, uint64(proto.Size(m))), m)
	if err != nil {
		return err
	}
	_, err = w.Write(frame)
	return err
}

// ReadFrame reads one frame of up to limit bytes into m. If the frame is an error, it returns that instead.
func ReadFrame(r io.Reader, limit int, m proto.Message) (*StreamError, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint64(header[1:])
	if header[0] > errorFrame || size > uint64(limit) {
		return nil, fmt.Errorf("%w: a frame of kind %d claims %d bytes, where %d would do", ErrMalformed, header[0], size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	var failure *StreamError
	if header[0] == errorFrame {
		failure = &StreamError{}
		m = failure
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return failure, nil
}

// NewTensor returns the hidden states of one sequence, in float32.
func NewTensor(hidden int, states []float32) *Tensor { return NewBatch(1, hidden, states) }

// NewBatch returns the hidden states of sequences of one length, in float32.
func NewBatch(sequences, hidden int, states []float32) *Tensor {
	size := []uint32{uint32(sequences), uint32(len(states) / sequences / hidden), uint32(hidden)}
	t := &Tensor{Dtype: "float32", Size: size, Buffer: make([]byte, 0, 4*len(states))}
	for _, value := range states {
		t.Buffer = binary.LittleEndian.AppendUint32(t.Buffer, math.Float32bits(value))
	}
	return t
}

// hivemind's kinds of compression.
const (
	noCompression      = 0
	float16Compression = 2
)

// Floats decodes a tensor of n values. Its error is ErrUnknownEncoding or ErrMalformed.
func (t *Tensor) Floats(n int) ([]float32, error) {
	buffer, err := unwrapLossless(t.GetBuffer(), 4*n)
	if err != nil {
		return nil, err
	}
	dtype, plain := t.GetDtype(), t.GetCompression() == noCompression
	width, decode := 2, func(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }
	switch {
	case t.GetCompression() == float16Compression, plain && dtype == "float16":
	case plain && dtype == "float32", plain && dtype == "bfloat16" && len(buffer) == 4*n: // hivemind's legacy mode widens bfloat16
		width, decode = 4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
	case plain && dtype == "bfloat16":
		decode = func(b []byte) float32 { return BFloat16(binary.LittleEndian.Uint16(b)) }
	default:
		return nil, fmt.Errorf("%w: dtype %.32q, compression %d", ErrUnknownEncoding, dtype, t.GetCompression())
	}
	if len(buffer) != width*n {
		return nil, fmt.Errorf("%w: %d bytes for %d values of %s", ErrMalformed, len(buffer), n, dtype)
	}
	values := make([]float32, n)
	for i := range values {
		values[i] = decode(buffer[i*width:])
	}
	return values, nil
}

// BFloat16 returns the value of these bits, which are the upper half of a float32.
func BFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// AppendBFloat16 appends the nearest bfloat16, little-endian.
func AppendBFloat16(b []byte, value float32) []byte {
	return binary.LittleEndian.AppendUint16(b, uint16((math.Float32bits(value)+1<<15)>>16))
}

// ExtTensorDescriptor is hivemind's msgpack extension for the schema of a tensor. It holds a map.
const ExtTensorDescriptor = 0x51

// BlockInfo is what rpc_info says of one block.
type BlockInfo struct {
	// Hidden is the model's hidden size, or 0 if the reply does not give one. It is untrusted.
	Hidden int64
	// CacheTokens is nil if the reply does not give it.
	CacheTokens *int64
}

// ParseBlockInfo reads the payload of an rpc_info reply. What it cannot read, it leaves unset.
func ParseBlockInfo(payload []byte) BlockInfo {
	var (
		info  BlockInfo
		reply InfoReply
	)
	if proto.Unmarshal(payload, &reply) != nil || len(reply.GetInfo()) > 64<<10 {
		return info
	}
	fields := unpackFields(reply.GetInfo())
	if tokens, ok := fields["cache_tokens_available"].(int64); ok {
		info.CacheTokens = &tokens
	}
	// The schema is a tuple of positional and keyword arguments. The first positional one is the hidden states.
	schema := fields["forward_schema"]
	for list, ok := schema.([]any); ok && len(list) > 0; list, ok = schema.([]any) {
		schema = list[0]
	}
	if descriptor, ok := schema.(Opaque); ok && descriptor.Type == ExtTensorDescriptor {
		if size, _ := unpackFields([]byte(descriptor.Body))["size"].([]any); len(size) > 0 {
			info.Hidden, _ = size[len(size)-1].(int64)
		}
	}
	return info
}

func unpackFields(data []byte) map[string]any {
	value, _ := Unpack(data) // nil has no fields
	fields, _ := value.(map[string]any)
	return fields
}
