package web

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// The v2 types are the API's contract, and their tags its documentation. Fields can be added, and never changed.

type freshness struct {
	Source      monitor.Source `json:"source" enum:"live,demo,replay"`
	UpdatedAt   *time.Time     `json:"updated_at" doc:"When the last good crawl ended; null if there has been none."`
	Stale       bool           `json:"stale" doc:"The data is older than it should be."`
	StaleReason string         `json:"stale_reason,omitempty"`
}

func (v *view) freshness() freshness {
	return freshness{v.status.Source, timeOrNull(v.report.UpdatedAt), v.report.Stale(), v.report.StaleReason}
}

type swarmReply struct {
	Title    string         `json:"title"`
	Ready    bool           `json:"ready" doc:"There is data recent enough to act on. If false, empty lists say nothing about the swarm."`
	Verdict  health.Verdict `json:"verdict" enum:"healthy,degraded,broken,unknown" doc:"The worst among the watched models, whatever the data's age."`
	Headline string         `json:"headline" doc:"The same in one sentence."`
	freshness
	AttemptedAt  *time.Time        `json:"attempted_at" doc:"When the latest crawl ended, good or not. Bootstrap states are of this time."`
	UpdatePeriod float64           `json:"update_period_seconds"`
	Bootstrap    []bootstrapPeer   `json:"bootstrap"`
	Models       []modelSummary    `json:"models"`
	Contributors []contributor     `json:"contributors"`
	Findings     []finding.Finding `json:"findings" doc:"Those of the swarm, its models and its peers, the gravest first."`
	Skipped      []health.Skipped  `json:"skipped_records"`
	Crawl        *crawlCost        `json:"crawl" doc:"What the last good crawl took."`
	Monitor      monitorStatus     `json:"monitor"`
}

type monitorStatus struct {
	Version  string            `json:"version"`
	Role     monitor.Role      `json:"role" enum:"standalone,leader,follower,isolated"`
	Findings []finding.Finding `json:"findings" doc:"Faults of the monitor's own services."`
}

type bootstrapPeer struct {
	PeerID    string            `json:"peer_id"`
	Online    bool              `json:"online" doc:"It answered a DHT call."`
	RoundTrip *float64          `json:"round_trip_seconds"`
	Addresses []string          `json:"addresses"`
	Findings  []finding.Finding `json:"findings"`
}

type contributor struct {
	Name   string `json:"name"`
	Blocks int    `json:"blocks"`
}

type crawlCost struct {
	Seconds       float64 `json:"seconds"`
	Nodes         int     `json:"nodes" doc:"Nodes that answered."`
	Keys          int     `json:"keys"`
	Entries       int     `json:"entries"`
	Calls         int64   `json:"calls"`
	BytesSent     int64   `json:"bytes_sent"`
	BytesReceived int64   `json:"bytes_received"`
}

type modelSummary struct {
	Prefix          string         `json:"prefix" doc:"The DHT prefix, by which other routes take the model."`
	Name            string         `json:"name"`
	Repository      string         `json:"repository"`
	NumBlocks       int            `json:"num_blocks"`
	Official        bool           `json:"official" doc:"Configured by the operator."`
	Limited         bool           `json:"limited"`
	Watched         bool           `json:"watched" doc:"Official, or any model if none is."`
	Verdict         health.Verdict `json:"verdict" enum:"healthy,degraded,broken,unknown"`
	ServerCounts    serverCounts   `json:"server_counts"`
	Missing         []health.Range `json:"missing" doc:"Half-open ranges of blocks that were read and have no online server."`
	Unanswered      []health.Range `json:"unanswered" doc:"Ranges that no node answered for, and on which no online server is known."`
	TokensPerSecond *float64       `json:"tokens_per_second" doc:"That of the fastest route; null if there is none."`
}

type serverCounts struct {
	Online      int `json:"online"`
	Joining     int `json:"joining"`
	Offline     int `json:"offline"`
	Unreachable int `json:"unreachable"`
}

type modelReply struct {
	modelSummary
	freshness
	Blocks       []blockCoverage   `json:"blocks" doc:"One for each block, in order."`
	SingleServer []hop             `json:"single_server" doc:"Ranges that one departure would take down."`
	Bottleneck   health.Range      `json:"bottleneck" doc:"The first run of blocks with the lowest throughput."`
	FastestRoute *route            `json:"fastest_route" doc:"Null unless every block has an online server."`
	Servers      []serverSpan      `json:"servers"`
	Findings     []finding.Finding `json:"findings"`
}

type blockCoverage struct {
	Online     int     `json:"online"`
	Joining    int     `json:"joining"`
	Throughput float64 `json:"throughput" doc:"Tokens a second, summed over online and joining servers."`
	Unanswered bool    `json:"unanswered,omitempty" doc:"No node answered for the block, so the figures may be too low."`
}

type hop struct {
	PeerID string `json:"peer_id"`
	health.Range
}

type route struct {
	TokensPerSecond float64 `json:"tokens_per_second" doc:"An estimate from self-reported rates and pings."`
	Hops            []hop   `json:"hops"`
}

type serverSpan struct {
	PeerID string `json:"peer_id"`
	Model  string `json:"model"`
	health.Range
	State     health.State      `json:"state" enum:"online,joining,offline,unreachable"`
	Capped    bool              `json:"capped" doc:"Reached only through a relay too tightly capped for inference."`
	Announced serverInfo        `json:"announced"`
	Extra     map[string]string `json:"extra,omitempty" doc:"Announced fields that Petals does not define, printed for display."`
	PingsToMe pings             `json:"pings_to_me"`
}

type placementReply struct {
	Model string `json:"model"`
	health.Range
	Command string `json:"command" doc:"A shell command that starts a Petals server on these blocks."`
	freshness
}

type peerReply struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name"`
	State  string `json:"state" enum:"online,joining,offline,unreachable,not_announcing,departed,unknown" doc:"The best state among its servers. Unknown means absent from the last crawl, and not seen to leave."`
	freshness
	Bootstrap   bool              `json:"bootstrap"`
	Servers     []serverSpan      `json:"servers"`
	LastSpans   []lastSpan        `json:"last_spans,omitempty" doc:"What a peer without servers last served."`
	Addresses   []string          `json:"addresses"`
	Connected   []string          `json:"connected" doc:"The addresses of the monitor's open connections to it."`
	Location    *location         `json:"location"`
	Probed      bool              `json:"probed" doc:"The last good crawl checked it."`
	Relayed     bool              `json:"relayed" doc:"That check went through a relay."`
	RoundTrip   *float64          `json:"round_trip_seconds"`
	FirstSeen   *time.Time        `json:"first_seen"`
	LastSeen    *time.Time        `json:"last_seen"`
	Findings    []finding.Finding `json:"findings" doc:"The gravest first. For a departed peer, the last that it had."`
	LastFailure *health.Failure   `json:"last_failure" doc:"Its latest failed probe, even if it has recovered."`
}

type diagnoseRequest struct {
	Target string `json:"target" doc:"A peer ID or, with the operator's token, a multiaddr."`
}

func newModelSummary(m *health.Model) modelSummary {
	summary := modelSummary{
		Prefix:       m.Prefix,
		Name:         m.Name,
		Repository:   m.Repository,
		NumBlocks:    m.NumBlocks,
		Official:     m.Official,
		Limited:      m.Limited,
		Watched:      m.Watched,
		Verdict:      m.Verdict,
		ServerCounts: serverCounts{m.Count(health.Online), m.Count(health.Joining), m.Count(health.Offline), m.Count(health.Unreachable)},
		Missing:      list(m.Missing),
		Unanswered:   list(m.Unanswered),
	}
	if m.FastestRoute != nil {
		summary.TokensPerSecond = &m.FastestRoute.TokensPerSecond
	}
	return summary
}

func newBootstrapPeer(b *health.Bootstrap) bootstrapPeer {
	return bootstrapPeer{b.PeerID, b.Online, secondsOrNull(b.RoundTrip), list(b.Addrs), list(b.Findings)}
}

func newHop(h *health.Hop) hop { return hop(*h) }

func newServerSpan(s *health.Server) serverSpan {
	return serverSpan{s.PeerID, s.Model, s.Range, s.State, s.Capped, newServerInfo(s.Info), s.Info.Extra, newPings(s.PingsToMe)}
}

func secondsOrNull(d time.Duration) *float64 {
	if d == 0 {
		return nil
	}
	return new(d.Seconds())
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
