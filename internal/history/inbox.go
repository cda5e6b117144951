package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/event"
)

// term is one stretch of leading. Terms are told apart by address.
type term struct{ fence int64 }

// input is one thing to record: a Report, events, or the state of the backends.
type input struct {
	term *term
	// afterLoss is whether inputs just before it were dropped.
	afterLoss bool

	report   *health.Report
	events   []event.Event
	backends *backendPoll
}

type backendPoll struct {
	at     time.Time
	up     map[string]bool
	period time.Duration
}

// inboxLimit bounds the sum of the waiting inputs' weights, and so their memory to a few megabytes.
const inboxLimit = 4000

func (in input) weight() int {
	switch {
	case in.report != nil:
		// However large they are, a few Reports fit.
		return min(10+len(in.report.Peers), inboxLimit/4)
	case in.backends != nil:
		return 1 + len(in.backends.up)/10
	default:
		return min(1+len(in.events)/4, inboxLimit/4)
	}
}

// inbox holds inputs until the recorder takes them, which it does at once unless the database has long been failing.
type inbox struct {
	mu sync.Mutex
	// term is nil while standing by.
	term   *term
	inputs []input
	weight int
}

// Lead starts recording, from the baseline in the database. Fence is 0 without an election.
// Otherwise writes are refused once the database has seen a higher one for this swarm.
func (h *History) Lead(fence int64) {
	h.inbox.mu.Lock()
	defer h.inbox.mu.Unlock()
	if h.inbox.term == nil || h.inbox.term.fence != fence {
		h.inbox.term = &term{fence}
		raise(h.wake)
		raise(h.led)
	}
}

// StandBy stops recording, except for container samples. What is queued is still written, if its fence holds.
func (h *History) StandBy() {
	h.inbox.mu.Lock()
	defer h.inbox.mu.Unlock()
	h.inbox.term = nil
	raise(h.wake)
}

// Observe queues the result of a crawl, good or failed. It does nothing while standing by.
func (h *History) Observe(r *health.Report) { h.queue(input{report: r}) }

// Append queues events that were made elsewhere. It does nothing while standing by.
func (h *History) Append(events ...event.Event) {
	if len(events) > 0 {
		h.queue(input{events: slices.Clone(events)})
	}
}

// ObserveBackends queues whether each backend, by its hash, is up. One that is left out is unknown.
// Call it at least once in each period: a much longer silence is unknown too. It does nothing while standing by.
func (h *History) ObserveBackends(at time.Time, up map[string]bool, period time.Duration) {
	h.queue(input{backends: &backendPoll{at, maps.Clone(up), period}})
}

func (h *History) queue(in input) {
	b := &h.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	if in.term = b.term; in.term == nil {
		return
	}
	b.inputs, b.weight = append(b.inputs, in), b.weight+in.weight()
	for b.weight > inboxLimit && len(b.inputs) > 1 {
		b.pop()
		b.inputs[0].afterLoss = true
	}
	raise(h.wake)
}

func (h *History) leads() bool {
	h.inbox.mu.Lock()
	defer h.inbox.mu.Unlock()
	return h.inbox.term != nil
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// pop needs the lock.
func (b *inbox) pop() input {
	in := b.inputs[0]
	b.inputs[0] = input{}
	b.inputs, b.weight = b.inputs[1:], b.weight-in.weight()
	return in
}

// take removes the oldest input, if there is one and it is of this term.
func (b *inbox) take(t *term) (input, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inputs) == 0 || b.inputs[0].term != t {
		return input{}, false
	}
	return b.pop(), true
}

// next returns the term to work for, which is that of the oldest input or else the present one, and whether any input waits.
func (b *inbox) next() (t *term, waiting bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inputs) > 0 {
		return b.inputs[0].term, true
	}
	return b.term, false
}
