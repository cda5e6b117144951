package alert

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxBacklog bounds the lists that wait while the store is slow. The oldest go first.
const maxBacklog = 16

// Options connects an Engine to the rest of the monitor.
type Options struct {
	// Swarm is the name that messages carry.
	Swarm      string
	Store      Store
	Leadership *leader.State
	Log        *slog.Logger
	// Copy, if set, keeps the state and the silences on this machine too, for when the Store is out of reach.
	Copy Files
	// Handovers is set if other instances can lead.
	Handovers Handovers
	// Detached means that this instance never leads, and that its Store is not the leader's.
	// It then knows of no alert, and takes no silence.
	Detached bool
	// OnChange, if set, is called when what Overview or Findings return has changed. It must not block.
	OnChange func()
}

// Engine raises and delivers alerts while this instance leads, and shows the leader's while it does not.
// Any goroutine can call its methods. Only Run and those with a context block.
type Engine struct {
	options  Options
	settings atomic.Pointer[settings]
	silences *silenceList
	shown    atomic.Pointer[shown]
	wake     chan struct{}

	mu sync.Mutex
	// backlog has what Run has not taken yet.
	backlog []observation
	// fleet is the fleet's latest, which holds until the next one. It is kept while standing by too.
	fleet *subject.Lists
}

// observation is a source's lists.
type observation struct {
	*subject.Lists
	// at is by this process's clock, and term is the one in which it came.
	at   time.Time
	term *leader.Term
}

// New returns an engine that does nothing until Run. Without receivers, it still shows the alerts of the default rules.
func New(config Config, options Options) (*Engine, error) {
	if options.OnChange == nil {
		options.OnChange = func() {}
	}
	e := &Engine{
		options: options, silences: newSilenceList(options),
		wake: make(chan struct{}, 1),
	}
	e.shown.Store(&shown{})
	return e, e.Reconfigure(config)
}

// Reconfigure applies new receivers, rules and heartbeat, unless they are invalid. Open alerts, silences and the
// queues of receivers that keep their names all stay. A new receiver is told of the open alerts.
func (e *Engine) Reconfigure(config Config) error {
	compiled, err := config.compile()
	if err != nil {
		return err
	}
	e.settings.Store(compiled)
	e.signal()
	return nil
}

// Observe takes what a source says. It returns the function for the same lists' Planned.
func (e *Engine) Observe(lists subject.Lists) func(subject.Status) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	o := observation{Lists: &lists, at: time.Now(), term: e.options.Leadership.Term()}
	if lists.Source == subject.Fleet {
		e.fleet = &lists
	}
	if o.term != nil {
		if len(e.backlog) == maxBacklog {
			// A busy fleet must not push out the much rarer crawls.
			i := max(0, slices.IndexFunc(e.backlog, func(o observation) bool { return o.Source == subject.Fleet }))
			e.backlog = slices.Delete(e.backlog, i, i+1)
		}
		e.backlog = append(e.backlog, o)
		e.signal()
	}
	return e.plannedWork(o)
}

// Findings names the receivers that fail, and a failing store or heartbeat. They are fit for a public page.
func (e *Engine) Findings() []finding.Finding {
	if last := e.shown.Load(); last.term == e.options.Leadership.Term() {
		return slices.Clone(last.findings)
	}
	return nil
}

func (e *Engine) signal() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, and then saves the state.
func (e *Engine) Run(ctx context.Context) {
	persisted := newPersistedState(e.options)
	for ctx.Err() == nil {
		if term, over := e.options.Leadership.Watch(); term != nil {
			newLeaderLoop(e, term, persisted).run(ctx, over)
		} else {
			e.follow(ctx, over, persisted)
		}
	}
}

// take returns this term's backlog, and the fleet's latest lists if there are any.
func (e *Engine) take(term *leader.Term) (backlog []observation, fleet *subject.Lists) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.options.Leadership.Term() != term {
		return nil, nil // the backlog may be the next term's
	}
	backlog, e.backlog = e.backlog, nil
	return slices.DeleteFunc(backlog, func(o observation) bool { return o.term != term }), e.fleet
}

// follow shows what the leader saves, until ctx ends or over is closed.
func (e *Engine) follow(ctx context.Context, over <-chan struct{}, persisted *persistedState) {
	// A read that hangs must not hold up a new term.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-over:
			cancel()
		case <-ctx.Done():
		}
	}()
	for ticks := time.Tick(slowestTick); ctx.Err() == nil; {
		if !e.options.Detached {
			e.showSaved(ctx, persisted)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (e *Engine) showSaved(ctx context.Context, persisted *persistedState) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := persisted.follow(ctx); err != nil { // the store's own finding and log line have the cause
		e.show(&shown{})
		return
	}
	e.refreshSilences(ctx)
	e.show(e.describe(persisted.state, nil))
}
