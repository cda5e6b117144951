package apiv2

import (
	"net/http"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) swarmRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/swarm", Handle: s.getSwarm,
		ID: "getSwarm", Summary: "Freshness, bootstrap peers, model summaries and findings",
		Reply: swarmReply{},
	}}
}

type freshness struct {
	Source      monitor.Source `json:"source" enum:"live,demo,replay"`
	UpdatedAt   *time.Time     `json:"updated_at" doc:"When the last good crawl ended; null if there has been none."`
	Stale       bool           `json:"stale" doc:"The data is older than it should be."`
	StaleReason string         `json:"stale_reason,omitempty"`
}

func newFreshness(v *site.View) freshness {
	return freshness{v.Status.Source, httpx.TimeOrNull(v.Report.UpdatedAt), v.Report.Stale(), v.Report.StaleReason}
}

type swarmReply struct {
	Title    string        `json:"title"`
	Notice   *notice       `json:"notice,omitempty" doc:"The operator's notice, if there is one."`
	Ready    bool          `json:"ready" doc:"There is data recent enough to act on. If false, empty lists say nothing about the swarm."`
	Verdict  judge.Verdict `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown" doc:"The worst among the watched models, whatever the data's age."`
	Headline string        `json:"headline" doc:"The same in one sentence."`
	freshness
	AttemptedAt  *time.Time        `json:"attempted_at" doc:"When the latest crawl ended, good or not. Bootstrap states are of this time."`
	UpdatePeriod float64           `json:"update_period_seconds"`
	Bootstrap    []bootstrapPeer   `json:"bootstrap"`
	Newcomers    checkOutcome      `json:"newcomers" doc:"Whether the initial peers alone lead a new client to the live servers."`
	Vantages     []vantagePoint    `json:"vantage_points"`
	Models       []modelSummary    `json:"models"`
	Nodes        []spareNode       `json:"nodes_without_blocks" doc:"Nodes that are up, and idle or serving whole models."`
	Contributors []contributor     `json:"contributors"`
	Findings     []finding.Finding `json:"findings" doc:"Those of the swarm, its models and its peers, the gravest first."`
	Skipped      []seen.Skipped    `json:"skipped_records"`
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

func newBootstrapPeer(b *judge.Bootstrap) bootstrapPeer {
	return bootstrapPeer{b.PeerID, b.Online, httpx.SecondsOrNull(b.RoundTrip), httpx.List(b.Addrs), httpx.List(b.Findings)}
}

// getSwarm answers even without data, since the bootstrap peers and findings then say why there is none.
func (s *api) getSwarm(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/swarm"}, func() any {
		report := v.Report
		reply := swarmReply{
			Title: s.Title, Notice: s.notice(),
			Ready:        v.Usable(),
			freshness:    newFreshness(v),
			AttemptedAt:  httpx.TimeOrNull(report.AttemptedAt),
			UpdatePeriod: v.Status.UpdatePeriod.Seconds(),
			Bootstrap:    httpx.Each(report.Bootstrap, newBootstrapPeer),
			Newcomers:    newCheckOutcome(report.Newcomers),
			Vantages:     httpx.Each(report.Vantages, newVantagePoint),
			Models:       httpx.Each(report.Models, newModelSummary),
			Nodes:        newSpareNodes(report),
			Contributors: httpx.Each(report.Contributors, func(c *judge.Contributor) contributor { return contributor(*c) }),
			Findings:     httpx.List(slices.Collect(report.AllFindings())),
			Skipped:      httpx.List(report.Skipped),
			Monitor:      monitorStatus{s.Version, v.Status.Role, httpx.List(v.Status.Findings)},
		}
		reply.Verdict, reply.Headline = report.Headline()
		finding.Sort(reply.Findings)
		if c := report.Cost; report.HasData() {
			reply.Crawl = &crawlCost{c.Duration.Seconds(), c.Nodes, c.Keys, c.Entries, c.Calls, c.BytesSent, c.BytesReceived}
		}
		return reply
	})
}
