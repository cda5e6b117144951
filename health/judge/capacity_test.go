package judge_test

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestCapacity(t *testing.T) {
	// Petals announces keys and values, for all of a server's blocks.
	server := func(name string, start, end int, tokens any) healthtest.Server {
		if n, ok := tokens.(int); ok {
			tokens = 2 * (end - start) * n
		}
		return healthtest.Server{Name: name, Start: start, End: end, Fields: map[string]any{"cache_tokens_left": tokens}}
	}
	kwaai := server("k", 0, 8, 10)
	kwaai.Fields["version"] = "kwaai-0.6.8"
	blocks := func(start, end int) []blocks.Range { return []blocks.Range{{Start: start, End: end}} }
	for name, c := range map[string]struct {
		servers []healthtest.Server
		tried   seen.ServerTrial // of the first server
		verdict judge.Verdict
		want    *judge.Capacity
	}{
		"the weakest blocks limit": {servers: []healthtest.Server{server("a", 0, 8, 4096), server("b", 0, 5, 8191)},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: 2, Limit: blocks(5, 8)}},
		"halves of sessions do not add up": {servers: []healthtest.Server{server("a", 0, 8, 2047), server("b", 0, 8, 2047)},
			verdict: judge.Degraded, want: &judge.Capacity{Limit: blocks(0, 8)}},
		"missing blocks": {servers: []healthtest.Server{server("a", 0, 6, 4096)},
			verdict: judge.Broken, want: &judge.Capacity{Limit: blocks(6, 8)}},
		"a silent server may have more": {servers: []healthtest.Server{server("a", 0, 8, 2048), server("b", 0, 8, nil)},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: 1, AtLeast: true, Limit: blocks(0, 8)}},
		"nobody says":         {servers: []healthtest.Server{server("a", 0, 8, nil)}, verdict: judge.Unconfirmed},
		"KwaaiNet's constant": {servers: []healthtest.Server{kwaai}, verdict: judge.Unconfirmed},
		"a trial's own session does not count": {servers: []healthtest.Server{server("a", 0, 8, 248)},
			tried:   seen.ServerTrial{Time: epoch, Understood: true, CacheTokens: new(int64(8 * 2048)), Held: 1800, HeldAt: epoch},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: 1, Limit: blocks(0, 8)}},
		"nor does it hide a client's": {servers: []healthtest.Server{server("a", 0, 8, 1024)},
			tried:   seen.ServerTrial{Time: epoch, Understood: true, CacheTokens: new(int64(8 * 1024)), Held: 1800, HeldAt: epoch},
			verdict: judge.Degraded, want: &judge.Capacity{Limit: blocks(0, 8)}},
		"a limit on sessions": {servers: []healthtest.Server{server("a", 0, 8, 4096)}, tried: seen.ServerTrial{Time: epoch, LongestSession: 512},
			verdict: judge.Degraded, want: &judge.Capacity{Limit: blocks(0, 8)}},
		"a refusal beats the announcement": {servers: []healthtest.Server{server("a", 0, 8, 4096)}, tried: seen.ServerTrial{Time: epoch, Error: &seen.Error{Class: seen.CacheFull}},
			verdict: judge.Degraded, want: &judge.Capacity{Limit: blocks(0, 8)}},
		"BloomBee's plain tokens": {servers: []healthtest.Server{server("a", 0, 8, 256)}, tried: seen.ServerTrial{Error: &seen.Error{Class: seen.NoSchema}, CacheTokens: new(int64(4096))},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: 2, Limit: blocks(0, 8)}},
		"Petals, half full since its trial": {servers: []healthtest.Server{server("a", 0, 8, 2048)},
			tried:   seen.ServerTrial{Time: epoch, Understood: true, CacheTokens: new(int64(8 * 4096))},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: 1, Limit: blocks(0, 8)}},
		"the largest figure": {servers: []healthtest.Server{server("a", 0, 8, int64(math.MaxInt64))}, tried: seen.ServerTrial{Time: epoch, ExtraTensors: true},
			verdict: judge.Unconfirmed, want: &judge.Capacity{Sessions: math.MaxInt32, Limit: blocks(0, 8)}},
	} {
		o := healthtest.Observation(epoch, healthtest.Model{Prefix: "m", Blocks: 8, Servers: c.servers})
		c.tried.End, c.tried.Precision = c.servers[0].End, seen.Precision{Dtype: "bfloat16", Quant: "nf4"}
		o.Reading.Trials = &seen.Trials{Period: time.Hour, Models: map[string]seen.ModelTrials{"m": {Servers: map[string]seen.ServerTrial{healthtest.PeerID(c.servers[0].Name): c.tried}}}}
		m := judge.Assess(o).Model("m")
		if diff := cmp.Diff(c.want, m.Capacity); diff != "" || m.Verdict != c.verdict {
			t.Errorf("%s: the model is %s, want %s; capacity:\n%s", name, m.Verdict, c.verdict, diff)
		}
	}
}
