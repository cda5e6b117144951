package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tinylib/msgp/msgp"
)

// hivemind's msgpack extensions.
const (
	ExtTuple      = 0x40
	ExtDictionary = 0x50
)

// MaxDepth is how deeply Unpack lets lists and maps nest.
const MaxDepth = 32

// Opaque is a msgpack extension that Unpack does not look into.
type Opaque struct {
	Type int8
	Body string
}

// Unpack decodes one value of hivemind's msgpack into nil, bool, int64, uint64 (past int64 only), float64,
// string, []byte, []any (a list or a tuple), map[string]any or Opaque. Map keys that are no strings are
// printed. Memory is proportional to len(data), which the caller bounds.
func Unpack(data []byte) (any, error) {
	value, rest, err := unpack(data, MaxDepth)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes follow the value", len(rest))
	}
	return value, err
}

func unpack(b []byte, depth int) (value any, rest []byte, err error) {
	if depth == 0 {
		return nil, nil, fmt.Errorf("it nests over %d levels deep", MaxDepth)
	}
	if kind, body, rest, ok := readExtension(b); ok {
		if kind != ExtTuple {
			return Opaque{kind, string(body)}, rest, nil
		}
		value, _, err = unpackList(body, depth)
		return value, rest, err
	}
	switch msgp.NextType(b) {
	case msgp.ArrayType:
		return unpackList(b, depth)
	case msgp.MapType:
		return unpackMap(b, depth)
	case msgp.Float32Type:
		return msgp.ReadFloat64Bytes(b)
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(b)
		if n > math.MaxInt64 {
			return n, rest, err
		}
		return int64(n), rest, err
	case msgp.NilType, msgp.BoolType, msgp.IntType, msgp.Float64Type, msgp.StrType, msgp.BinType:
		return msgp.ReadIntfBytes(b)
	default:
		return nil, nil, errors.New("it is cut short or not msgpack")
	}
}

// The lengths in headers are claims, so lists and maps grow with the items that are really there.

func unpackList(b []byte, depth int) (any, []byte, error) {
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil {
		return nil, nil, err
	}
	list := make([]any, 0, min(n, 16))
	for range n {
		var item any
		if item, b, err = unpack(b, depth-1); err != nil {
			return nil, nil, err
		}
		list = append(list, item)
	}
	return list, b, nil
}

func unpackMap(b []byte, depth int) (any, []byte, error) {
	n, b, err := msgp.ReadMapHeaderBytes(b)
	if err != nil {
		return nil, nil, err
	}
	fields := make(map[string]any, min(n, 16))
	for range n {
		var key, value any
		if key, b, err = unpack(b, depth-1); err != nil {
			return nil, nil, err
		}
		if value, b, err = unpack(b, depth-1); err != nil {
			return nil, nil, err
		}
		name, ok := key.(string)
		if !ok {
			name = fmt.Sprint(key)
		}
		fields[name] = value
	}
	return fields, b, nil
}

// readExtension splits off the extension that b starts with, without copying.
// msgp can only read an extension whose type it is told beforehand.
func readExtension(b []byte) (kind int8, body, rest []byte, ok bool) {
	var header, size uint64
	switch {
	case len(b) < 3:
		return 0, nil, nil, false
	case b[0] >= 0xd4 && b[0] <= 0xd8:
		header, size = 2, 1<<(b[0]-0xd4)
	case b[0] == 0xc7:
		header, size = 3, uint64(b[1])
	case b[0] == 0xc8:
		header, size = 4, uint64(binary.BigEndian.Uint16(b[1:]))
	case b[0] == 0xc9 && len(b) >= 5:
		header, size = 6, uint64(binary.BigEndian.Uint32(b[1:]))
	default:
		return 0, nil, nil, false
	}
	if header+size > uint64(len(b)) {
		return 0, nil, nil, false
	}
	return int8(b[header-1]), b[header : header+size], b[header+size:], true
}
