package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// maxPeerSeries bounds the series that strangers can make Prometheus keep.
const maxPeerSeries = 2000

// swarm leaves out what is too old to act on, so that no rule fires, or stays quiet, on the strength of it.
func (e exposition) swarm(v *site.View) {
	r := v.Report
	e.gauge("stale", "Whether the data is older than it should be.", oneIf(r.Stale()))
	e.gauge("update_period_seconds", "Time between crawls.", v.Status.UpdatePeriod.Seconds())
	for _, b := range r.Bootstrap {
		if b.Outcome() != judge.NotChecked {
			e.gauge("bootstrap_online", "Whether the initial peer answered a DHT call in the latest crawl. Absent if it was not checked.",
				oneIf(b.Online), "peer_id", b.PeerID)
		}
	}
	if r.HasData() {
		e.gauge("last_update_timestamp_seconds", "When the last good crawl ended.", float64(r.UpdatedAt.UnixMicro())/1e6)
		e.cost(r.Cost)
	}
	findings := r.Findings
	if v.Usable() {
		findings = slices.Collect(r.AllFindings())
		e.gauge("skipped_records", "Records that could not be used.", float64(len(r.Skipped)))
		for i := range r.Models {
			e.model(&r.Models[i])
			e.inference(&r.Models[i])
			e.v1Model(&r.Models[i])
		}
		e.v1Servers(r.Models)
		e.peers(r.Peers)
		e.users(r)
	}
	e.findings("findings", "Findings about the swarm, its models and its peers.", findings)
}

func (e exposition) cost(c seen.Cost) {
	e.v1("update_duration", "Seconds that the last good crawl took.", c.Duration.Seconds())
	e.gauge("crawl_duration_seconds", "Time that the last good crawl took.", c.Duration.Seconds())
	phases := map[string]time.Duration{"join": c.Join, "index": c.Index, "blocks": c.Blocks, "probes": c.Probes}
	for _, phase := range slices.Sorted(maps.Keys(phases)) {
		e.gauge("crawl_phase_duration_seconds", "Time that each phase of the last good crawl took.", phases[phase].Seconds(), "phase", phase)
	}
	e.gauge("crawl_nodes", "Nodes that answered the last good crawl.", float64(c.Nodes))
	e.gauge("crawl_keys", "Keys that the last good crawl looked up.", float64(c.Keys))
	e.gauge("crawl_entries", "Entries that the last good crawl found under block keys.", float64(c.Entries))
	e.gauge("crawl_calls", "Calls that the last good crawl made.", float64(c.Calls))
	e.gauge("crawl_sent_bytes", "Size of the last good crawl's requests.", float64(c.BytesSent))
	e.gauge("crawl_received_bytes", "Size of the replies to the last good crawl.", float64(c.BytesReceived))
	e.gauge("crawl_dials", "Addresses that the last good crawl dialled.", float64(c.Dials))
	e.counter("swarm_calls_total", "Calls to the swarm, up to the last good crawl.", float64(c.Total.Calls))
	e.counter("swarm_dials_total", "Addresses dialled, up to the last good crawl.", float64(c.Total.Dials))
	e.counter("swarm_sent_bytes_total", "Size of the requests to the swarm, up to the last good crawl.", float64(c.Total.Sent))
	e.counter("swarm_received_bytes_total", "Size of the swarm's replies, up to the last good crawl.", float64(c.Total.Received))
}

func (e exposition) model(m *judge.Model) {
	gauge := func(name, help string, value float64, labels ...string) {
		e.gauge("model_"+name, help, value, append([]string{"model", m.Prefix}, labels...)...)
	}
	gauge("watched", "Whether the model is configured, or none is.", oneIf(m.Watched))
	for _, verdict := range judge.Verdicts() {
		gauge("verdict", "1 for the model's verdict, and 0 for the others.", oneIf(m.Verdict == verdict), "verdict", string(verdict))
	}
	for _, state := range judge.States() {
		gauge("servers", "The model's servers by state.", float64(m.Count(state)), "state", string(state))
	}
	gauge("blocks", "The model's length.", float64(m.NumBlocks))
	if m.Verdict == judge.Unknown {
		return
	}
	byServers := map[int]int{}
	for _, b := range m.Blocks {
		if !b.Unanswered {
			byServers[b.Online]++
		}
	}
	gauge("whole", "Whether every block has a server that works. Absent while that is unknown.", oneIf(m.Whole()))
	gauge("missing_blocks", "Blocks with no server that works.", float64(byServers[0]))
	gauge("single_server_blocks", "Blocks with one server that works.", float64(byServers[1]))
	gauge("min_online_servers", "The fewest working servers on any block.", float64(fewestOnline(m)))
	if m.ThroughputKnown() {
		gauge("bottleneck_tokens_per_second", "The lowest summed throughput of any block's working servers.", m.Throughput())
	}
	if estimate := m.Estimate(); estimate != nil {
		gauge("route_tokens_per_second", "The fastest route's speed, estimated from self-reported rates.", *estimate)
	}
}

func fewestOnline(m *judge.Model) int {
	return slices.MinFunc(m.Blocks, func(a, b judge.Block) int { return a.Online - b.Online }).Online
}

// peers keeps the longest-known peers when there are too many, so that a flood of new ones displaces nobody.
func (e exposition) peers(all []judge.Peer) {
	var announcing []*judge.Peer
	counts := map[judge.State]int{}
	for i := range all {
		if p := &all[i]; p.State != "" {
			announcing = append(announcing, p)
			counts[p.State]++
		}
	}
	for _, state := range judge.States() {
		e.gauge("peers", "Announcing peers by their best state.", float64(counts[state]), "state", string(state))
	}
	slices.SortStableFunc(announcing, func(a, b *judge.Peer) int { return a.FirstSeen.Compare(b.FirstSeen) })
	for _, p := range announcing[:min(len(announcing), maxPeerSeries)] {
		e.gauge("peer_online", "Whether an announcing peer is online in any model.", oneIf(p.State == judge.Online),
			"peer_id", p.ID, "name", clip(p.Name))
		for i := range p.Servers {
			e.server(&p.Servers[i])
		}
	}
}

func (e exposition) findings(name, help string, findings []finding.Finding) {
	counts := map[[2]string]int{}
	for _, f := range findings {
		counts[[2]string{string(f.Code), string(f.Severity)}]++
	}
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		e.gauge(name, help, float64(counts[kind]), "code", kind[0], "severity", kind[1])
	}
}
