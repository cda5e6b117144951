package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/vantage"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *api) reachRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: vantage.Route, Handle: s.getReach, Absent: s.NeedsSwarm(),
		ID: "getReach", Summary: "Which servers this monitor reaches, for monitors that use it as a vantage point",
		Reply: vantage.Reach{},
	}}
}

func (s *api) getReach(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/reach"}, func() any {
		return vantage.NewReach(v.Report, string(v.Status.Source), v.Status.UpdatePeriod)
	})
}

type vantagePoint struct {
	Label     string     `json:"label"`
	Used      bool       `json:"used" doc:"Its data counts. One that is down or stale counts neither for nor against a server."`
	Reason    string     `json:"reason,omitempty" doc:"Why it is not used."`
	UpdatedAt *time.Time `json:"updated_at" doc:"When it read the swarm; null unless it is used."`
	Reached   int        `json:"reached" doc:"How many of this swarm's servers it reaches."`
	Unreached int        `json:"unreached"`
}

func newVantagePoint(v *judge.VantagePoint) vantagePoint {
	return vantagePoint{v.Label, v.Check.Outcome == judge.Passed, v.Reason, httpx.TimeOrNull(v.Check.At), v.Reached, v.Unreached}
}

// peerPaths are the parts of a peer that say how its users get to it.
type peerPaths struct {
	ReachedFrom []sighting   `json:"reached_from" doc:"This monitor, each vantage point, and the peers that were last asked."`
	Others      checkOutcome `json:"reached_by_others" doc:"It fails if a vantage point, or every peer that was asked, does not reach it."`
	Link        linkQuality  `json:"link" doc:"The latest measurement of the path from this monitor."`
}

type sighting struct {
	Kind  string `json:"kind" enum:"monitor,vantage_point,peer"`
	Label string `json:"label,omitempty" doc:"That of the vantage point."`
	// Its Go name keeps redaction from taking the sighting for a description of that peer.
	Witness string `json:"peer_id,omitempty" doc:"The peer that was asked."`
	checkOutcome
	Code finding.Code `json:"code,omitempty" doc:"Why a monitor does not reach it."`
}

type linkQuality struct {
	checkOutcome
	RoundTrip *float64 `json:"round_trip_seconds"`
	Step      *float64 `json:"step_seconds" doc:"The time of 8 KiB there and back, which is about one token."`
}

func newPeerPaths(p *judge.Peer) peerPaths {
	own := sighting{Kind: "monitor", checkOutcome: newCheckOutcome(p.Reach)}
	if p.Reach.Outcome == judge.Failed && len(p.Findings) > 0 {
		own.Code = p.Findings[0].Code
	}
	paths := peerPaths{
		ReachedFrom: []sighting{own}, Others: newCheckOutcome(p.Others),
		Link: linkQuality{newCheckOutcome(p.Link.Check), httpx.SecondsOrNull(p.Link.RoundTrip), httpx.SecondsOrNull(p.Link.Step)},
	}
	for _, s := range p.Sightings {
		other := sighting{"peer", s.Vantage, s.Witness, newCheckOutcome(s.Check), s.Fault}
		if s.Witness == "" {
			other.Kind = "vantage_point"
		}
		paths.ReachedFrom = append(paths.ReachedFrom, other)
	}
	return paths
}

type serverUse struct {
	Reason  judge.Reason `json:"reason" enum:"on_route,as_good,not_working,no_route,speed,pings,relay,cache,span,output,off_chain"`
	Summary string       `json:"summary"`
	Advice  string       `json:"advice,omitempty"`
}

func newServerUse(s *judge.Server) serverUse {
	summary, advice := s.DescribeUse()
	return serverUse{s.Use.Reason, summary, advice}
}
