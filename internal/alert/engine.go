package alert

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// maxBacklog bounds the reports that wait while the state store is slow. The oldest go first.
const maxBacklog = 16

// Engine raises and delivers alerts while it leads. Only Run blocks; any goroutine can call the other methods.
type Engine struct {
	swarm     string
	period    time.Duration
	rules     []rule
	receivers []*receiver
	store     Store
	log       *slog.Logger
	wake      chan struct{}

	mu   sync.Mutex
	role role
	// backlog has the reports that Run has not taken yet.
	backlog []observation
	// fleet is kept while standing by too, since the next one comes only with a change.
	fleet    *fleet.Report
	findings []finding.Finding
}

type role struct {
	leading bool
	fence   int64
	// changes tells a second spell as the leader from the first.
	changes int
}

// observation holds one of the two reports.
type observation struct {
	at    time.Time
	swarm *health.Report
	fleet *fleet.Report
}

// New returns an engine that stands by. swarm is the name that messages carry, and period the time between crawls.
// Without receivers, the engine does nothing and store can be nil.
func New(config Config, swarm string, period time.Duration, store Store, log *slog.Logger) (*Engine, error) {
	receivers, rules, err := config.compile()
	if err != nil {
		return nil, err
	}
	return &Engine{swarm: swarm, period: period, rules: rules, receivers: receivers, store: store, log: log, wake: make(chan struct{}, 1)}, nil
}

// Lead loads the saved state and starts alerting. The fence is zero without an election. A repeated call does nothing.
func (e *Engine) Lead(fence int64) { e.become(true, fence) }

// StandBy stops alerting, and leaves undelivered messages to the next leader.
func (e *Engine) StandBy() { e.become(false, 0) }

func (e *Engine) become(leading bool, fence int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.receivers) == 0 || e.role.leading == leading && e.role.fence == fence {
		return
	}
	e.role, e.backlog, e.findings = role{leading, fence, e.role.changes + 1}, nil, nil
	e.signal()
}

// Observe takes the result of a crawl, stale or not.
func (e *Engine) Observe(r *health.Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.enqueue(observation{at: time.Now(), swarm: r})
}

// ObserveFleet takes the fleet's report, which holds until the next one.
func (e *Engine) ObserveFleet(r *fleet.Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fleet = r
	e.enqueue(observation{at: time.Now(), fleet: r})
}

// Findings names the receivers that fail, and a failing state store. They are fit for a public page.
func (e *Engine) Findings() []finding.Finding {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.findings)
}

func (e *Engine) enqueue(o observation) {
	if !e.role.leading {
		return
	}
	if len(e.backlog) == maxBacklog {
		// A busy fleet must not push out the much rarer crawls.
		i := max(0, slices.IndexFunc(e.backlog, func(o observation) bool { return o.fleet != nil }))
		e.backlog = slices.Delete(e.backlog, i, i+1)
	}
	e.backlog = append(e.backlog, o)
	e.signal()
}

func (e *Engine) signal() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, and then saves the state.
func (e *Engine) Run(ctx context.Context) {
	state := &keeper{store: e.store, log: e.log, receivers: receiverNames(e.receivers), ledger: newLedger()}
	for ctx.Err() == nil {
		e.mu.Lock()
		current := e.role
		e.mu.Unlock()
		if current.leading {
			newTerm(e, current, state).run(ctx)
			continue
		}
		select {
		case <-e.wake:
		case <-ctx.Done():
		}
	}
}

// take returns the backlog and the latest fleet report, unless the role has changed.
func (e *Engine) take(as role) (backlog []observation, latest *fleet.Report, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.role != as {
		return nil, nil, false
	}
	backlog, e.backlog = e.backlog, nil
	return backlog, e.fleet, true
}

// publish sets the findings, unless the role has changed.
func (e *Engine) publish(as role, findings []finding.Finding) (ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.role == as {
		e.findings = findings
	}
	return e.role == as
}
