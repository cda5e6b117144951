package site

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// SwarmPath returns the path, below the base path, of a swarm that is one of several.
func SwarmPath(name string) string { return "/swarms/" + name }

// List adds a swarm to those that s stands in front of. If they have one token, they have one sign-in.
func (s *Site) List(swarm *Site) {
	s.visitor.Swarms = append(s.visitor.Swarms, swarm.visitor)
	s.operator.Swarms = append(s.operator.Swarms, swarm.seenWith(s.Token))
	if swarm.Token == s.Token {
		swarm.Gate = s.Gate
	}
}

// seenWith returns the Site for someone who was admitted with a token, elsewhere or earlier.
func (s *Site) seenWith(token string) *Site {
	if token == s.Token {
		return s.operator
	}
	return s.visitor
}

// IsList reports whether the site stands in front of several swarms, and watches nothing itself.
func (s *Site) IsList() bool { return len(s.Swarms) > 0 }

// ElsewhereInList is the answer of a list of swarms to a request for what only each of them has.
func (s *Site) ElsewhereInList() *httpx.Problem {
	return httpx.Refuse(http.StatusNotFound, "This monitor watches several swarms. Each has its routes under a path of its own, such as %s/.", s.Swarms[0].BasePath)
}

// Headline judges the watched models of a view, or the fleet where no swarm is watched.
func (s *Site) Headline(v *View) (judge.Verdict, string) {
	if f := s.FleetView(); s.NoSwarm && f.Report != nil {
		verdict, headline := f.Report.Headline()
		if verdict == fleet.Starting {
			return judge.Unknown, headline
		}
		return judge.Verdict(verdict), headline // the others have the same names
	}
	return v.Report.Headline()
}
