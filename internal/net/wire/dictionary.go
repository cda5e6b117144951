package wire

import (
	"errors"
	"fmt"

	"github.com/tinylib/msgp/msgp"
)

// maxSubkey is how many bytes of a subkey that is no string are looked at.
const maxSubkey = 256

// Item is one entry of a dictionary. Its slices point into the dictionary's bytes.
type Item struct {
	Subkey []byte
	// Value is msgpack.
	Value []byte
	// Expiry is in Unix seconds.
	Expiry float64
}

// ReadDictionary calls each for every item of a serialised dictionary, up to the first damaged one.
func ReadDictionary(data []byte, each func(Item)) error {
	if err := readDictionary(data, each); err != nil {
		return fmt.Errorf("%w: dictionary: %w", ErrMalformed, err)
	}
	return nil
}

func readDictionary(data []byte, each func(Item)) error {
	kind, b, _, ok := readExtension(data)
	if !ok || kind != ExtDictionary {
		return errors.New("not msgpack extension 0x50")
	}
	b, err := readTriple(b)
	if err != nil {
		return err
	}
	for range 2 { // the size limit, which KwaaiNet leaves nil, and the latest expiry
		if b, err = msgp.Skip(b); err != nil {
			return err
		}
	}
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil {
		return err
	}
	for range n {
		var item Item
		if b, err = readTriple(b); err != nil {
			return err
		}
		if item.Subkey, b, err = readSubkey(b); err != nil {
			return err
		}
		if item.Value, b, err = msgp.ReadBytesZC(b); err != nil {
			return err
		}
		if item.Expiry, b, err = readNumber(b); err != nil {
			return err
		}
		each(item)
	}
	return nil
}

func readTriple(b []byte) ([]byte, error) {
	n, b, err := msgp.ReadArrayHeaderBytes(b)
	if err == nil && n != 3 {
		err = fmt.Errorf("a list of %d items where 3 belong", n)
	}
	return b, err
}

// readSubkey prints a subkey that is no string. Anyone can store one beside honest entries,
// and nodes pass it on, so it must not cost the rest of the dictionary.
func readSubkey(b []byte) (subkey, rest []byte, err error) {
	if msgp.NextType(b) == msgp.StrType {
		return msgp.ReadStringZC(b)
	}
	if rest, err = msgp.Skip(b); err != nil {
		return nil, nil, err
	}
	return fmt.Appendf(nil, "msgpack %x", b[:min(len(b)-len(rest), maxSubkey)]), rest, nil
}

func readNumber(b []byte) (float64, []byte, error) {
	if kind := msgp.NextType(b); kind == msgp.IntType || kind == msgp.UintType {
		n, rest, err := msgp.ReadInt64Bytes(b)
		return float64(n), rest, err
	}
	return msgp.ReadFloat64Bytes(b)
}
