// Package site holds what every surface presents: the settings, the latest reports as visitors may see them,
// and the checks that visitors ask for.
package site

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// Site is one swarm's and fleet's state. It is safe for concurrent use.
type Site struct {
	// Options are normalised: BasePath is "" or like "/swarm", PublicURL has no final slash, and Logger is set.
	Options
	Proxies httpx.Proxies
	// Streams counts the open live streams.
	Streams *atomic.Int64
	// Swarms are the sites that this one lists, if it stands in front of several.
	Swarms []*Site
	// Lifetime ends at Close, and with it every stream and check.
	Lifetime context.Context
	Close    context.CancelFunc

	geo *locator
	// publishing is held while a view is replaced.
	publishing   sync.Mutex
	current      atomic.Pointer[View]
	currentFleet atomic.Pointer[FleetView]

	diagnoses, reaches *checks
	kept               *keptDiagnoses
	// successor is set once a reload has replaced the site.
	successor atomic.Pointer[Site]
}

// New returns a Site with no swarm report yet. Its error names the setting at fault.
func New(opts Options) (*Site, error) {
	opts, err := opts.normalised()
	if err != nil {
		return nil, err
	}
	if opts.InFlight == nil {
		opts.InFlight = ratelimit.NewInFlight(ratelimit.OpenFiles())
	}
	s := &Site{Options: opts, Streams: new(atomic.Int64)}
	if s.Proxies, err = httpx.ParseProxies(opts.TrustedProxies); err != nil {
		return nil, err
	}
	if s.geo, err = newLocator(opts.GeoIP, opts.Logger); err != nil {
		return nil, err
	}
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

// HasToken reports whether the request bears the operator's token.
func (s *Site) HasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.Token))
	return s.Token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
