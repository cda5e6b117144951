package crawl

import (
	"bytes"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Which blocks a warm crawl reads, and what follows from those. These functions are pure.
//
// A server repeats one record under each of its blocks. So a sample of a model's blocks that is just as
// the last crawl left it stands for the rest, and any difference has the whole model read.

const (
	// rotation is how many crawls apart a block is read at the latest, and a server's rpc_info is called.
	rotation = 3
	// sampleOver is the size in bytes of a full reading from which crawls read samples.
	sampleOver = 1 << 20
	// wideEvery is how many crawls apart all 20 nodes nearest to a sampled model's key are asked.
	wideEvery = 128
)

// isLarge reports whether reading all of these models again would take more than sampleOver.
func isLarge(last *seen.Reading) bool {
	const replicas, neighbourBytes, entryBytes = 5, 1250, 70
	size := 0
	for _, m := range last.Models {
		size += m.NumBlocks * neighbourBytes
		for _, record := range m.Records {
			size += record.Len() * (len(record.Value) + entryBytes)
		}
	}
	return replicas*size > sampleOver
}

// isProbesTurn reports whether a server is to be probed even if its connection answers other calls.
// Those come from another of its processes.
func isProbesTurn(id peer.ID, turn int) bool { return (int(id[len(id)-1])+turn)%rotation == 0 }

// modelPlan is what one crawl is to read of a model.
type modelPlan struct {
	// expected has the last crawl's records by block, each list sorted by subkey.
	expected [][]*seen.Record
	// first has the blocks to read first, and wide those of them for which the far nodes are asked too.
	first, wide []int
}

// planModel chooses from a model as the last crawl left it. usable says whether a client could then use a server,
// and flawed whether a key held an entry that was skipped.
func planModel(last *seen.ModelReading, turn int, usable, flawed func(string) bool) modelPlan {
	plan := modelPlan{expected: make([][]*seen.Record, last.NumBlocks)}
	servers := make([]int, last.NumBlocks)
	spans, _ := last.Spans()
	for _, s := range spans {
		if s.Online() && usable(s.PeerID) {
			for block := s.Start; block < s.End; block++ {
				servers[block]++
			}
		}
	}
	chosen := make([]bool, last.NumBlocks)
	for block := range chosen {
		// The stride takes successive crawls to distant blocks, so that each span has its turn soon.
		const stride = 49
		isWide := (block+turn*stride)%wideEvery == 0
		if isWide {
			plan.wide = append(plan.wide, block)
		}
		chosen[block] = isWide || (block+turn)%rotation == 0 || servers[block] <= 1 || flawed(announce.BlockKey(last.Prefix, block))
	}
	for i := range last.Records {
		record := &last.Records[i]
		for block := record.Start; block < record.End; block++ {
			plan.expected[block] = append(plan.expected[block], record)
		}
		if !slices.Contains(chosen[record.Start:record.End], true) {
			chosen[record.Start] = true
		}
	}
	for block, isChosen := range chosen {
		if isChosen {
			plan.first = append(plan.first, block)
		}
	}
	return plan
}

// confirms reports whether a block has the same servers as before, each in the same state and with the same span.
func (p modelPlan) confirms(block int, found dht.Result) bool {
	return found.Answered && slices.EqualFunc(p.expected[block], found.Entries, func(old *seen.Record, entry dht.Entry) bool {
		return old.Subkey == entry.Subkey && sameClaim(old.Value, entry.Value)
	})
}

func sameClaim(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, errX := seen.Decode(a)
	y, errY := seen.Decode(b)
	if errX != nil || errY != nil {
		return false
	}
	same := func(a, b *int64) bool { return a == b || (a != nil && b != nil && *a == *b) }
	return x.State == y.State && same(x.StartBlock, y.StartBlock) && same(x.EndBlock, y.EndBlock)
}

// renew returns what all blocks hold, given that the first ones confirm the last crawl: each of its records,
// with the latest value that was found under any of that record's blocks.
func (p modelPlan) renew(found func(block int) dht.Result, now time.Time) []dht.Result {
	latest := map[*seen.Record]dht.Entry{}
	for _, block := range p.first {
		for i, entry := range found(block).Entries {
			record := p.expected[block][i]
			if held, ok := latest[record]; !ok || dht.Supersedes(entry.Expiry, held.Expiry, now) {
				latest[record] = entry
			}
		}
	}
	results := make([]dht.Result, len(p.expected))
	for block, records := range p.expected {
		results[block] = dht.Result{Answered: true, Entries: make([]dht.Entry, len(records))}
		for i, record := range records {
			results[block].Entries[i] = latest[record]
		}
	}
	return results
}

func (p modelPlan) all() []int {
	blocks := make([]int, len(p.expected))
	for block := range blocks {
		blocks[block] = block
	}
	return blocks
}
