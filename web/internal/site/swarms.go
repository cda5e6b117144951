package site

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// SwarmPath returns the path, below the base path, of a swarm that is one of several.
func SwarmPath(name string) string { return "/swarms/" + name }

// IsList reports whether the site stands in front of several swarms, and watches nothing itself.
func (s *Site) IsList() bool { return len(s.Swarms) > 0 }

// ElsewhereInList is the answer of a list of swarms to a request for what only each of them has.
func (s *Site) ElsewhereInList() *httpx.Problem {
	return httpx.Refuse(http.StatusNotFound, "This monitor watches several swarms. Each has its routes under a path of its own, such as %s/.", s.Swarms[0].BasePath)
}

// Headline judges the watched models of a view, or the fleet where no swarm is watched.
func (s *Site) Headline(v *View) (health.Verdict, string) {
	if f := s.FleetView(); s.NoSwarm && f.Report != nil {
		verdict, headline := f.Report.Headline()
		if verdict == fleet.Starting {
			return health.Unknown, headline
		}
		return health.Verdict(verdict), headline // the others have the same names
	}
	return v.Report.Headline()
}
