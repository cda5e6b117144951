// Package announce reads the records that Petals servers write to the DHT: their announcements and the model index.
package announce

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxRecord is the size in bytes of the largest record that is read.
const maxRecord = 64 << 10

// maxItems is how many adapters, and how many unknown fields, a record can have.
// Each takes a byte or two of the record, and tens of bytes once decoded.
const maxItems = 64

// State is what a server says of itself. A greater state is a higher one.
type State int

// The announced states.
const (
	Offline State = iota
	Joining
	Online
)

// String returns "offline", "joining" or "online".
func (s State) String() string {
	switch s {
	case Online:
		return "online"
	case Joining:
		return "joining"
	default:
		return "offline"
	}
}

// Server is one announcement. A nil field was not announced. Strings are valid UTF-8 and otherwise untrusted.
type Server struct {
	State State
	// Left marks state -1, by which KwaaiNet says that a node has stopped. Its State is Offline.
	Left bool
	// Throughput and the three rates are in tokens a second through one block. They are finite and not negative.
	Throughput                           float64
	NetworkRPS, ForwardRPS, InferenceRPS *float64
	// StartBlock and EndBlock are a half-open range, which can run past the model's end.
	StartBlock, EndBlock  *int64
	PublicName, Version   *string
	TorchDtype, QuantType *string
	Adapters              []string
	UsingRelay            *bool
	CacheTokensLeft       *int64
	// NextPings maps a peer ID to the round trip in seconds, +Inf for a failed ping.
	NextPings map[string]float64
	// Extra holds the fields that Petals does not define, printed for display.
	Extra map[string]string
	// SignedAddrs is the addrs_signed field of KwaaiNet, not yet verified.
	SignedAddrs []byte
}

// Name returns the public name, or "" without one.
func (s *Server) Name() string {
	if s.PublicName == nil {
		return ""
	}
	return *s.PublicName
}

// BlockKey returns the DHT key under which servers announce one block of a model.
func BlockKey(prefix string, block int) string { return prefix + "." + strconv.Itoa(block) }

// ParseServer decodes an announcement. It refuses what Petals clients skip, and its error names the field.
func ParseServer(record []byte) (*Server, error) {
	value, err := unpack(record)
	if err != nil {
		return nil, err
	}
	tuple, ok := value.([]any)
	if !ok || len(tuple) < 2 {
		return nil, errors.New("the value is not a tuple of state and throughput")
	}
	var s Server
	switch tuple[0] {
	case int64(-1):
		s.State, s.Left = Offline, true
	case int64(0):
		s.State = Offline
	case int64(1):
		s.State = Joining
	case int64(2):
		s.State = Online
	default:
		return nil, fmt.Errorf("state: %s is unknown", quote(tuple[0]))
	}
	if s.Throughput, err = asRate(tuple[1]); err != nil {
		return nil, fmt.Errorf("throughput: %w", err)
	}
	if len(tuple) == 2 || tuple[2] == nil {
		return &s, nil
	}
	details, ok := tuple[2].(map[string]any)
	if !ok {
		return nil, errors.New("the tuple's third item is not a map")
	}
	// A peer ID takes over 32 bytes.
	if pings, _ := details["next_pings"].(map[string]any); len(pings) > maxItems+len(record)/32 {
		return nil, errors.New("next_pings: its keys are not peer IDs")
	}
	if err := s.readDetails(&fields{unread: details}); err != nil {
		return nil, err
	}
	return &s, nil
}

func (s *Server) readDetails(f *fields) error {
	s.StartBlock = field(f, "start_block", asCount)
	s.EndBlock = field(f, "end_block", asCount)
	s.PublicName = field(f, "public_name", asText)
	s.Version = field(f, "version", asText)
	s.NetworkRPS = field(f, "network_rps", asRate)
	s.ForwardRPS = field(f, "forward_rps", asRate)
	s.InferenceRPS = field(f, "inference_rps", asRate)
	s.TorchDtype = field(f, "torch_dtype", asText)
	s.QuantType = field(f, "quant_type", asText)
	s.UsingRelay = field(f, "using_relay", asBool)
	s.CacheTokensLeft = field(f, "cache_tokens_left", asCount)
	if adapters := field(f, "adapters", asTexts); adapters != nil {
		s.Adapters = *adapters
	}
	if pings := field(f, "next_pings", asPings); pings != nil {
		s.NextPings = *pings
	}
	if f.err != nil {
		return f.err
	}
	if len(s.Adapters) > maxItems || len(f.unread) > maxItems {
		return fmt.Errorf("it has over %d adapters or unknown fields", maxItems)
	}
	s.SignedAddrs = signedAddrs(f.unread["addrs_signed"])
	for name, value := range f.unread {
		if s.Extra == nil {
			s.Extra = make(map[string]string, len(f.unread))
		}
		s.Extra[validText(name)] = display(value)
	}
	return nil
}

// signedAddrs also takes a list of byte values, which is how Rust's serde writes bytes unless told otherwise.
func signedAddrs(value any) []byte {
	list, ok := value.([]any)
	if !ok {
		signed, _ := value.([]byte)
		return signed
	}
	signed := make([]byte, len(list))
	for i, item := range list {
		b, ok := item.(int64)
		if !ok || b < 0 || b > math.MaxUint8 {
			return nil
		}
		signed[i] = byte(b)
	}
	return signed
}

func unpack(record []byte) (any, error) {
	if len(record) > maxRecord {
		return nil, errors.New("the value is over the limit of 64 KiB")
	}
	value, err := wire.Unpack(record)
	if err != nil {
		return nil, fmt.Errorf("the value cannot be decoded: %w", err)
	}
	return value, nil
}
