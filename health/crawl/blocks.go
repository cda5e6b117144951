package crawl

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// carryFor is how long an unexpired entry counts once the nodes that answer no longer hold it.
	// Petals' own records expire sooner, and a client cannot use a record that the DHT has lost.
	carryFor = 10 * time.Minute
	// maxRecordBytes bounds each share of a recordBudget.
	maxRecordBytes = 32 << 20
	// sameWrite is by how many seconds the expiries of one announcement can differ from block to block.
	sameWrite = 5
)

// swarmTime is the time by the swarm's clocks, in Unix seconds.
func (cr *crawl) swarmTime() float64 {
	return float64(cr.reading.Time.UnixMicro())/1e6 + cr.search.ClockOffset()
}

func keysOf(m seen.ModelSpec) []string {
	keys := make([]string, m.NumBlocks)
	for block := range keys {
		keys[block] = announce.BlockKey(m.Prefix, block)
	}
	return keys
}

// readBlocks fills in the models' records, and cr.servers.
func (cr *crawl) readBlocks(models []*seen.ModelReading) {
	numBlocks := 0
	for _, m := range models {
		numBlocks += m.NumBlocks
	}
	cr.config.Progress(fmt.Sprintf("reading %d blocks of %d models", numBlocks, len(models)))
	skipped := len(cr.reading.Skipped)
	if doubtful := cr.gather(models); len(doubtful) > 0 && cr.search.Widen(doubtful) {
		cr.reading.Skipped = cr.reading.Skipped[:skipped]
		cr.gather(models)
	}
}

// gather looks the models up, and turns the results into records. It returns the keys that lack an entry which should be there:
// one that the last crawl saw, or that its server's other entries vouch for.
func (cr *crawl) gather(models []*seen.ModelReading) (doubtful []string) {
	results := cr.lookUp(models)
	cr.servers = map[string][]seen.Span{}
	budget := recordBudget{crawl: cr, shares: map[string]*share{}}
	for _, m := range models {
		cr.gatherModel(m, results[m.Prefix], &budget)
		spans, _ := m.Spans()
		fresh := map[string][]blocks.Range{}
		for _, record := range m.Records {
			if record.Seen.IsZero() {
				fresh[record.Subkey], m.LastSeen = append(fresh[record.Subkey], record.Range), cr.reading.Time
			}
		}
		lacking := make([]bool, m.NumBlocks)
		for _, s := range spans {
			cr.servers[s.PeerID] = append(cr.servers[s.PeerID], s)
			next := s.Start
			for _, held := range append(fresh[s.PeerID], blocks.Range{Start: s.End, End: s.End}) {
				for ; next < min(held.Start, s.End); next++ {
					lacking[next] = true
				}
				next = max(next, held.End)
			}
		}
		for block, lacks := range lacking {
			if lacks {
				doubtful = append(doubtful, announce.BlockKey(m.Prefix, block))
			}
		}
	}
	if budget.exceeded {
		cr.limit(seen.Limit{Kind: seen.LimitOfRecords})
	}
	return doubtful
}

// gatherModel merges what was found under a model's keys with the last crawl's unexpired records.
func (cr *crawl) gatherModel(m *seen.ModelReading, results []dht.Result, budget *recordBudget) {
	earlier := cr.earlierRecords(m)
	var (
		records    []seen.Record
		lastRun    = map[string]int{} // by subkey, an index into records
		unanswered = make([]bool, m.NumBlocks)
		bad        = map[string]bool{}
	)
	for block, result := range results {
		unanswered[block] = !result.Answered
		here := make(map[string]seen.Record, len(result.Entries))
		for _, entry := range result.Entries {
			if err := cmp.Or(checkEntry(entry), budget.checkSubkey(entry.Subkey)); err == nil {
				here[entry.Subkey] = seen.Record{Subkey: entry.Subkey, Value: entry.Value, Expiry: entry.Expiry}
			} else if !bad[entry.Subkey] {
				bad[entry.Subkey] = true
				cr.skip(announce.BlockKey(m.Prefix, block), entry.Subkey, err.Error())
			}
		}
		for _, old := range earlier[block] {
			found, ok := here[old.Subkey]
			if (!ok || dht.Supersedes(old.Expiry, found.Expiry, cr.reading.Time)) && (!result.Answered || cr.reading.Time.Sub(old.Seen) < carryFor) {
				here[old.Subkey] = *old
			}
		}
		for _, subkey := range slices.Sorted(maps.Keys(here)) {
			record := here[subkey]
			if i, ok := lastRun[subkey]; ok && continuesWith(&records[i], record, block) {
				records[i].End, records[i].Expiry = block+1, min(records[i].Expiry, record.Expiry)
			} else if budget.admits(record) {
				record.Range = blocks.Range{Start: block, End: block + 1}
				lastRun[subkey], records = len(records), append(records, record)
			} else {
				unanswered[block] = true
			}
		}
	}
	slices.SortFunc(records, seen.CompareRecords)
	m.Records, m.Unanswered = records, blocks.Where(m.NumBlocks, func(block int) bool { return unanswered[block] })
}

func continuesWith(r *seen.Record, next seen.Record, block int) bool {
	return r.End == block && math.Abs(r.Expiry-next.Expiry) <= sameWrite && r.Seen.Equal(next.Seen) && bytes.Equal(r.Value, next.Value)
}

// earlierRecords returns the last good crawl's records that are still evidence, by block.
// Entries are never deleted, only replaced or expired.
func (cr *crawl) earlierRecords(m *seen.ModelReading) [][]*seen.Record {
	byBlock := make([][]*seen.Record, m.NumBlocks)
	i := slices.IndexFunc(cr.previous.Models, func(old seen.ModelReading) bool { return old.Prefix == m.Prefix })
	if i < 0 {
		return byBlock
	}
	for _, record := range cr.previous.Models[i].Records {
		if left := record.Expiry - cr.swarmTime(); left <= 0 || left > wire.MaxLifetime.Seconds() {
			continue
		}
		record.Seen = cmp.Or(record.Seen, cr.previous.Time)
		for block := record.Start; block < min(record.End, m.NumBlocks); block++ {
			byBlock[block] = append(byBlock[block], &record)
		}
	}
	return byBlock
}

// recordBudget holds the records of one crawl to the limits. Peers that are known to be real have a share of their own,
// so that invented ones cannot crowd them out.
type recordBudget struct {
	crawl            *crawl
	proven, unproven share
	// shares has the share of each valid subkey that has been seen.
	shares   map[string]*share
	exceeded bool
}

type share struct {
	admitted map[string]bool
	bytes    int
}

func (b *recordBudget) checkSubkey(subkey string) error {
	if b.shares[subkey] != nil {
		return nil
	}
	id, ok := seen.ParsePeerID(subkey)
	if !ok {
		return seen.ErrNoPeerID
	}
	if b.shares[subkey] = &b.unproven; b.crawl.isReal(subkey, id) {
		b.shares[subkey] = &b.proven
	}
	return nil
}

func (b *recordBudget) admits(r seen.Record) bool {
	const overhead = 128
	if b.checkSubkey(r.Subkey) != nil {
		return false
	}
	s, size := b.shares[r.Subkey], len(r.Value)+overhead
	if (!s.admitted[r.Subkey] && len(s.admitted) == seen.MaxPeers) || s.bytes+size > maxRecordBytes {
		b.exceeded = true
		return false
	}
	if s.admitted == nil {
		s.admitted = map[string]bool{}
	}
	s.admitted[r.Subkey], s.bytes = true, s.bytes+size
	return true
}
