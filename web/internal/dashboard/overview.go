package dashboard

import (
	"slices"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// The overview shows this much, so that its size does not grow with the swarm's troubles.
const (
	overviewFindingGroups = 6
	overviewFindingsEach  = 3
	overviewContributors  = 10
)

var overviewKey = httpx.Key{Route: "overview page"}

func (s *dashboard) routeOverview() {
	s.mux.Handle("GET /{$}", s.cachedOr(overviewKey, s.withParams(s.getOverview, nil)))
	s.route("GET /findings", getFindingsPage, httpx.Param{Name: "code"}, severityParam, pageParam)
}

func (s *dashboard) getOverview(v visit) error {
	return v.renderOnce(overviewKey, func() templ.Component {
		report := v.view.Report
		findings := slices.Collect(report.AllFindings())
		groups := groupFindings(findings, overviewFindingsEach)
		o := templates.Overview{
			Servers:      map[judge.Condition]int{},
			Findings:     groups[:min(len(groups), overviewFindingGroups)],
			AllFindings:  len(findings),
			Contributors: topContributors(report),
		}
		o.Verdict, o.Headline = report.Headline()
		for i := range report.Peers {
			o.Servers[countedAs(&report.Peers[i])]++
		}
		past := s.readPast(v)
		defer past.close()
		o.Events = past.latestEvents(history.Filter{})
		var subjects []subject.Subject
		for _, b := range report.Bootstrap {
			subjects = append(subjects, subject.Bootstrap(b.PeerID))
		}
		for i := range report.Models {
			subjects = append(subjects, subject.Model(report.Models[i].Prefix))
		}
		o.Uptime = past.lastDay(subjects)
		return v.page.Overview(o)
	})
}

// countedAs goes by the standing of a peer's servers, since one that says it is online need not work.
func countedAs(peer *judge.Peer) judge.Condition {
	counted := judge.Condition(peer.State)
	for i := range peer.Servers {
		switch s := &peer.Servers[i]; {
		case s.State != judge.Online:
		case s.Works():
			return templates.Working
		default:
			counted = s.Condition()
		}
	}
	return counted
}

// topContributors leaves out names that are blank.
func topContributors(r *judge.Report) []judge.Contributor {
	top := slices.DeleteFunc(slices.Clone(r.Contributors), func(c judge.Contributor) bool { return templates.Label(c.Name) == "" })
	return top[:min(len(top), overviewContributors)]
}
