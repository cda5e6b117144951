package history

import (
	"sync"

	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// input is one Lists that waits to be recorded.
type input struct {
	subject.Lists
	term *leader.Term
	// afterLoss is whether inputs just before it were dropped.
	afterLoss bool
}

// inboxLimit bounds the sum of the waiting inputs' weights, and so their memory to a few megabytes.
const inboxLimit = 4000

func (in input) weight() int {
	if in.Source == subject.Fleet { // whose Reports share most of their memory
		return 1 + len(in.Statuses)/10
	}
	// However large they are, a few crawls fit.
	return min(10+len(in.Statuses), inboxLimit/4)
}

// inbox holds inputs until the recorder takes them, which it does at once unless the database has long been failing.
type inbox struct {
	mu     sync.Mutex
	inputs []input
	weight int
}

// Observe queues what a source says, to be recorded if the fence of the present term holds. It does nothing while
// this instance stands by. The time between two Lists of a source is unknown if it is longer than their LongestGap.
func (h *History) Observe(lists subject.Lists) {
	b := &h.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	in := input{Lists: lists, term: h.Term()}
	if in.term == nil {
		return
	}
	b.inputs, b.weight = append(b.inputs, in), b.weight+in.weight()
	for b.weight > inboxLimit && len(b.inputs) > 1 {
		b.pop()
		b.inputs[0].afterLoss = true
	}
	raise(h.wake)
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
func (b *inbox) take(t *leader.Term) (input, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inputs) == 0 || b.inputs[0].term != t {
		return input{}, false
	}
	return b.pop(), true
}

// nextTerm returns the term to work for, which is that of the oldest input or else the present one, and whether any input waits.
func (h *History) nextTerm() (t *leader.Term, waiting bool) {
	h.inbox.mu.Lock()
	defer h.inbox.mu.Unlock()
	if len(h.inbox.inputs) > 0 {
		return h.inbox.inputs[0].term, true
	}
	return h.Term(), false
}
