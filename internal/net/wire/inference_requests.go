package wire

import (
	"strconv"

	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"
)

// Metadata is what a Petals client says with its tensors.
type Metadata struct {
	// Session is a UUID, and empty in training.
	Session string
	// MaxLength is how many tokens of cache a session asks for. Only its first step has it, and the Adapter.
	MaxLength int
	Adapter   string
}

// NewSessionStep returns a step of inference: the hidden states, no prompts and no hypothesis IDs.
func NewSessionStep(blockUIDs string, m Metadata, states *Tensor) *StepRequest {
	return m.request(blockUIDs, states, emptyTensor("float32"), emptyTensor("int64"))
}

// NewForward returns a request of rpc_forward, without prompts.
func NewForward(blockUIDs, adapter string, states *Tensor) *StepRequest {
	return Metadata{Adapter: adapter}.request(blockUIDs, states, emptyTensor("float32"))
}

// NewBackward returns a request of rpc_backward, for the gradient of the inputs from that of the outputs.
func NewBackward(blockUIDs, adapter string, inputs, gradient *Tensor) *StepRequest {
	return Metadata{Adapter: adapter}.request(blockUIDs, inputs, gradient, emptyTensor("float32"))
}

func emptyTensor(dtype string) *Tensor { return &Tensor{Dtype: dtype, Size: []uint32{0}} }

// request gives the metadata the keys that a client sends, in its order.
func (m Metadata) request(blockUIDs string, tensors ...*Tensor) *StepRequest {
	var (
		keys uint32
		body []byte
	)
	add := func(key string, value []byte) {
		keys++
		body = append(msgp.AppendString(body, key), value...)
	}
	if m.Session != "" {
		add("session_id", msgp.AppendString(nil, m.Session))
		add("step_id", msgp.AppendString(nil, uuid.NewString()))
	}
	if m.MaxLength > 0 {
		add("max_length", msgp.AppendUint(nil, uint(m.MaxLength)))
	}
	if m.MaxLength > 0 || m.Session == "" {
		adapter := msgp.AppendNil(nil)
		if m.Adapter != "" {
			adapter = msgp.AppendString(nil, m.Adapter)
		}
		add("points", msgp.AppendFloat64(nil, 0))
		add("active_adapter", adapter)
	}
	add("args_structure", argumentStructure(len(tensors)))
	return &StepRequest{BlockUids: blockUIDs, Tensors: tensors, Metadata: append(msgp.AppendMapHeader(nil, keys), body...)}
}

// argumentStructure says that so many tensors are the positional arguments, and that there are no others.
func argumentStructure(tensors int) []byte {
	names := make([][]byte, tensors)
	for i := range names {
		names[i] = msgp.AppendBytes(nil, []byte("__T"+strconv.Itoa(i)))
	}
	return packTuple(packTuple(names...), msgp.AppendMapHeader(nil, 0))
}

func packTuple(items ...[]byte) []byte {
	list := msgp.AppendArrayHeader(nil, uint32(len(items)))
	for _, item := range items {
		list = append(list, item...)
	}
	tuple, _ := msgp.AppendExtension(nil, &msgp.RawExtension{Type: ExtTuple, Data: list}) // a raw extension cannot fail
	return tuple
}

// ParseMetadata reads a request's metadata. What it cannot read, it leaves unset.
func ParseMetadata(data []byte) Metadata {
	var m Metadata
	fields := unpackFields(data)
	m.Session, _ = fields["session_id"].(string)
	m.Adapter, _ = fields["active_adapter"].(string)
	length, _ := fields["max_length"].(int64)
	m.MaxLength = int(length)
	return m
}
