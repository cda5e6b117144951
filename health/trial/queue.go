package trial

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// laneWidth bounds the load on the monitor's link: so many trials run at once in a lane, where a thorough one counts as heavyWidth.
const laneWidth, heavyWidth = 8, 2

// queue lets the jobs that are due begin in a fair order. Vital jobs have a lane of their own, which no other can block.
type queue struct {
	peers p2p.Peers
	// lanes is by whether a job is vital.
	lanes map[bool]*semaphore.Weighted

	mu sync.Mutex
	// dueSince has the jobs that wait, underWay those that run, and failedAt when some last went wrong.
	dueSince, failedAt map[jobKey]time.Time
	underWay           map[jobKey]bool
}

func newQueue(peers p2p.Peers) *queue {
	return &queue{
		peers:    peers,
		lanes:    map[bool]*semaphore.Weighted{true: semaphore.NewWeighted(laneWidth), false: semaphore.NewWeighted(laneWidth)},
		dueSince: map[jobKey]time.Time{}, failedAt: map[jobKey]time.Time{}, underWay: map[jobKey]bool{},
	}
}

// enter makes these the jobs that wait, and returns them in order. It leaves out those that run, or went wrong within the period.
func (q *queue) enter(s schedule, jobs []job) []job {
	q.mu.Lock()
	defer q.mu.Unlock()
	maps.DeleteFunc(q.failedAt, func(_ jobKey, at time.Time) bool { return s.elapsed(at, 1) })
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return q.underWay[j.jobKey] || !q.failedAt[j.jobKey].IsZero() })
	dueSince := make(map[jobKey]time.Time, len(jobs))
	if s.followUp {
		maps.Copy(dueSince, q.dueSince)
	}
	for _, j := range jobs {
		if dueSince[j.jobKey] = q.dueSince[j.jobKey]; dueSince[j.jobKey].IsZero() {
			dueSince[j.jobKey] = s.now
		}
	}
	q.dueSince = dueSince
	s.order(jobs, dueSince)
	return jobs
}

func (q *queue) backlog() seen.Backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.dueSince) == 0 {
		return seen.Backlog{}
	}
	return seen.Backlog{Trials: len(q.dueSince), Since: slices.MinFunc(slices.Collect(maps.Values(q.dueSince)), time.Time.Compare)}
}

// admit waits until the job's lane has room, or ctx ends. If it returns a function, the job has begun, and calls that when it ends.
func (q *queue) admit(ctx context.Context, j job) (end func(wentWell bool)) {
	lane, width := q.lanes[j.vital], int64(1)
	if j.heavy {
		width = heavyWidth
	}
	if lane.Acquire(ctx, width) != nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.underWay[j.jobKey] {
		lane.Release(width)
		return nil
	}
	q.underWay[j.jobKey] = true
	delete(q.dueSince, j.jobKey)
	ended := make(chan struct{})
	go func() {
		defer lane.Release(width)
		q.holdPlace(ended)
	}()
	return func(wentWell bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		close(ended)
		delete(q.underWay, j.jobKey)
		if !wentWell {
			q.failedAt[j.jobKey] = seen.Now()
		}
	}
}

// holdPlace returns when a job has ended. One that is slow makes way before, unless our own link is full.
func (q *queue) holdPlace(ended <-chan struct{}) {
	for full := true; full; {
		wait := q.peers.Network().Begin("")
		select {
		case <-ended:
			full = false
		case <-time.After(q.peers.Timeout()):
			lost, trouble := wait.Lost()
			full = trouble == blame.Link && lost > q.peers.Timeout()/4
		}
		wait.End()
	}
}

func (q *queue) waits(key jobKey) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.dueSince[key].IsZero()
}
