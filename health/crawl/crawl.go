// Package crawl reads a swarm into an Observation. It chooses what to ask and records what comes back, and never judges.
package crawl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// The defaults of a Config.
const (
	DefaultForgetAfter = 24 * time.Hour
	defaultPeriod      = time.Minute
)

// Config is the part of health.Config that a crawl reads, which describes the fields.
type Config struct {
	Models              []seen.ModelSpec
	OnlyConfigured      bool
	IndexKeys           []string
	ForgetAfter, Period time.Duration
	Known               []string
	Vantages            func(context.Context) []seen.Vantage
	Progress            func(doing string)
}

// Crawler reads a swarm into Observations.
type Crawler struct {
	client  *dht.Client
	config  Config
	crashes crashes
	// counted is the client's traffic at the end of the last good crawl. The client's one Search at a time guards it.
	counted p2p.Traffic
	total   seen.Traffic
	// turn counts the good crawls, and is guarded likewise.
	turn int
}

// New checks the configuration. The caller keeps the client, and closes it.
func New(client *dht.Client, config Config) (*Crawler, error) {
	if err := seen.ValidateModels(config.Models); err != nil {
		return nil, err
	}
	config.IndexKeys = append(announce.IndexKeys(), config.IndexKeys...)
	config.ForgetAfter = cmp.Or(config.ForgetAfter, DefaultForgetAfter)
	config.Period = cmp.Or(config.Period, defaultPeriod)
	return &Crawler{
		client: client, config: config, counted: client.Peers().Network().Traffic(),
		crashes: crashes{rechecks: map[string]int{}, confirmed: map[string]crash{}},
	}, nil
}

// crawl is one Crawl under way.
type crawl struct {
	*Crawler
	search *dht.Search
	// previous is the last good reading, or an empty one.
	previous, reading *seen.Reading
	// earlier has previous.Peers by ID.
	earlier map[string]*seen.PeerReading
	// plans are by prefix, and nil if every block is to be read.
	plans map[string]modelPlan
	// servers has the spans in reading.Models by peer ID.
	servers map[string][]seen.Span
	probes  *probes
	cost    seen.Cost
	outside
}

// Crawl reads the swarm once. previous is the Observation of the crawl before, or nil.
// It is ignored if it shares no initial peer with this one.
// If the swarm cannot be read, or ctx ends first, the result has a Failure and previous's Reading.
func (c *Crawler) Crawl(ctx context.Context, previous *seen.Observation) *seen.Observation {
	started := time.Now()
	last := c.lastReading(previous)
	cr := &crawl{Crawler: c, search: c.client.NewSearch(ctx), previous: cmp.Or(last, &seen.Reading{}), probes: newProbes(ctx, c)}
	defer cr.search.Close()
	cr.earlier = make(map[string]*seen.PeerReading, len(cr.previous.Peers))
	for i := range cr.previous.Peers {
		cr.earlier[cr.previous.Peers[i].ID] = &cr.previous.Peers[i]
	}

	cr.plans = cr.makePlans()
	defer cr.startOutside(ctx)()
	cr.readAhead()
	// Slow nodes are waited for while the probes run. What they add can lead to more keys and servers.
	const maxPasses = 4
	for pass := 1; ; pass++ {
		cr.read()
		waiting := time.Now()
		more := pass < maxPasses && (cr.search.Wait() || cr.meetStrangers(ctx))
		if !more {
			cr.probes.wait()
		}
		if cr.cost.Probes += time.Since(waiting); !more {
			break
		}
	}

	cr.lookFromOutside(ctx)
	summary := cr.search.Summary()
	held := heldBack(summary, time.Since(started))
	o := &seen.Observation{Time: seen.Now(), Bootstrap: cr.bootstrapStates(summary), Reading: last}
	switch {
	case ctx.Err() != nil:
		o.Failure = seen.CrawlInterrupted
	case !slices.ContainsFunc(summary.Nodes, func(n dht.Node) bool { return n.Answered }):
		o.Failure = seen.NobodyAnswered
	case cr.lacksServers(held):
		o.Failure = seen.CutShort
	case len(cr.reading.Models) == 0 && slices.ContainsFunc(c.config.IndexKeys, cr.unanswered):
		o.Failure = seen.IndexUnread
	default:
		o.Reading = cr.finish(o.Time, summary, held)
		cost := &o.Reading.Cost
		cost.Duration, cost.Join = time.Since(started), summary.Joined
		if cost.Index >= cost.Join { // whichever came first includes the join
			cost.Index -= cost.Join
		} else {
			cost.Blocks = max(cost.Blocks-cost.Join, 0)
		}
		cr.countTraffic(cost)
		c.turn++
		c.crashes.keepOnly(cr.probes.results)
	}
	o.Strain = cr.strain(o, summary, held)
	return c.WithCrashes(o)
}

// countTraffic charges a crawl with all that the client has done since the last good one, between crawls too.
func (cr *crawl) countTraffic(cost *seen.Cost) {
	before, after := cr.counted, cr.client.Peers().Network().Traffic()
	cost.Calls, cost.Dials = after.Calls-before.Calls, after.Dials-before.Dials
	cost.BytesSent, cost.BytesReceived = after.Sent-before.Sent, after.Received-before.Received
	cr.newcomer.addCost(cost)
	cr.counted = after
	cr.total = seen.Traffic{
		Calls: cr.total.Calls + cost.Calls, Dials: cr.total.Dials + cost.Dials,
		Sent: cr.total.Sent + cost.BytesSent, Received: cr.total.Received + cost.BytesReceived,
	}
	cost.Total = cr.total
}

// lastReading leaves out an Observation of some other swarm, as one saved under the same name can be.
func (c *Crawler) lastReading(previous *seen.Observation) *seen.Reading {
	for _, id := range c.client.Peers().Initial() {
		if previous != nil && slices.ContainsFunc(previous.Bootstrap, func(b seen.Bootstrap) bool { return b.PeerID == id.String() }) {
			return previous.Reading
		}
	}
	return nil
}

func (cr *crawl) unanswered(key string) bool {
	return !cr.config.OnlyConfigured && !cr.search.Result(key).Answered
}

// readAhead starts on what the last crawl makes likely: it probes the servers that are still connected,
// and asks for their blocks in the same calls as the index. In a large swarm, a server that answers one of those calls
// is spared its probe until its turn.
func (cr *crawl) readAhead() {
	started := time.Now()
	asked, done := context.WithTimeout(context.Background(), cr.client.Peers().Timeout()/16)
	defer done()
	for _, p := range cr.previous.Peers {
		id, _ := seen.ParsePeerID(p.ID)
		conn := cr.client.Peers().Network().Conn(id)
		switch {
		case !p.Probe.Reached() || conn == nil:
		case cr.plans != nil && p.Probe.RoundTrip < lateAnswer && !isProbesTurn(id, cr.turn):
			cr.probes.startUnless(id, *p.Probe, func() bool {
				<-asked.Done()
				return conn.Lasts(cr.previous.Time, started)
			})
		default:
			cr.probes.start(id, true)
		}
	}
	var served []*seen.ModelReading
	keys := 0
	for i, m := range cr.previous.Models {
		if len(m.Records) > 0 && (cr.plans != nil || keys+m.NumBlocks <= keysAtOnce) {
			served, keys = append(served, &cr.previous.Models[i]), keys+m.NumBlocks
		}
	}
	if len(served) > 0 && !cr.config.OnlyConfigured {
		cr.search.Add(cr.config.IndexKeys)
		cr.lookUpFirst(served)
		cr.cost.Blocks += time.Since(started)
	}
}

// read builds the reading from what the search has or can now get, and starts the probes that it calls for.
func (cr *crawl) read() {
	cr.reading = &seen.Reading{Time: seen.Now(), Period: cr.config.Period, Timeout: cr.client.Peers().Timeout()}
	cr.config.Progress("reading the model index")
	started := time.Now()
	byPriority := cr.chooseModels()
	cr.cost.Index += time.Since(started)

	started = time.Now()
	cr.readBlocks(byPriority)
	cr.readNodes()
	cr.search.Visit(cr.suspects())
	cr.cost.Blocks += time.Since(started)

	for id, spans := range cr.servers {
		peerID, _ := seen.ParsePeerID(id) // spans have valid ones
		for _, s := range spans {
			if s.Info.SignedAddrs != nil {
				_ = cr.client.Peers().AddSignedAddrs(peerID, s.Info.SignedAddrs) // a bad one is only no source of addresses
			}
		}
		if anyOnline(spans) {
			cr.probes.start(peerID, cr.isReal(id, peerID))
		}
	}
	for _, id := range mayBeSilent(cr.previous, cr.reading, cr.servers) {
		peerID, _ := seen.ParsePeerID(id) // an invalid one gets no answer
		cr.probes.start(peerID, true)
	}
	cr.config.Progress(fmt.Sprintf("checking %d servers", len(cr.probes.results)))
}

func anyOnline(spans []seen.Span) bool {
	return slices.ContainsFunc(spans, seen.Span.Online)
}

func (cr *crawl) finish(at time.Time, summary dht.Summary, held bool) *seen.Reading {
	r := cr.reading
	r.Time, r.ClockOffset = at, cr.search.ClockOffset()
	r.Peers, r.DHT, r.Trials = cr.peerReadings(summary, held), cr.describeDHT(summary), cr.previous.Trials
	r.Newcomer, r.Vantages = cr.view, cr.seenFrom
	r.CarryDepartures(cr.previous, cr.servers)
	for _, reached := range summary.Limits {
		cr.limit(seen.Limit{Kind: seen.LimitKind(reached.Kind), Example: reached.Key})
	}
	if cr.probes.overrun.Load() {
		cr.limit(seen.Limit{Kind: seen.LimitOfProbes})
	}
	r.Cost = cr.cost
	if !cr.config.OnlyConfigured {
		r.Cost.Keys = len(cr.config.IndexKeys)
	}
	for _, m := range r.Models {
		r.Cost.Keys += m.NumBlocks
		for _, record := range m.Records {
			if record.Seen.IsZero() {
				r.Cost.Entries += record.Len()
			}
		}
	}
	for _, n := range summary.Nodes {
		if n.Answered {
			r.Cost.Nodes++
		}
	}
	return r
}

// limit notes, once, that a limit has cut the crawl short.
func (cr *crawl) limit(reached seen.Limit) {
	if !slices.Contains(cr.reading.Limits, reached) {
		cr.reading.Limits = append(cr.reading.Limits, reached)
	}
}

// skip notes a bad record. It keeps one more than a Report lists, by which Assess knows of the rest.
func (cr *crawl) skip(key, subkey, reason string) {
	if len(cr.reading.Skipped) <= seen.MaxSkipped {
		cr.reading.Skipped = append(cr.reading.Skipped, seen.Skipped{Key: key, Subkey: validText(subkey), Reason: reason})
	}
}
