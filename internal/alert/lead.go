package alert

import (
	"context"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// At each tick, the fleet's last lists are judged again, and retries and silences are looked at.
// Ticks come faster than the slowest only for rules with short delays.
const fastestTick, slowestTick = time.Second, 5 * time.Second

// lateTick is how late a tick must be to show that the monitor was frozen.
const lateTick = 2 * time.Second

// leaderLoop does the leader's work for one term. One goroutine owns it; deliveries only report back.
type leaderLoop struct {
	engine *Engine
	term   *leader.Term
	began  time.Time
	// settings are those that the state has been brought in line with.
	settings   *settings
	state      *persistedState
	dispatcher *dispatcher
	heartbeats *heartbeatCaller

	// judgedAt has the time of each source's last round.
	judgedAt map[subject.Source]time.Time
	// unlisted has the names in rules that each source does not list. Such a rule never fires.
	unlisted map[subject.Source][]unlistedName
	warned   faultlog.Latches[alertKey]
}

func newLeaderLoop(e *Engine, term *leader.Term, state *persistedState) *leaderLoop {
	return &leaderLoop{
		engine: e, term: term, began: time.Now(), settings: &settings{}, state: state,
		dispatcher: newDispatcher(e.options.Log), heartbeats: &heartbeatCaller{log: e.options.Log},
		judgedAt: map[subject.Source]time.Time{}, unlisted: map[subject.Source][]unlistedName{}, warned: faultlog.Latches[alertKey]{},
	}
}

// run decides, saves and then sends, so that a crash can repeat a message but not lose one.
// It returns when ctx ends or over is closed.
func (l *leaderLoop) run(ctx context.Context, over <-chan struct{}) {
	l.state.beginTerm(ctx, l.term)
	sending, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		l.heartbeats.wait()
		l.dispatcher.finish(l.state.state)
		l.dispatcher.settle(l.settings.receivers, l.state.state)
		l.state.endTerm(context.WithoutCancel(ctx))
	}()

	ticker := time.NewTicker(slowestTick)
	defer ticker.Stop()
	for ticked := true; ; {
		if ticked {
			l.state.takeOver(ctx)
		}
		if l.applySettings() {
			ticker.Reset(l.settings.tick())
		}
		l.judgeNew(ctx, sending, ticked)
		l.dispatcher.settle(l.settings.receivers, l.state.state)
		l.state.sync(ctx)
		if l.engine.options.Leadership.Term() != l.term || ctx.Err() != nil {
			return
		}
		l.show()
		l.dispatcher.start(sending, l.settings.receivers, l.state.state)

		ticked = false
		waitBegan := time.Now()
		select {
		case <-l.engine.wake:
		case <-ticker.C:
			ticked = true
		case o := <-l.dispatcher.outcomes:
			if o.err != nil && ctx.Err() != nil { // it was cut short, which is not the receiver's fault
				delete(l.dispatcher.busy, o.to)
				return
			}
			l.dispatcher.record(o, l.state.state)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
		l.noteWait(time.Since(waitBegan))
	}
}

// noteWait leaves a wait out of the fleet's delays if it ran well past the tick. The monitor then stood still,
// and the last lists say nothing of that time.
func (l *leaderLoop) noteWait(waited time.Duration) {
	if waited > l.settings.tick()+lateTick {
		delete(l.judgedAt, subject.Fleet)
	}
}

// tick is a quarter of the shortest delay, within bounds.
func (s *settings) tick() time.Duration {
	tick := slowestTick
	for _, r := range s.rules {
		if r.delay > 0 {
			tick = min(tick, r.delay/4)
		}
	}
	return max(tick, fastestTick)
}

// applySettings brings the state in line with the latest settings, and reports whether they are new.
func (l *leaderLoop) applySettings() (changed bool) {
	latest := l.engine.settings.Load()
	if changed = latest != l.settings; changed {
		l.dispatcher.retryChanged(l.settings.receivers, latest.receivers)
	}
	if changed || l.state.adopted {
		l.settings, l.state.adopted = latest, false
		clear(l.unlisted)
		l.state.applySettings(latest, l.engine.options.Swarm, time.Now().UTC())
	}
	return changed
}

// judgeNew judges what has come in, and at a tick the fleet's last lists again.
func (l *leaderLoop) judgeNew(ctx, sending context.Context, ticked bool) {
	backlog, fleet := l.engine.take(l.term)
	// Another instance may have added a silence a moment ago.
	if (ticked || len(backlog) > 0) && !l.state.resting() {
		l.engine.refreshSilences(ctx)
	}
	l.state.noteSilenced(l.engine.Silences(), time.Now())
	if ticked && fleet != nil && !slices.ContainsFunc(backlog, func(o observation) bool { return o.Source == subject.Fleet }) {
		backlog = append(backlog, observation{Lists: fleet, at: time.Now()})
	}
	for _, o := range backlog {
		l.judge(o)
		l.heartbeats.note(sending, l.settings, o.Lists)
	}
}

func (l *leaderLoop) judge(o observation) {
	query := l.state.query(l.settings, o.at)
	r := round{
		settings: l.settings, Conditions: o.Conditions(query), swarm: l.engine.options.Swarm, silences: l.engine.Silences(),
		source: o.Source, now: o.at.UTC(), ledSince: l.began,
	}
	longest := o.LongestGap
	if o.Source == subject.Fleet { // it holds between ticks, which a slow store can delay
		longest = 2 * (slowestTick + storeTimeout)
	}
	if last, ok := l.judgedAt[o.Source]; ok {
		r.elapsed = min(max(0, o.at.Sub(last)), longest)
	}
	l.judgedAt[o.Source] = o.at
	l.unlisted[o.Source] = l.state.prepare(&r, query)
	l.state.decide(r)
	for _, each := range l.unlisted[o.Source] {
		l.warned.Of(alertKey{kind: each.kind, subject: each.name}).Begin(l.engine.options.Log,
			"an alert rule names something that the monitor does not list", "when", each.kind, "name", each.name, "error", each.err)
	}
}

func (l *leaderLoop) show() {
	s := l.engine.describe(l.state.state, l.term)
	s.findings = append(deliveryFindings(l.settings.receivers, l.state.state, time.Now()), l.heartbeats.findings(l.settings)...)
	for _, each := range slices.Concat(l.unlisted[subject.Swarm], l.unlisted[subject.Fleet]) {
		s.findings = append(s.findings, finding.New(finding.AlertRuleUnlisted, finding.Facts{Name: string(each.kind), Text: each.err.Error()}))
	}
	// Without receivers, nothing can be repeated or lost.
	if len(l.settings.receivers) > 0 && (l.state.fault.Failing() || l.engine.silences.fault.Failing()) {
		s.findings = append(s.findings, finding.New(finding.AlertStateFailing, finding.Facts{}))
	}
	l.engine.show(s)
}
