// Package apiv2 is the monitor's own API, with the feed, the live stream and the badge.
// Each file has some routes with their handlers and types. The types are the API's contract, and their tags
// its documentation. Fields can be added, and never changed.
package apiv2

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

type api struct{ *site.Site }

// Routes returns the v2 API.
func Routes(of *site.Site) []httpx.Route {
	s := &api{of}
	return slices.Concat(
		s.swarmRoutes(),
		s.listRoutes(),
		s.modelRoutes(),
		s.askRoutes(),
		s.networkRoutes(),
		s.whatIfRoutes(),
		s.peerRoutes(),
		s.diagnoseRoutes(),
		s.reachRoutes(),
		s.eventRoutes(),
		s.feedRoutes(),
		s.historyRoutes(),
		s.outageRoutes(),
		s.fleetRoutes(),
		s.alertRoutes(),
		s.silenceRoutes(),
		s.streamRoutes(),
		s.badgeRoutes(),
	)
}
