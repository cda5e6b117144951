// Package leader says whether this instance is the one that records and alerts for a swarm.
// The monitor's loop sets that, and everything that only one instance may do reads it.
package leader

import "sync"

// Term is one unbroken time as the leader. Two terms differ by address, even if their fences are the same.
type Term struct {
	// Fence is the fencing number for writes, which is 0 without an election.
	// Stores refuse a write once they have seen a higher one.
	Fence int64
	// Alone means that the lease is out of reach. Other instances may then have a term too, since a message twice is better than none.
	Alone bool
}

// State is the answer to "am I the leader". The zero value stands by. It is safe for concurrent use.
type State struct {
	mu   sync.Mutex
	term *Term
	// changed is nil while nobody watches.
	changed chan struct{}
}

// Lead starts a term, unless one with this fence is running.
func (s *State) Lead(fence int64) { s.start(Term{Fence: fence}) }

// LeadAlone is Lead for an instance that cannot reach the lease. The fence is the last that it held, or 0.
func (s *State) LeadAlone(fence int64) { s.start(Term{Fence: fence, Alone: true}) }

func (s *State) start(term Term) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term == nil || *s.term != term {
		s.set(&term)
	}
}

// StandBy ends the term, if one is running.
func (s *State) StandBy() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != nil {
		s.set(nil)
	}
}

func (s *State) set(term *Term) {
	if s.changed != nil {
		close(s.changed)
	}
	s.term, s.changed = term, nil
}

// Term returns the running term, or nil while this instance stands by.
func (s *State) Term() *Term {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.term
}

// Watch returns what Term does, and a channel that is closed once that is no longer so.
func (s *State) Watch() (*Term, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.term, s.changed
}
