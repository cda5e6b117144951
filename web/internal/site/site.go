// Package site holds what every surface presents: the settings, the latest reports as one viewer may see them,
// and the checks that viewers ask for.
package site

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/signin"
)

// Site is one swarm's and fleet's state as one viewer sees it. There are two of each: the visitor's and the operator's.
// Every route and page is made once for each, so what it reads from its Site is what its caller may see.
// It is safe for concurrent use.
type Site struct {
	// Options are normalised: BasePath is "" or like "/swarm", PublicURL has no final slash, and Logger is set.
	// The operator's hide nothing.
	Options
	*shared
	// Operator says that the viewer has the token. It alone shows silences' reasons and the receivers, and allows changes.
	Operator bool
	// Swarms are the sites that this one lists, if it stands in front of several.
	Swarms []*Site

	current      atomic.Pointer[View]
	currentFleet atomic.Pointer[FleetView]
	// successor is set once a reload has replaced the site.
	successor atomic.Pointer[Site]
}

// shared is what the two viewers' sites have in common.
type shared struct {
	Proxies httpx.Proxies
	Gate    *signin.Gate
	// Streams counts the open live streams.
	Streams *atomic.Int64
	// Lifetime ends at Close, and with it every stream and check.
	Lifetime context.Context
	Close    context.CancelFunc

	visitor, operator *Site
	geo               *locator
	// publishing is held while a view is replaced.
	publishing sync.Mutex

	diagnoses, reaches *checks
	kept               *keptDiagnoses
}

// New returns the visitor's Site, with no swarm report yet. Its error names the setting at fault.
func New(opts Options) (*Site, error) {
	opts, err := opts.normalised()
	if err != nil {
		return nil, err
	}
	if opts.InFlight == nil {
		opts.InFlight = ratelimit.NewInFlight(ratelimit.OpenFiles())
	}
	s := &Site{Options: opts, shared: &shared{Streams: new(atomic.Int64)}}
	s.visitor, s.operator = s, &Site{Options: opts.hidingNothing(), shared: s.shared, Operator: true}
	if s.Proxies, err = httpx.ParseProxies(opts.TrustedProxies); err != nil {
		return nil, err
	}
	if s.geo, err = newLocator(opts.GeoIP, opts.Logger); err != nil {
		return nil, err
	}
	s.Gate = signin.New(opts.Token, opts.BasePath, s.Proxies)
	s.Lifetime, s.Close = context.WithCancel(context.Background())
	s.diagnoses, s.reaches = newChecks(s.Lifetime, diagnosisLimits), newChecks(s.Lifetime, reachLimits)
	s.kept = newKeptDiagnoses()
	s.Publish(nil, monitor.Status{})
	s.PublishFleet(nil)
	if opts.Fleet != nil {
		s.PublishFleet(opts.Fleet.Report())
	}
	return s, nil
}

// ForOperator returns the operator's Site. It is for the router, which alone knows who is asking.
func (s *Site) ForOperator() *Site { return s.operator }

func (s *shared) viewers() []*Site { return []*Site{s.visitor, s.operator} }

// NeedsToken refuses a visitor something that fits "… takes the operator's token".
func NeedsToken(what string) *httpx.Problem {
	return httpx.Refuse(http.StatusUnauthorized, "%s takes the operator's token, in the header Authorization: Bearer TOKEN. "+
		"It is the monitor's --token, or else the content of the file named token in its data folder.", what)
}

// Ready reports whether the monitor has what it is meant to serve.
func (s *Site) Ready(v *View) bool { return s.NoSwarm || v.Usable() }

// NeedsSwarm is the Absent of a route about the swarm.
func (s *Site) NeedsSwarm() *httpx.Problem {
	return absentIf(s.NoSwarm, "This monitor watches no swarm.")
}

// NeedsFleet is the Absent of a route about the fleet.
func (s *Site) NeedsFleet() *httpx.Problem {
	return absentIf(s.Fleet == nil, "This monitor has no backends in its config file.")
}

// NeedsHistory is the Absent of a route about the past.
func (s *Site) NeedsHistory() *httpx.Problem {
	return absentIf(s.History == nil, "This monitor keeps no history. Its operator can turn that on with --history.")
}

func absentIf(absent bool, why string) *httpx.Problem {
	if !absent {
		return nil
	}
	return httpx.Refuse(http.StatusNotFound, "%s", why)
}

// Explain returns what the caller may know of err, and logs the rest.
func (s *Site) Explain(w http.ResponseWriter, r *http.Request, err error) *httpx.Problem {
	return httpx.Explain(s.Logger, w, r, err)
}

// URL returns the absolute URL of the overview, without a final slash.
func (s *Site) URL(r *http.Request) string {
	return cmp.Or(s.PublicURL, s.Proxies.Scheme(r)+"://"+r.Host+s.BasePath)
}
