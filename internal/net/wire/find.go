package wire

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Neighbours is how many nodes a reply names for each key.
const Neighbours = 20

// maxPeerID is the size in bytes of the longest binary peer ID.
const maxPeerID = 64

// A field's tag is its number, shifted left by 3, and one of these types.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

// Answer is a FindReply whose slices point into the reply's bytes.
type Answer struct {
	// Node is the DHT ID of the node that answered, or nil if it gave none.
	Node *ID
	// Values is aligned with the keys that were asked for.
	Values []Value
	// Neighbours maps DHT IDs to binary peer IDs, over all keys.
	Neighbours map[ID][]byte
	// Misaligned is whether some key's lists of neighbours did not match each other, and were left out.
	Misaligned bool
}

// Value is what a node holds under one key.
type Value struct {
	Kind Found_Kind
	Data []byte
	// Expiry is in Unix seconds.
	Expiry float64
}

// ReadAnswer decodes the reply to an rpc_find of so many keys. The generated decoder would
// turn a reply of empty messages into a hundred times its size, and copy every neighbour once a key.
func ReadAnswer(reply []byte, keys int) (*Answer, error) {
	a := &Answer{Values: make([]Value, 0, keys), Neighbours: make(map[ID][]byte, 2*Neighbours)}
	err := eachField(reply, func(tag, _ uint64, data []byte) error {
		switch tag {
		case 2<<3 | delimited:
			if len(a.Values) == keys {
				return fmt.Errorf("more results than the %d keys asked for", keys)
			}
			return a.readFound(data)
		case 3<<3 | delimited:
			return eachField(data, func(tag, _ uint64, id []byte) error {
				if tag == 1<<3|delimited && len(id) == len(ID{}) {
					a.Node = new(ID(id))
				}
				return nil
			})
		}
		return nil
	})
	if err == nil && len(a.Values) != keys {
		err = fmt.Errorf("%d results for %d keys", len(a.Values), keys)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return a, nil
}

func (a *Answer) readFound(message []byte) error {
	var (
		value        Value
		ids, peers   [Neighbours][]byte
		nIDs, nPeers int
	)
	err := eachField(message, func(tag, scalar uint64, data []byte) error {
		switch tag {
		case 1<<3 | varint:
			value.Kind = Found_Kind(scalar)
		case 2<<3 | delimited:
			value.Data = data
		case 3<<3 | fixed64:
			value.Expiry = math.Float64frombits(scalar)
		case 4<<3 | delimited:
			if nIDs++; nIDs <= Neighbours {
				ids[nIDs-1] = data
			}
		case 5<<3 | delimited:
			if nPeers++; nPeers <= Neighbours {
				peers[nPeers-1] = data
			}
		}
		return nil
	})
	a.Values = append(a.Values, value)
	if nIDs != nPeers {
		a.Misaligned = true
		return err
	}
	for i := range min(nIDs, Neighbours) {
		if len(ids[i]) != len(ID{}) || len(peers[i]) > maxPeerID {
			a.Misaligned = true
			continue
		}
		a.Neighbours[ID(ids[i])] = peers[i]
	}
	return err
}

// eachField calls each with the value of every field of a protobuf message.
func eachField(b []byte, each func(tag, scalar uint64, data []byte) error) error {
	for len(b) > 0 {
		number, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return protowire.ParseError(n)
		}
		b = b[n:]
		var (
			scalar uint64
			data   []byte
		)
		switch kind {
		case protowire.VarintType:
			scalar, n = protowire.ConsumeVarint(b)
		case protowire.BytesType:
			data, n = protowire.ConsumeBytes(b)
		case protowire.Fixed64Type:
			scalar, n = protowire.ConsumeFixed64(b)
		case protowire.Fixed32Type:
			_, n = protowire.ConsumeFixed32(b)
		default:
			return errors.New("a field is a protobuf group")
		}
		if n < 0 {
			return protowire.ParseError(n)
		}
		b = b[n:]
		if err := each(protowire.EncodeTag(number, kind), scalar, data); err != nil {
			return err
		}
	}
	return nil
}
