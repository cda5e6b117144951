package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// DefaultForgetAfter is the ForgetAfter of a Config that sets none.
const DefaultForgetAfter = 24 * time.Hour

// Config says what to look for. The zero value reads every model in the indexes of Petals and its known forks.
type Config struct {
	// Models are official, and listed even if nobody indexes or serves them.
	Models []ModelSpec
	// OnlyConfigured ignores the indexes.
	OnlyConfigured bool
	// IndexKeys are read besides announce.IndexKeys.
	IndexKeys []string
	// ForgetAfter is how long a model stays listed once it has left the index, which only live servers refresh.
	ForgetAfter time.Duration
	// Quick waits for no slow node, and takes each server's word for its state in place of a probe.
	Quick bool
	// InferencePeriod is how often Try tries a sound server and a route. With zero, no inference is tried.
	InferencePeriod time.Duration
	// Known has multiaddrs of peers that may be in the swarm, although the initial peers may not lead to them.
	// The first crawl asks a few. Unlike an initial peer's, these addresses are subject to the client's policy.
	Known []string
	// Vantages, if set, returns what other monitors say of the servers. It is called once a crawl, and must not take long.
	Vantages func(context.Context) []Vantage
	// Progress, if set, is told what a crawl turns to next, in a few words.
	Progress func(doing string)
}

// Crawler reads a swarm into Observations.
type Crawler struct {
	client *dht.Client
	config Config
	// trials is nil without an InferencePeriod.
	trials  *trials
	crashes crashes
	// counted is the client's traffic at the end of the last good crawl. The client's one Search at a time guards it.
	counted p2p.Traffic
	total   Traffic
}

// NewCrawler checks the configuration. The caller keeps the client, and closes it.
func NewCrawler(client *dht.Client, config Config) (*Crawler, error) {
	if err := validateModels(config.Models); err != nil {
		return nil, err
	}
	config.IndexKeys = append(announce.IndexKeys(), config.IndexKeys...)
	config.ForgetAfter = cmp.Or(config.ForgetAfter, DefaultForgetAfter)
	if config.Progress == nil {
		config.Progress = func(string) {}
	}
	return &Crawler{
		client: client, config: config, trials: newTrials(client, config.InferencePeriod), counted: client.Peers().Network().Traffic(),
		crashes: crashes{rechecks: map[string]int{}, dropped: map[string]time.Time{}, confirmed: map[string]crash{}},
	}, nil
}

// crawl is one Crawl under way.
type crawl struct {
	*Crawler
	search *dht.Search
	// previous is the last good reading, or an empty one.
	previous, reading *Reading
	// earlier has previous.Peers by ID.
	earlier map[string]*PeerReading
	// servers has the spans in reading.Models by peer ID.
	servers map[string][]Server
	probes  *probes
	cost    Cost
	outside
}

// Crawl reads the swarm once. previous is the Observation of the crawl before, or nil.
// It is ignored if it shares no initial peer with this one.
// If the swarm cannot be read, or ctx ends first, the result has a Failure and previous's Reading.
func (c *Crawler) Crawl(ctx context.Context, previous *Observation) *Observation {
	started := time.Now()
	last := c.lastReading(previous)
	cr := &crawl{Crawler: c, search: c.client.NewSearch(ctx), previous: cmp.Or(last, &Reading{}), probes: newProbes(ctx, c)}
	defer cr.search.Close()
	cr.earlier = make(map[string]*PeerReading, len(cr.previous.Peers))
	for i := range cr.previous.Peers {
		cr.earlier[cr.previous.Peers[i].ID] = &cr.previous.Peers[i]
	}

	defer cr.startOutside(ctx)()
	cr.readAhead()
	// Slow nodes are waited for while the probes run. What they add can lead to more keys and servers.
	const maxPasses = 4
	for pass := 1; ; pass++ {
		cr.read()
		waiting := time.Now()
		more := pass < maxPasses && ((!c.config.Quick && cr.search.Wait()) || cr.meetStrangers(ctx))
		if !more {
			cr.probes.wait()
		}
		if cr.cost.Probes += time.Since(waiting); !more {
			break
		}
	}

	cr.lookFromOutside(ctx)
	summary, load := cr.search.Summary(), c.client.Peers().Network().Link().Load(started)
	o := &Observation{Time: now(), Bootstrap: cr.bootstrapStates(summary), Reading: last}
	switch {
	case ctx.Err() != nil:
		o.Failure = "The crawl was interrupted."
	case !slices.ContainsFunc(summary.Nodes, func(n dht.Node) bool { return n.Answered }):
		o.Failure = "No node of the swarm answered."
	case cr.lacksServers(load):
		o.Failure = "The monitor could not read all of the swarm in time."
	case len(cr.reading.Models) == 0 && slices.ContainsFunc(c.config.IndexKeys, cr.unanswered):
		o.Failure = "The nodes that hold the model index do not send it, and no model is configured with --model."
	default:
		o.Reading = cr.finish(o.Time, summary)
		cost := &o.Reading.Cost
		cost.Duration, cost.Join = time.Since(started), summary.Joined
		if cost.Index >= cost.Join { // whichever came first includes the join
			cost.Index -= cost.Join
		} else {
			cost.Blocks = max(cost.Blocks-cost.Join, 0)
		}
		cr.countTraffic(cost)
		c.crashes.keepOnly(cr.probes.results)
	}
	o.Findings = cr.linkFindings(load, o.Failure != "")
	return c.WithCrashes(o)
}

// countTraffic charges a crawl with all that the client has done since the last good one, between crawls too.
func (cr *crawl) countTraffic(cost *Cost) {
	before, after := cr.counted, cr.client.Peers().Network().Traffic()
	cost.Calls, cost.Dials = after.Calls-before.Calls, after.Dials-before.Dials
	cost.BytesSent, cost.BytesReceived = after.Sent-before.Sent, after.Received-before.Received
	cr.newcomer.addCost(cost)
	cr.counted = after
	cr.total = Traffic{cr.total.Calls + cost.Calls, cr.total.Dials + cost.Dials, cr.total.Sent + cost.BytesSent, cr.total.Received + cost.BytesReceived}
	cost.Total = cr.total
}

// lastReading leaves out an Observation of some other swarm, as one saved under the same name can be.
func (c *Crawler) lastReading(previous *Observation) *Reading {
	for _, id := range c.client.Peers().Initial() {
		if previous != nil && slices.ContainsFunc(previous.Bootstrap, func(b Bootstrap) bool { return b.PeerID == id.String() }) {
			return previous.Reading
		}
	}
	return nil
}

func (cr *crawl) unanswered(key string) bool {
	return !cr.config.OnlyConfigured && !cr.search.Result(key).Answered
}

// now is in the form that a time has after a trip through JSON.
func now() time.Time { return time.Now().UTC().Round(0) }

// readAhead starts on what the last crawl makes likely: it probes the servers that are still connected,
// and asks for their blocks in the same calls as the index.
func (cr *crawl) readAhead() {
	for _, p := range cr.previous.Peers {
		if id, _ := parsePeerID(p.ID); p.Probe != nil && p.Probe.Reachable && cr.client.Peers().Network().Conn(id) != nil {
			cr.probes.start(id, true)
		}
	}
	var keys []string
	for _, m := range cr.previous.Models {
		if len(m.Records) > 0 && len(keys)+m.NumBlocks <= keysAtOnce {
			keys = append(keys, m.keys()...)
		}
	}
	if len(keys) > 0 && !cr.config.OnlyConfigured {
		started := time.Now()
		cr.search.Add(cr.config.IndexKeys)
		cr.search.Skim(keys)
		cr.cost.Blocks += time.Since(started)
	}
}

// read builds the reading from what the search has or can now get, and starts the probes that it calls for.
func (cr *crawl) read() {
	cr.reading = &Reading{Time: now()}
	cr.config.Progress("reading the model index")
	started := time.Now()
	byPriority := cr.chooseModels()
	cr.cost.Index += time.Since(started)

	started = time.Now()
	cr.readBlocks(byPriority)
	cr.search.Visit(cr.suspects())
	cr.cost.Blocks += time.Since(started)

	for id, spans := range cr.servers {
		peerID, _ := parsePeerID(id) // spans have valid ones
		for _, s := range spans {
			if s.Info.SignedAddrs != nil {
				_ = cr.client.Peers().AddSignedAddrs(peerID, s.Info.SignedAddrs) // a bad one is only no source of addresses
			}
		}
		if !cr.config.Quick && anyOnline(spans) {
			cr.probes.start(peerID, cr.isReal(id, peerID))
		}
	}
	cr.config.Progress(fmt.Sprintf("checking %d servers", len(cr.probes.results)))
}

func anyOnline(spans []Server) bool {
	return slices.ContainsFunc(spans, func(s Server) bool { return s.State == Online })
}

func (cr *crawl) finish(at time.Time, summary dht.Summary) *Reading {
	r := cr.reading
	r.Time, r.ClockOffset = at, cr.search.ClockOffset()
	r.Peers, r.Trials = cr.peerReadings(summary), cr.trials.carryOn(cr.previous)
	cr.addOutside(r)
	r.Findings = append(r.Findings, cr.dhtFindings(summary)...)
	if cr.probes.overrun.Load() {
		cr.limit("So many servers were announced that some were not checked.")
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
func (cr *crawl) limit(summary string, args ...any) {
	f := finding.New(finding.LimitReached, summary, args...)
	if !slices.Contains(cr.reading.Findings, f) {
		cr.reading.Findings = append(cr.reading.Findings, f)
	}
}

// skip notes a bad record. It keeps one more than a Report lists, by which Assess knows of the rest.
func (cr *crawl) skip(key, subkey, reason string) {
	if len(cr.reading.Skipped) <= maxSkipped {
		cr.reading.Skipped = append(cr.reading.Skipped, Skipped{key, validText(subkey), reason})
	}
}
