package alert

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
)

const (
	// tick is how often the fleet's last report is judged again, and retries are looked at.
	tick = 5 * time.Second
	// A failed delivery is tried again after firstRetry, then at doubling intervals up to lastRetry.
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
	// maxBatch is more messages than one delivery takes.
	maxBatch = 32
)

// term is one spell as the leader. One goroutine owns it; deliveries only report back.
type term struct {
	*Engine
	as       role
	state    *keeper
	lines    map[string]*line
	outcomes chan outcome

	swarmAt, fleetAt time.Time
	baseline         event.Baseline
	warned           map[faultKey]bool
}

// line is the state of deliveries to one receiver.
type line struct {
	busy bool
	// backoff is zero while deliveries succeed.
	backoff time.Duration
	retryAt time.Time
}

type outcome struct {
	receiver string
	sent     []message
	err      error
}

func newTerm(e *Engine, as role, state *keeper) *term {
	t := &term{
		Engine: e, as: as, state: state,
		lines: map[string]*line{}, outcomes: make(chan outcome, len(e.receivers)), warned: map[faultKey]bool{},
	}
	for _, r := range e.receivers {
		t.lines[r.name] = &line{}
	}
	return t
}

// run decides, saves and then sends, so that a crash can repeat a message but not lose one.
func (t *term) run(ctx context.Context) {
	t.state.begin(ctx, t.as.fence)
	sending, stop := context.WithCancel(ctx)
	var deliveries sync.WaitGroup
	defer func() {
		stop()
		deliveries.Wait()
		for len(t.outcomes) > 0 {
			if o := <-t.outcomes; o.err == nil {
				t.record(o)
			}
		}
		t.state.end(context.WithoutCancel(ctx))
	}()

	ticks := time.Tick(tick)
	for {
		backlog, latest, ok := t.take(t.as)
		if !ok {
			return
		}
		for _, o := range backlog {
			t.judge(o)
		}
		if time.Since(t.fleetAt) >= tick {
			t.judge(observation{at: time.Now(), fleet: latest})
		}
		t.state.sync(ctx)
		if !t.publish(t.as, t.faults()) || ctx.Err() != nil {
			return
		}
		t.dispatch(sending, &deliveries)

		select {
		case <-t.wake:
		case <-ticks:
		case o := <-t.outcomes:
			if o.err == nil || ctx.Err() == nil {
				t.record(o)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (t *term) judge(o observation) {
	var read reading
	var last *time.Time
	longest := 2 * (tick + storeTimeout) // of the time between two readings that counts as watched
	switch {
	case o.swarm != nil:
		read, last = judgeSwarm(o.swarm, t.rules), &t.swarmAt
		longest = 2*t.period + o.swarm.Cost.Duration
		var events []event.Event
		t.baseline, events = event.Compare(t.baseline, o.swarm)
		read.addCauses(events)
	case o.fleet != nil:
		read, last = judgeFleet(o.fleet, t.rules, t.state.ledger.expectedEndpoints(o.at)), &t.fleetAt
	default:
		return
	}
	var elapsed time.Duration
	if !last.IsZero() {
		elapsed = min(max(0, o.at.Sub(*last)), longest)
	}
	*last = o.at
	t.state.ledger.decide(t.swarm, t.rules, read, o.at, elapsed)
	t.warnOfUnmatched(read)
}

// warnOfUnmatched makes a misspelt name known, which would otherwise be a rule that never fires.
func (t *term) warnOfUnmatched(read reading) {
	for _, kind := range read.kinds {
		for _, name := range named(t.rules, kind) {
			matches := func(c condition) bool { return c.kind == kind && c.answersTo(name) }
			key := faultKey{kind, name}
			if !t.warned[key] && !slices.Contains(read.blind, kind) && !slices.ContainsFunc(read.conditions, matches) {
				t.warned[key] = true
				t.log.Warn("an alert rule names something that the monitor does not list", "when", kind, "name", name)
			}
		}
	}
}

func (t *term) dispatch(ctx context.Context, deliveries *sync.WaitGroup) {
	for _, r := range t.receivers {
		l, queue := t.lines[r.name], t.state.ledger.Outbox[r.name]
		if l.busy || len(queue) == 0 || time.Now().Before(l.retryAt) {
			continue
		}
		l.busy = true
		batch := slices.Clone(queue[:min(len(queue), maxBatch)])
		deliveries.Go(func() {
			sent, err := r.deliver(ctx, batch)
			t.outcomes <- outcome{r.name, sent, err}
		})
	}
}

func (t *term) record(o outcome) {
	l := t.lines[o.receiver]
	if o.err != nil {
		if l.backoff == 0 {
			t.log.Warn("cannot deliver alerts; will keep trying", "receiver", o.receiver, "error", o.err)
		}
		backoff := min(max(2*l.backoff, firstRetry), lastRetry)
		*l = line{backoff: backoff, retryAt: time.Now().Add(backoff)}
		return
	}
	if l.backoff > 0 {
		t.log.Info("alerts are delivered again", "receiver", o.receiver)
	}
	*l = line{}
	for _, m := range o.sent {
		t.log.Info("sent an alert", "receiver", o.receiver, "id", m.ID, "status", m.Status, "title", m.Title)
	}
	t.state.ledger.delivered(o.receiver, o.sent)
}

// faults leaves the errors to the log, since findings are public.
func (t *term) faults() []finding.Finding {
	var findings []finding.Finding
	for _, r := range t.receivers {
		switch {
		case t.lines[r.name].backoff == 0:
		case len(t.state.ledger.Outbox[r.name]) == maxQueued:
			findings = append(findings, finding.New(finding.AlertsFailing,
				"Alerts cannot be delivered to %s. Only the newest %d are kept.", r.name, maxQueued))
		default:
			findings = append(findings, finding.New(finding.AlertsFailing, "Alerts cannot be delivered to %s.", r.name))
		}
	}
	if t.state.failing {
		f := finding.New(finding.AlertsFailing, "The alert state cannot be read or saved. Alerts are sent, but a restart can repeat or lose some.")
		f.Advice = "Look in the monitor's log for the cause, and check the database or the data folder. The monitor keeps trying."
		findings = append(findings, f)
	}
	return findings
}
