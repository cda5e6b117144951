package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

var errNoPeerID = errors.New("the subkey is not a peer ID")

// parsePeerID accepts only base58, as Petals does.
func parsePeerID(subkey string) (peer.ID, bool) {
	const longest = 128 // base58 decodes in quadratic time
	if len(subkey) > longest {
		return "", false
	}
	id, err := peer.Decode(subkey)
	return id, err == nil && id.String() == subkey
}

// spans returns one span for each peer, by the rule that Petals clients route by, sorted by peer ID.
// Each State is the announced one.
func (m *ModelReading) spans() (servers []Server, skipped []Skipped) {
	skip := func(record Record, err error) {
		skipped = append(skipped, Skipped{announce.BlockKey(m.Prefix, record.Start), record.Subkey, err.Error()})
	}
	for _, records := range m.bySubkey() {
		if _, ok := parsePeerID(records[0].Subkey); !ok {
			skip(records[0], errNoPeerID)
			continue
		}
		var (
			span  Server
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

func (m *ModelReading) startSpan(record Record, info *announce.Server) Server {
	span := Server{PeerID: record.Subkey, Model: m.Prefix, Range: record.Range, State: State(info.State.String()), Info: info}
	if span.Listed = span.State; info.NotServingYet {
		span.State = Joining
	}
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
	records := slices.SortedFunc(slices.Values(m.Records), compareRecords)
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

func compareRecords(a, b Record) int {
	return cmp.Or(cmp.Compare(a.Subkey, b.Subkey), cmp.Compare(a.Start, b.Start))
}
