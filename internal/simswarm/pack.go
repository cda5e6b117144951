package simswarm

import (
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Tuple is packed as a Python tuple.
type Tuple []any

// fields is a map that keeps its order, as Python's does.
type fields []field

type field struct {
	name  string
	value any
}

// packed is msgpack already.
type packed string

// Pack encodes a value byte for byte as hivemind does. It panics on a type that msgpack lacks.
func Pack(value any) []byte { return appendValue(nil, value) }

func appendValue(b []byte, value any) []byte {
	switch v := value.(type) {
	case packed:
		return append(b, v...)
	case Tuple:
		return appendExtension(b, wire.ExtTuple, Pack([]any(v)))
	case []any:
		b = msgp.AppendArrayHeader(b, uint32(len(v)))
		for _, element := range v {
			b = appendValue(b, element)
		}
		return b
	case fields:
		b = msgp.AppendMapHeader(b, uint32(len(v)))
		for _, f := range v {
			b = appendValue(msgp.AppendString(b, f.name), f.value)
		}
		return b
	case map[string]any:
		return appendValue(b, sortedFields(v))
	case int:
		if v >= 0 {
			return msgp.AppendUint(b, uint(v))
		}
	}
	return Must(msgp.AppendIntf(b, value))
}

func sortedFields[V any](m map[string]V) fields {
	sorted := make(fields, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		sorted = append(sorted, field{name, m[name]})
	}
	return sorted
}

func appendExtension(b []byte, kind int8, body []byte) []byte {
	return Must(msgp.AppendExtension(b, &msgp.RawExtension{Type: kind, Data: body}))
}
