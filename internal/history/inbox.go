package history

import (
	"slices"
	"sync"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// input is one Lists that waits to be recorded.
type input struct {
	subject.Lists
	// fence is that of the term in which it came.
	fence int64
	// number counts the inputs from 1.
	number int64
}

// inboxLimit bounds the sum of the inputs' weights, and so their memory to a few megabytes.
const inboxLimit = 4000

func (in input) weight() int {
	if in.Source == subject.Fleet { // whose Reports share most of their memory
		return 1 + len(in.Statuses)/10
	}
	// However large they are, a few crawls fit.
	return min(10+len(in.Statuses), inboxLimit/4)
}

// inbox holds the latest inputs until they are written. They are compared anew if somebody else writes first.
type inbox struct {
	mu     sync.Mutex
	inputs []input
	weight int
	last   int64
}

// Observe queues what a source says, to be recorded if the fence of the present term holds. It does nothing while
// this instance stands by. The time between two Lists of a source is unknown if it is longer than their LongestGap.
func (h *History) Observe(lists subject.Lists) {
	term := h.Term()
	if term == nil {
		return
	}
	b := &h.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last++
	in := input{Lists: lists, fence: term.Fence, number: b.last}
	b.inputs = append(b.inputs, in)
	b.weight += in.weight()
	for b.weight > inboxLimit && len(b.inputs) > 1 {
		b.pop()
	}
	raise(h.observed)
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// pop needs the lock.
func (b *inbox) pop() {
	b.weight -= b.inputs[0].weight()
	b.inputs[0] = input{}
	b.inputs = b.inputs[1:]
}

// after returns the inputs whose numbers are higher than one.
func (b *inbox) after(number int64) []input {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.inputs[len(b.inputs)-min(len(b.inputs), int(b.last-number)):])
}

// dropThrough removes the inputs up to a number.
func (b *inbox) dropThrough(number int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.inputs) > 0 && b.inputs[0].number <= number {
		b.pop()
	}
}
