// Package wire holds the byte formats that hivemind nodes exchange. README.md describes them.
package wire

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // hivemind derives key IDs with SHA-1
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/proto"
)

// The protocol IDs of the unary calls. They have no leading slash.
const (
	ProtocolPing  = "DHTProtocol.rpc_ping"
	ProtocolFind  = "DHTProtocol.rpc_find"
	ProtocolStore = "DHTProtocol.rpc_store"
	ProtocolInfo  = "TransformerConnectionHandler.rpc_info"
	ProtocolCheck = "ReachabilityProtocol.rpc_check"
)

// MaxEnvelope is the size in bytes of the largest envelope that a hivemind node passes on.
const MaxEnvelope = 4 << 20

var (
	// ErrTooLarge marks a length prefix over MaxEnvelope.
	ErrTooLarge = errors.New("the message is over the limit of 4 MiB")
	// ErrMalformed marks bytes that arrived whole and do not follow the protocol.
	ErrMalformed = errors.New("malformed message")
)

// ID places a key or a node in the DHT. The distance between two is their XOR.
type ID [sha1.Size]byte

// KeyID returns the ID under which hivemind stores a string key.
func KeyID(key string) ID {
	return sha1.Sum(msgp.AppendString(nil, key)) //nolint:gosec // see the import
}

// WriteEnvelope writes e with its length prefix, in one write.
func WriteEnvelope(w io.Writer, e *Envelope) error {
	size := proto.Size(e)
	frame := binary.AppendUvarint(make([]byte, 0, size+binary.MaxVarintLen32), uint64(size))
	frame, err := proto.MarshalOptions{}.MarshalAppend(frame, e)
	if err != nil {
		return err
	}
	_, err = w.Write(frame)
	return err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// ReadEnvelope reads the one envelope that a stream carries.
func ReadEnvelope(r io.Reader) (*Envelope, error) {
	buffered := bufio.NewReaderSize(r, 16)
	size, err := binary.ReadUvarint(buffered)
	if err != nil {
		return nil, err
	}
	if size > MaxEnvelope {
		return nil, fmt.Errorf("%w: it claims %d bytes", ErrTooLarge, size)
	}
	// Past a usual reply's size, memory follows the bytes that arrive and not the sender's claim.
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body) // the decoder copies what it keeps
	body.Reset()
	body.Grow(min(int(size), 256<<10) + bytes.MinRead)
	if _, err := io.CopyN(body, buffered, int64(size)); err != nil {
		return nil, err
	}
	var e Envelope
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body.Bytes(), &e); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return &e, nil
}

// MaxClockSkew is the difference between two clocks, in seconds, over which hivemind refuses to join.
const MaxClockSkew = 3

// MaxLifetime is the furthest that a plausible expiry lies ahead. Petals' records last minutes.
const MaxLifetime = 30 * 24 * time.Hour
