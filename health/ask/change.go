package ask

import (
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Change is what someone means to do to a swarm. Added servers come first, and then the others stop or move together.
type Change struct {
	// Stop has peer IDs.
	Stop []string
	// Moves and Added come from the methods Move and Add.
	Moves, Added []seen.Span
	// Only is a DHT prefix, if only that model counts.
	Only string
}

// Move has a server of a model take other blocks. Its throughput stays what it announces.
func (c *Change) Move(m *judge.Model, s *judge.Server, to blocks.Range) error {
	if err := checkSpan(m, to); err != nil {
		return err
	}
	if slices.Contains(c.leavers(), s.PeerID) {
		return fmt.Errorf("server %s is named twice, to stop or to move", s.PeerID)
	}
	info := *s.Info
	if tokens := info.CacheTokensLeft; tokens != nil { // the figure is for all of its blocks
		info.CacheTokensLeft = new(min(*tokens/int64(s.Len()), 1<<40) * int64(to.Len()))
	}
	c.Moves = append(c.Moves, seen.Span{PeerID: s.PeerID, Model: m.Prefix, Range: to, Info: &info})
	return nil
}

// Add has a new server start as the model's page tells it to, with the swarm's adapters.
// Without a throughput, it has the median of the model's servers.
func (c *Change) Add(m *judge.Model, span blocks.Range, throughput float64) error {
	if err := checkSpan(m, span); err != nil {
		return err
	}
	layout, servers := m.Spread()
	info := announce.Server{Throughput: medianThroughput(layout)}
	for i, s := range servers {
		if layout.Spans[i].Throughput == info.Throughput {
			info.Throughput, info.Version, info.InferenceRPS = s.Info.Throughput, s.Info.Version, s.Info.InferenceRPS
		}
	}
	if throughput > 0 {
		info.Throughput = throughput
	}
	info.Adapters = swarmAdapters(m)
	// An identity multihash, which is a well-formed peer ID and no real one.
	name := fmt.Sprint("added ", len(c.Added))
	id := peer.ID(append([]byte{0, byte(len(name))}, name...))
	c.Added = append(c.Added, seen.Span{PeerID: id.String(), Model: m.Prefix, Range: span, Info: &info})
	return nil
}

func checkSpan(m *judge.Model, span blocks.Range) error {
	program := m.Speaks()
	switch {
	case !span.Within(m.NumBlocks):
		return fmt.Errorf("the range %d:%d does not lie within the model's 0:%d", span.Start, span.End, m.NumBlocks)
	case !program.Takes(dialect.Span(span), m.NumBlocks):
		return fmt.Errorf("%s takes no span of %d blocks there", program.Traits().Title, span.Len())
	}
	return nil
}

// leavers returns the peers that stop, for good or to reload.
func (c *Change) leavers() []string {
	ids := slices.Clone(c.Stop)
	for _, span := range c.Moves {
		ids = append(ids, span.PeerID)
	}
	return ids
}

func (c *Change) adds(peerID string) bool {
	return slices.ContainsFunc(c.Added, func(span seen.Span) bool { return span.PeerID == peerID })
}

func setOf(ids []string) map[string]bool {
	set := map[string]bool{}
	for _, id := range ids {
		set[id] = true
	}
	return set
}
