package trial

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// maxRuns is how often one job is begun after one crawl. A comparison can take that many to settle a dispute.
const maxRuns = 4

// round is the trials after one crawl: those that are due, and then those that their results call for.
type round struct {
	*Trier
	observed *seen.Observation
	watching bool
	// only, if set, limits it to some servers, by DHT prefix and peer ID, and says how far each is tried at most.
	only map[[2]string]depth
	// No job begins once open has ended, which stop brings about.
	open context.Context
	stop context.CancelFunc

	runs    map[jobKey]int
	running sync.WaitGroup
	// unfinished counts the jobs that wait or run, and idle signals that it has come to zero.
	unfinished atomic.Int64
	idle       chan struct{}
}

func (t *Trier) newRound(ctx context.Context, o *seen.Observation) *round {
	r := &round{Trier: t, observed: o, runs: map[jobKey]int{}, idle: make(chan struct{}, 1)}
	r.open, r.stop = context.WithCancel(ctx)
	return r
}

// run plans again whenever its jobs have ended, or have had a while and brought news. So one that hangs holds up no other.
func (r *round) run(ctx context.Context) {
	defer r.running.Wait()
	timeout := r.runner.peers.Timeout()
	var planned time.Time
	for r.open.Err() == nil {
		settled := r.unfinished.Load() == 0
		if planned.IsZero() || r.runner.changedSince(planned) {
			s := schedule{period: r.config.Period, timeout: timeout, now: seen.Now(), followUp: !planned.IsZero(), watching: r.watching}
			planned = s.now
			settled = r.begin(ctx, s, r.plan(s)) == 0 && settled
		}
		if settled {
			return
		}
		select {
		case <-r.idle:
		case <-time.After(timeout):
		case <-r.open.Done():
		}
	}
}

// plan poses the questions that are due, and returns the jobs.
func (r *round) plan(s schedule) []job {
	report := judge.Assess(r.withResults(r.observed))
	var jobs []job
	for i := range report.Models {
		p := s.forModel(report, &report.Models[i])
		if r.only != nil {
			p.targets = slices.DeleteFunc(p.targets, func(t Target) bool { return r.limit(t) == notDue })
		}
		if routine, suspect := p.questions(); len(routine)+len(suspect) > 0 {
			prefix := p.model.Prefix
			r.runner.pose(prefix, routine, true)
			r.runner.pose(prefix, suspect, false)
			p.asked = r.runner.collect(prefix).Model(prefix).QuestionsBySpan()
		}
		jobs = append(jobs, p.jobs()...)
	}
	return slices.DeleteFunc(jobs, func(j job) bool {
		return r.runs[j.jobKey] >= maxRuns || (r.only != nil && j.kind == routeJob) || (s.followUp && r.queue.waits(j.jobKey))
	})
}

func (r *round) limit(target Target) depth {
	if r.only == nil {
		return thorough
	}
	return r.only[[2]string{target.Prefix, target.PeerID}]
}

// begin has each lane start its jobs in their order, and returns how many there are.
func (r *round) begin(ctx context.Context, s schedule, jobs []job) int {
	jobs = r.queue.enter(s, jobs)
	r.unfinished.Add(int64(len(jobs)))
	lanes := map[bool][]job{}
	for _, j := range jobs {
		r.runs[j.jobKey]++
		lanes[j.vital] = append(lanes[j.vital], j)
	}
	for _, lane := range lanes {
		r.running.Go(func() {
			for _, j := range lane {
				end := r.queue.admit(r.open, j)
				r.running.Go(func() {
					defer r.finish()
					if end != nil {
						end(r.do(ctx, s, j) || ctx.Err() != nil)
					}
				})
			}
		})
	}
	return len(jobs)
}

func (r *round) finish() {
	if r.unfinished.Add(-1) == 0 {
		select {
		case r.idle <- struct{}{}:
		default:
		}
	}
}

// do runs a job. It reports false if that should not be tried again within the period.
func (r *round) do(ctx context.Context, s schedule, j job) bool {
	due := func(target Target, urgent bool) func(seen.ServerTrial) depth {
		return func(last seen.ServerTrial) depth {
			if last.Time.After(s.now) { // for a route, since the plan was made
				return notDue
			}
			return min(s.depth(last, urgent || last.Time.IsZero()), r.limit(target))
		}
	}
	switch j.kind {
	case compareJob:
		return r.runner.compare(ctx, j.target, j.doubted)
	case routeJob:
		r.tryRoute(ctx, s, j.prefix, due)
	default:
		if !j.urgent { // so that it does not come on the heels of the crawler's probe
			pause(ctx, time.Duration(fraction()*float64(min(s.period/100, s.timeout/2))))
		}
		r.runner.tryServer(ctx, j.target, due(j.target, j.urgent))
	}
	return true
}
