package crawl

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

const churnBlocks = 36

// churn is a swarm that is just large enough to be sampled. Its last six blocks of each model have one server or none.
type churn struct {
	*sim.Swarm
	crawler *Crawler
	latest  *seen.Observation
	servers []*churnServer
	writes  int
}

type churnServer struct {
	node  *sim.Node
	model string
	blocks.Range
	state sim.State
	// due is the crawl from which on it must be listed.
	due int
}

func startChurn(t *testing.T) *churn {
	t.Helper()
	c := &churn{Swarm: sim.Must(sim.Start(sim.Options{Seed: 1}))}
	t.Cleanup(c.Close)
	for i := range 24 {
		sim.Must(c.Add(fmt.Sprint("node-", i), sim.NodeOptions{}))
	}
	for i, node := range c.Nodes()[1:] {
		s := &churnServer{node: node, model: []string{"a", "b"}[i%2], Range: blocks.Range{Start: i / 2 % 3 * 10, End: i/2%3*10 + 10}}
		c.Index(sim.PetalsIndex, s.model, churnBlocks, "")
		c.servers = append(c.servers, s)
		c.announce(s)
	}
	client := sim.Must(dht.New(dht.Config{InitialPeers: c.InitialPeers(), Timeout: time.Minute}))
	t.Cleanup(client.Close)
	c.crawler = sim.Must(New(client, Config{Progress: func(string) {}}))
	c.crawl(t)
	return c
}

// announce writes a record that differs from all before it.
func (c *churn) announce(s *churnServer) {
	c.writes++
	c.Announce(s.node, s.model, s.Start, s.End, sim.Info{State: s.state, CacheTokensLeft: c.writes, PublicName: strings.Repeat("x", 1000)})
}

func (c *churn) crawl(t *testing.T) {
	t.Helper()
	if c.latest = c.crawler.Crawl(t.Context(), c.latest); c.latest.Failure != "" {
		t.Fatal("the crawl failed: ", c.latest.Failure)
	}
}

func (c *churn) recordsOf(s *churnServer) []seen.Record {
	at := slices.IndexFunc(c.latest.Reading.Models, func(m seen.ModelReading) bool { return m.Prefix == s.model })
	return slices.DeleteFunc(slices.Clone(c.latest.Reading.Models[at].Records), func(r seen.Record) bool { return r.Subkey != s.node.ID().String() })
}

// join adds a server of one or two blocks, which only the rotation finds unless it lands on a thin block.
func (c *churn) join(random *rand.Rand, crawl int) {
	start := random.IntN(churnBlocks - 1)
	s := &churnServer{
		node:  sim.Must(c.Add(fmt.Sprint("joiner-", len(c.servers)), sim.NodeOptions{Client: random.IntN(2) == 0})),
		model: []string{"a", "b"}[random.IntN(2)], Range: blocks.Range{Start: start, End: start + 1 + random.IntN(2)}, due: crawl + rotation - 1,
	}
	for block := s.Start; block < s.End; block++ {
		others := 0
		for _, other := range c.servers {
			if other.model == s.model && other.Start <= block && block < other.End {
				others++
			}
		}
		if others <= 1 {
			s.due = crawl
		}
	}
	c.servers = append(c.servers, s)
	c.announce(s)
}

func TestSampledCrawlsEqualAFullReadingUnderChurn(t *testing.T) {
	t.Parallel()
	c, random, late := startChurn(t), rand.New(rand.NewPCG(26, 1)), 0
	for crawl := range 45 {
		switch s := c.servers[random.IntN(len(c.servers))]; random.IntN(8) {
		case 0, 1, 2:
			c.join(random, crawl)
		case 3:
			s.state = []sim.State{sim.Online, sim.Joining, sim.Offline}[random.IntN(3)]
			c.announce(s)
		case 4: // it loses its replicas, and takes a new place in the DHT
			if err := s.node.Restart(); err != nil {
				t.Fatal(err)
			}
			for _, s := range c.servers {
				c.announce(s)
			}
		default:
			c.announce(s)
		}
		c.crawl(t)
		for _, s := range c.servers {
			records := c.recordsOf(s)
			if len(records) == 0 && crawl < s.due {
				late++
				continue
			}
			s.due = min(s.due, crawl)
			key := keysOf(seen.ModelSpec{Prefix: s.model, NumBlocks: churnBlocks})[s.Start]
			truth := c.Entries(key)[key][s.node.ID().String()]
			if len(records) != 1 || records[0].Range != s.Range || !bytes.Equal(records[0].Value, truth.Value) || !records[0].Seen.IsZero() {
				t.Fatalf("crawl %d: the %d records of %s on %v are not the one that the nodes hold", crawl, len(records), s.node.Name(), s.Range)
			}
		}
	}
	if late == 0 {
		t.Error("no server was ever late, so the crawls did not sample")
	}
}

func TestASteadySwarmCostsAnEighthOfAFullReading(t *testing.T) {
	t.Parallel()
	c := startChurn(t)
	full := c.latest.Reading.Cost.BytesReceived
	c.crawl(t)
	before, probed := c.latest.Reading.Cost.Total.Received, c.Calls()[wire.ProtocolInfo]
	for range rotation {
		c.crawl(t)
	}
	if each := (c.latest.Reading.Cost.Total.Received - before) / rotation; each > full/8 {
		t.Errorf("a warm crawl takes %d bytes, and the first %d", each, full)
	}
	if probes := c.Calls()[wire.ProtocolInfo] - probed; probes < len(c.servers) || probes > rotation*len(c.servers) {
		t.Errorf("%d crawls made %d probes of %d servers", rotation, probes, len(c.servers))
	}
}

func TestAServerWhoseDHTNodeStillAnswersIsProbedInItsTurn(t *testing.T) {
	t.Parallel()
	c := startChurn(t)
	c.crawl(t)
	failed := map[string]bool{}
	for _, s := range c.servers {
		s.node.SetInfo(sim.Fails)
	}
	for range rotation {
		c.crawl(t)
		for _, p := range c.latest.Reading.Peers {
			if failed[p.ID] && !p.Probe.Failed() {
				t.Errorf("%s recovered without passing a probe", p.ID)
			}
			if p.Probe.Failed() {
				failed[p.ID] = true
			}
		}
	}
	if len(failed) != len(c.servers) {
		t.Errorf("%d of %d servers were found failing", len(failed), len(c.servers))
	}
}

func TestARecordThatEndsInASampledModelIsGoneInTheNextCrawl(t *testing.T) {
	t.Parallel()
	c := startChurn(t)
	invented := seen.Record{Subkey: sim.PeerID("left").String(), Range: blocks.Range{Start: 4, End: 5}, Value: c.recordsOf(c.servers[0])[0].Value}
	for range rotation {
		c.latest = c.latest.Edit()
		m := &c.latest.Reading.Models[0]
		m.Records = slices.SortedFunc(slices.Values(append(slices.Clone(m.Records), invented)), seen.CompareRecords)
		c.crawl(t)
		if slices.ContainsFunc(c.latest.Reading.Models[0].Records, func(r seen.Record) bool { return r.Subkey == invented.Subkey }) {
			t.Error("an expired record that no node holds is still listed")
		}
	}
}
