package seen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// ErrNoPeerID is why a record under any other subkey is skipped.
var ErrNoPeerID = errors.New("the subkey is not a peer ID")

// ParsePeerID accepts only base58, as Petals does.
func ParsePeerID(subkey string) (peer.ID, bool) {
	const longest = 128 // base58 decodes in quadratic time
	if len(subkey) > longest {
		return "", false
	}
	id, err := peer.Decode(subkey)
	return id, err == nil && id.String() == subkey
}

// Span is the blocks that one peer announces of one model.
type Span struct {
	PeerID string
	// Model is the DHT prefix.
	Model string
	blocks.Range
	// Info is the announcement that started the span.
	Info *announce.Server
	// Moved means that clients still go by this announcement, although the server has since announced other blocks.
	Moved bool
	// signs are what its node showed when it was asked.
	signs dialect.Signs
}

// With returns the span of a node that showed these signs.
func (s Span) With(signs dialect.Signs) Span {
	s.signs = signs
	return s
}

// State says what the server is doing with the span.
func (s Span) State() dialect.State { return dialect.OfServer(s.Info).State(s.Info, s.signs) }

// Online reports whether the server says that it serves the span.
func (s Span) Online() bool { return s.State() == dialect.Serving }

// Loading reports whether the server is getting ready to.
func (s Span) Loading() bool { return s.State() == dialect.Loading }

// Spans returns one span for each peer, by the rule that Petals clients route by, sorted by peer ID.
func (m *ModelReading) Spans() (servers []Span, skipped []Skipped) {
	skip := func(record Record, err error) {
		skipped = append(skipped, Skipped{announce.BlockKey(m.Prefix, record.Start), record.Subkey, err.Error()})
	}
	for _, records := range m.bySubkey() {
		if _, ok := ParsePeerID(records[0].Subkey); !ok {
			skip(records[0], ErrNoPeerID)
			continue
		}
		var (
			span  Span
			first Record // the record that started span
		)
		for _, record := range records {
			info, err := record.announcement()
			switch {
			case err != nil:
				skip(record, err)
			case span.Info == nil || info.State > span.Info.State:
				replaced, before := span, first
				span, first = m.startSpan(record, info), record
				if replaced.Info != nil && dialect.OfServer(info).Traits().WholeSpans {
					span, first = m.keepWhole(span, first, before, replaced.Info)
				}
			case dialect.OfServer(span.Info).Traits().WholeSpans:
				span, first = m.keepWhole(span, first, record, info)
			case info.State == span.Info.State:
				span.End = max(span.End, record.End)
			}
		}
		switch {
		case span.Info == nil:
		case span.Len() <= 0:
			skip(first, fmt.Errorf("start_block %d and end_block %d leave none of the model's %d blocks",
				*span.Info.StartBlock, *span.Info.EndBlock, m.NumBlocks))
		default:
			servers = append(servers, span)
		}
	}
	return servers, skipped
}

func (m *ModelReading) startSpan(record Record, info *announce.Server) Span {
	span := Span{PeerID: record.Subkey, Model: m.Prefix, Range: record.Range, Info: info}
	if info.StartBlock != nil && info.EndBlock != nil {
		span.Start = int(min(*info.StartBlock, int64(m.NumBlocks)))
		span.End = int(min(*info.EndBlock, int64(m.NumBlocks)))
		if record.Len() > 1 && !dialect.OfServer(info).Traits().WholeSpans { // the entries under the run's later keys extend the span
			span.End = max(span.End, record.End)
		}
	}
	return span
}

// keepWhole weighs a further record of a server that runs one whole span, and leaves its old records behind when it moves.
// Clients go by its first one that is online. Without such a one, the newest is the truth.
func (m *ModelReading) keepWhole(span Span, first, record Record, info *announce.Server) (Span, Record) {
	other := m.startSpan(record, info)
	switch {
	case record.Expiry <= first.Expiry:
	case span.Info.State != announce.Online:
		return other, record
	case other.Range != span.Range:
		span.Moved = true
	}
	return span, first
}

// bySubkey groups the records, each group in block order.
func (m *ModelReading) bySubkey() [][]Record {
	records := slices.SortedFunc(slices.Values(m.Records), CompareRecords)
	var groups [][]Record
	for len(records) > 0 {
		n := 1
		for n < len(records) && records[n].Subkey == records[0].Subkey {
			n++
		}
		groups, records = append(groups, records[:n]), records[n:]
	}
	return groups
}

// CompareRecords orders records by subkey, then by block.
func CompareRecords(a, b Record) int {
	return cmp.Or(cmp.Compare(a.Subkey, b.Subkey), cmp.Compare(a.Start, b.Start))
}
