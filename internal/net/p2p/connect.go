package p2p

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// MaxAddrs is how many of a peer's addresses are dialled at once.
const MaxAddrs = 32

// The head start that each direct address has over the next, and all of them over relays, unless they fail sooner.
const (
	directStagger = 30 * time.Millisecond
	relayStagger  = 400 * time.Millisecond
)

// Address is a multiaddr without the peer's own ID.
type Address struct {
	ma.Multiaddr
	// Trusted addresses came from the operator, and are exempt from the Policy.
	Trusted bool
}

// DialError has the failure of each address. With none, no address was known.
type DialError struct {
	Attempts []Attempt
}

// Gone reports whether the peer is known not to be there: it has no address, or its port is closed or another
// peer's, and no other was silent over TCP. A closed UDP port is always silent.
func (e *DialError) Gone() bool {
	silent := func(a Attempt) bool { return !isQUIC(a.Addr) && errors.Is(a.Err, context.DeadlineExceeded) }
	return len(e.Attempts) == 0 || (slices.ContainsFunc(e.Attempts, Attempt.refused) && !slices.ContainsFunc(e.Attempts, silent))
}

func (e *DialError) Error() string {
	if len(e.Attempts) == 0 {
		return "no address is known"
	}
	causes := make([]string, len(e.Attempts))
	for i, a := range e.Attempts {
		causes[i] = fmt.Sprintf("%s: %v", a.Addr, a.Err)
	}
	return strings.Join(causes, "; ")
}

// pendingDial is a dial under way. The Network's lock guards taken and waiting.
type pendingDial struct {
	started time.Time
	// taken has every address that the dial was given, and waiting those that it has yet to try.
	taken, waiting []Address
	more           chan struct{} // signals a change of waiting

	done chan struct{}
	conn *Conn
	err  error
}

// Connect returns the pooled connection to a peer, or dials for one. Callers share a dial that is under way, which
// takes their addresses too, and goes on when they leave. The error is ctx's, a *DialError or blame.ErrOurs.
func (n *Network) Connect(ctx context.Context, id peer.ID, addrs []Address) (*Conn, error) {
	n.mu.Lock()
	conn, dial := n.pool[id], n.dialing[id]
	switch {
	case n.ctx.Err() != nil:
		n.mu.Unlock()
		return nil, errClosed
	case conn.usable():
		n.mu.Unlock()
		return conn, nil
	case dial == nil:
		dial = &pendingDial{started: time.Now(), more: make(chan struct{}, 1), done: make(chan struct{})}
		n.dialing[id] = dial
		n.workers.Go(func() { n.race(id, dial) })
	}
	if dial.taken == nil || time.Since(dial.started) < n.dialTimeout*2/3 { // any later, and a sound address could time out
		dial.take(n.Order(addrs))
	}
	n.mu.Unlock()
	select {
	case <-dial.done:
		return dial.conn, dial.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *pendingDial) take(addrs []Address) {
	for _, addr := range addrs {
		if len(d.taken) < 2*MaxAddrs && !Contains(d.taken, addr.Multiaddr) {
			d.taken, d.waiting = append(d.taken, addr), append(d.waiting, addr)
		}
	}
	select {
	case d.more <- struct{}{}:
	default:
	}
}

// Contains reports whether addr is among addrs.
func Contains(addrs []Address, addr ma.Multiaddr) bool {
	return slices.ContainsFunc(addrs, func(a Address) bool { return a.Equal(addr) })
}

// race dials the addresses, direct ones first, and pools the first good connection.
// One through a capped relay wins only when all else has failed, since it would mark the peer as capped.
func (n *Network) race(id peer.ID, dial *pendingDial) {
	ctx, cancel := context.WithTimeout(n.ctx, n.dialTimeout)
	defer cancel()
	wait := n.Begin(id)
	defer wait.End()
	results := make(chan []Attempt)
	var (
		failed  []Attempt
		best    *Conn
		running int
		next    <-chan time.Time // the end of the last address's head start, or nil after it
	)
	collect := func(attempts []Attempt) {
		running--
		for _, a := range attempts {
			switch {
			case a.Err != nil:
				failed = append(failed, a)
			case dial.conn == nil && (best == nil || (best.Capped() && !a.Conn.Capped())):
				if best != nil {
					best.Close()
				}
				best = a.Conn
			default:
				a.Conn.Close()
			}
		}
	}
	for n.mu.Lock(); (best == nil || best.Capped()) && running+len(dial.waiting) > 0; n.mu.Lock() {
		if len(dial.waiting) > 0 && (running == 0 || next == nil) {
			addr := dial.waiting[0]
			dial.waiting, running = dial.waiting[1:], running+1
			go func() { results <- n.dial(ctx, id, addr, true) }()
			if next = nil; len(dial.waiting) > 0 {
				next = time.After(stagger(addr, dial.waiting[0]))
			}
		}
		n.mu.Unlock()
		select {
		case attempts := <-results:
			collect(attempts)
		case <-next:
			next = nil
		case <-dial.more:
		}
	}
	delete(n.dialing, id)
	if dial.conn = best; best == nil {
		slices.SortStableFunc(failed, func(a, b Attempt) int { return a.Addr.Compare(b.Addr) })
		dial.err = &DialError{Attempts: failed}
	} else if _, open := n.open[best]; open {
		n.pool[id], best.pooled = best, true
	}
	n.mu.Unlock()
	dial.err = wait.Excuse(n.ctx, dial.err)
	close(dial.done)
	for cancel(); running > 0; {
		collect(<-results)
	}
}

func stagger(current, next Address) time.Duration {
	if !peeraddr.IsRelayed(current.Multiaddr) && peeraddr.IsRelayed(next.Multiaddr) {
		return relayStagger
	}
	return directStagger
}

// Order returns up to MaxAddrs distinct addresses, from the most promising.
func (n *Network) Order(addrs []Address) []Address {
	policy := n.policy()
	rank := func(a Address) int {
		switch {
		case !a.Trusted && !isName(a.Multiaddr) && !policy.Allows(a.Multiaddr):
			return 3
		case peeraddr.IsRelayed(a.Multiaddr):
			return 2
		case isQUIC(a.Multiaddr): // silence over UDP explains less than a TCP error does
			return 1
		default:
			return 0
		}
	}
	var distinct []Address
	for _, a := range addrs {
		if !Contains(distinct, a.Multiaddr) {
			distinct = append(distinct, a)
		}
	}
	slices.SortStableFunc(distinct, func(a, b Address) int { return rank(a) - rank(b) })
	return distinct[:min(len(distinct), MaxAddrs)]
}

// Dial tries one address afresh, and gives an Attempt for each address that its name stands for.
// The connections are not pooled. A failure that our own trouble may have caused is blame.ErrOurs.
func (n *Network) Dial(ctx context.Context, id peer.ID, addr Address) []Attempt {
	wait := n.Begin(id)
	defer wait.End()
	dialCtx, cancel := context.WithTimeout(ctx, n.dialTimeout)
	defer cancel()
	attempts := n.dial(dialCtx, id, addr, false)
	for i, a := range attempts {
		attempts[i].Err = wait.wait.Excuse(ctx, addrPort(a.Addr).Addr(), a.Err)
	}
	return attempts
}

func (n *Network) dial(ctx context.Context, id peer.ID, addr Address, firstWins bool) []Attempt {
	base := Attempt{Addr: addr.Multiaddr, Source: addr.Multiaddr}
	resolved := []ma.Multiaddr{addr.Multiaddr}
	if isName(addr.Multiaddr) && !peeraddr.IsRelayed(addr.Multiaddr) { // a relay's name is resolved when the relay is dialled
		started := time.Now()
		resolved, base.Err = Resolve(ctx, id, addr.Multiaddr)
		base.Resolve = time.Since(started)
		if base.Err != nil {
			base.Stage = Resolving
			return []Attempt{base}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make([]Attempt, len(resolved))
	var dials sync.WaitGroup
	for i := range resolved {
		a := &attempts[i]
		*a = base
		a.Addr = resolved[i]
		dials.Go(func() {
			if a.Err = n.attempt(ctx, id, a, addr.Trusted); a.Err == nil && firstWins {
				cancel()
			}
			// Not every layer passes on why it was interrupted.
			if a.Err != nil && ctx.Err() != nil && !errors.Is(a.Err, ctx.Err()) {
				a.Err = fmt.Errorf("%w: %w", ctx.Err(), a.Err)
			}
		})
	}
	dials.Wait()
	return attempts
}
