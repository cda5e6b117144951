package site

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// maxTarget is the length in bytes of the longest text that is diagnosed.
const maxTarget = 2048

// checkLimits bound the swarm traffic that visitors can cause.
type checkLimits struct {
	clientEvery, overallEvery time.Duration
	clientBurst, overallBurst int
	timeout                   time.Duration
}

var (
	diagnosisLimits = checkLimits{
		clientEvery: 5 * time.Second, clientBurst: 10,
		overallEvery: time.Second, overallBurst: 30,
		timeout: 25 * time.Second,
	}
	// A starting Petals server asks every 15 s and waits 10 s, and one address can have a rack of them.
	reachLimits = checkLimits{
		clientEvery: time.Second, clientBurst: 20,
		overallEvery: 200 * time.Millisecond, overallBurst: 60,
		timeout: 8500 * time.Millisecond,
	}
)

// checkGrace is how long a check has to return once its time is up.
const checkGrace = 300 * time.Millisecond

// checks runs checks on demand. Requests for one target share a check, and only the one that starts it is counted.
type checks struct {
	checkLimits
	lifetime context.Context

	mu      sync.Mutex
	running map[string]*check
	overall *rate.Limiter
	clients *ratelimit.PerClient
}

type check struct {
	done   chan struct{}
	result doctor.Diagnosis
}

func newChecks(lifetime context.Context, limits checkLimits) *checks {
	return &checks{
		checkLimits: limits,
		lifetime:    lifetime,
		running:     map[string]*check{},
		overall:     rate.NewLimiter(rate.Every(limits.overallEvery), limits.overallBurst),
		clients:     ratelimit.New(limits.clientEvery, limits.clientBurst),
	}
}

// caller is who asks for a check. The operator is not limited.
type caller struct {
	addr     netip.Addr
	operator bool
}

type checkFunc func(ctx context.Context, target string) doctor.Diagnosis

// start returns the target's running check, which it starts if need be. The check outlives the request,
// because others may be waiting for it.
func (c *checks) start(from caller, target string, run checkFunc) (*check, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared := c.running[target]; shared != nil {
		return shared, nil
	}
	if !from.operator {
		if err := c.admit(from.addr); err != nil {
			return nil, err
		}
	}
	started := &check{done: make(chan struct{})}
	c.running[target] = started
	go func() {
		ctx, cancel := context.WithTimeout(c.lifetime, c.timeout)
		defer cancel()
		started.result = run(ctx, target)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, target)
		close(started.done)
	}()
	return started, nil
}

// admit counts one check against both limits, or against neither.
func (c *checks) admit(addr netip.Addr) error {
	if c.clients.Exhausted(addr) {
		return httpx.Refuse(http.StatusTooManyRequests, "You have asked for too many checks. Try again in a few seconds.").RetryAfter(c.clientEvery)
	}
	if !c.overall.Allow() {
		return httpx.Refuse(http.StatusTooManyRequests, "The monitor is busy with other visitors' checks. Try again in a few seconds.").RetryAfter(c.overallEvery)
	}
	c.clients.Spend(addr)
	return nil
}

// check waits for a check of the target, and returns it whole, for the caller to redact. A check that could not be made is an error.
func (s *Site) check(r *http.Request, c *checks, target string, run checkFunc) (doctor.Diagnosis, error) {
	running, err := c.start(caller{s.Proxies.Client(r), s.Operator}, target, run)
	if err != nil {
		return doctor.Diagnosis{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), c.timeout+checkGrace)
	defer cancel()
	select {
	case <-running.done:
	case <-ctx.Done():
		return doctor.Diagnosis{}, notChecked("The check did not end in time.")
	}
	d := running.result
	switch {
	case d.PeerID == "" && len(d.Findings) > 0 && d.Findings[0].Code == finding.AddressInvalid:
		return d, nil // the finding has the correction
	case !d.Checked:
		return doctor.Diagnosis{}, notChecked(Cause(s.shownDiagnosis(d).Findings).Summary())
	}
	return d, nil
}

func notChecked(why string) *httpx.Problem {
	return httpx.Refuse(http.StatusServiceUnavailable, "The monitor could not check the peer. %s", why).RetryAfter(15 * time.Second)
}

var errNoChecker = httpx.Refuse(http.StatusServiceUnavailable, "This monitor is not connected to a swarm, so it cannot check peers.")

// diagnose checks a peer ID for anyone, and anything else for the operator. Its errors are problems.
func (s *Site) diagnose(r *http.Request, target string) (doctor.Diagnosis, error) {
	target = strings.TrimSpace(target)
	id, plain := ParsePeerID(target)
	var err error
	switch {
	case plain:
		target = id
	case target == "":
		err = httpx.Refuse(http.StatusBadRequest, "Give a peer ID to check.")
	case len(target) > maxTarget:
		err = httpx.Refuse(http.StatusBadRequest, "The target is over %d bytes long.", maxTarget)
	case s.Operator:
	default:
		err = httpx.Refuse(http.StatusUnauthorized, "Checking an address takes the operator's token. Without it, give the peer ID after the last /p2p/.")
	}
	switch {
	case err != nil:
		return doctor.Diagnosis{}, err
	case s.Checker == nil:
		return doctor.Diagnosis{}, errNoChecker
	}
	return s.check(r, s.diagnoses, target, s.Checker.Diagnose)
}

// Reach only connects to a peer. Its errors are problems.
func (s *Site) Reach(r *http.Request, peerID string) (doctor.Diagnosis, error) {
	if s.Checker == nil {
		return doctor.Diagnosis{}, errNoChecker
	}
	d, err := s.check(r, s.reaches, peerID, s.Checker.Reach)
	return s.shownDiagnosis(d), err
}

// ErrBadPeerID refuses text that was given as a peer ID.
var ErrBadPeerID = httpx.Refuse(http.StatusBadRequest, "That is not a peer ID. Give the whole ID from the server's log; it starts with 12D3KooW or Qm.")

// ParsePeerID returns a typed peer ID in base58.
func ParsePeerID(typed string) (id string, ok bool) {
	if len(typed) > maxTarget {
		return "", false
	}
	parsed, addr, err := probe.ParseTarget(typed)
	return parsed.String(), err == nil && addr == nil
}

// Cause returns the first of a failed check's findings.
func Cause(findings []finding.Finding) finding.Finding {
	if len(findings) == 0 {
		return finding.New(finding.DialFailed, finding.Facts{})
	}
	return findings[0]
}

// PeerIDParam is the wildcard of a route about one peer.
var PeerIDParam = httpx.Param{Name: "peer_id", Doc: "A peer ID.", Required: true}
