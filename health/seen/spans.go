package seen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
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
}

// Online reports whether the server says that it serves the span.
func (s Span) Online() bool { return s.Info.State == announce.Online }

// Loading reports whether the server says that it does not serve the span yet.
func (s Span) Loading() bool { return s.Info.State == announce.Joining || s.Info.NotServingYet }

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
			info, err := announce.ParseServer(record.Value)
			switch {
			case err != nil:
				skip(record, err)
			case span.Info == nil || info.State > span.Info.State:
				span, first = m.startSpan(record, info), record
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
		if record.Len() > 1 { // the entries under the run's later keys extend the span
			span.End = max(span.End, record.End)
		}
	}
	return span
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
