package dht

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// maxBusy is how many nodes are called at once, besides slow ones; maxCalls counts the calls to those too.
	maxBusy  = 64
	maxCalls = 1024
	// A call has up to maxBatch keys, and fewer if they are expected to take over replyTarget bytes.
	maxBatch    = 64
	replyTarget = wire.MaxEnvelope / 4
	// minSearchTime is what a search may take even with a short time-out. It is otherwise four time-outs, besides downloads.
	minSearchTime = 30 * time.Second
)

// Search is one reading of the DHT, of as many keys as its user comes to need. It is not safe for concurrent use.
//
// Its methods drive the one loop that owns its state; other goroutines only make calls. The loop works in rounds:
// it plans whom to ask for each open key, then takes replies until all are in or none has come for a while.
// Nodes that owe a reply then are slow. Further nodes are asked in their place, and their replies still count.
type Search struct {
	client     *Client
	ctx        context.Context
	cancel     context.CancelFunc
	started    time.Time
	joined     time.Duration // from then to the first answer
	wait       p2p.Wait
	loadBefore p2p.Load
	calls      sync.WaitGroup
	replies    chan reply

	keys   map[string]*key
	open   []*key
	visits []*visit
	ready  []*visit // with keys to ask, and room for a call
	busy   map[*visit]struct{}
	flying int // calls
	// postponed has the nodes whose call our own trouble may have spoiled.
	postponed []*visit
	firstKey  *key

	values      map[string][]byte
	held        int
	merges      int
	radius      uint64 // the distance from a key to its 20th nearest node, once one is known
	pings       int
	emptyWide   int // keys that went wide for having no entries
	goneNodes   int // found so in this search
	bytesPerKey int // a moving average over the answers
	changed     bool
	outOfTime   bool
	limits      []Limit
	clockOffset *float64 // nil when it has to be worked out again
}

// NewSearch waits for the client's previous Search to be closed. Cancelling ctx leaves keys unanswered.
func (c *Client) NewSearch(ctx context.Context) *Search {
	c.searching.Lock()
	c.searches++
	c.network.Prune()
	c.book.prune()
	c.backoff.startSearch(time.Now())
	s := &Search{
		client: c, started: time.Now(), wait: c.network.Begin(""), replies: make(chan reply),
		keys: map[string]*key{}, busy: map[*visit]struct{}{}, values: map[string][]byte{},
	}
	s.loadBefore = c.network.Link().LoadSince(p2p.Load{})
	s.ctx, s.cancel = context.WithCancel(ctx)
	for _, p := range c.initial {
		v := s.visit(c.table.add(p.id))
		v.initial, v.err, v.wasGone = true, nil, false
		v.names = map[peer.ID]struct{}{}
	}
	return s
}

// Get looks keys up. It returns when enough nodes have answered for each, without waiting for slow ones.
func (s *Search) Get(names []string) {
	s.Add(names)
	s.run(false)
}

// Add has the next Get look these keys up with its own, in the same calls.
func (s *Search) Add(names []string) {
	for _, name := range names {
		if k := s.keys[name]; k != nil {
			s.readInFull(k)
		}
	}
	added := s.addKeys(names)
	for i, k := range added {
		if (i+s.client.searches*sweep)%len(added) < sweep {
			k.width = wide
		}
		s.askKnownHolders(k)
		s.reopen(k)
	}
}

// addKeys returns the keys that are new to the search.
func (s *Search) addKeys(names []string) (added []*key) {
	for _, name := range names {
		if s.keys[name] == nil {
			k := &key{name: name, id: wire.KeyID(name), entries: map[string]*heldEntry{}}
			k.memory, k.remembered = s.client.memory[name]
			s.keys[name], s.firstKey, added = k, cmp.Or(s.firstKey, k), append(added, k)
		}
	}
	return added
}

// Widen asks all 20 nodes nearest to keys that were passed to Get, for when an entry that should be there is not.
// It reports whether any Result has changed.
func (s *Search) Widen(names []string) bool {
	s.changed = false
	for _, name := range names {
		if k := s.keys[name]; k != nil && k.width != wide {
			k.width = wide
			s.readInFull(k)
			s.reopen(k)
		}
	}
	s.run(false)
	return s.changed
}

// Wait gives the slow nodes the rest of their time-out, and reports whether any Result has changed meanwhile.
func (s *Search) Wait() bool {
	s.changed = false
	s.run(true)
	return s.changed
}

// Close abandons the calls that are under way, and keeps what the next Search can use.
func (s *Search) Close() {
	s.cancel()
	s.calls.Wait()
	s.wait.End()
	s.remember()
	s.client.searching.Unlock()
}

// patience is how long no node at all may answer before those that owe a reply are slow.
func (c *Client) patience() time.Duration { return c.config.Timeout / 12 }

func (s *Search) run(waitForSlow bool) {
	quiet, deadline := time.NewTimer(0), time.NewTimer(s.timeLeft())
	defer quiet.Stop()
	defer deadline.Stop()
	s.plan() // before any call goes out, so that each node gets its keys together
	for s.ctx.Err() == nil {
		if s.dispatch(); len(s.busy) == 0 {
			s.plan()
			s.dispatch()
		}
		if len(s.busy) == 0 && len(s.postponed) > 0 {
			s.resume(waitForSlow || (s.flying == 0 && len(s.open) > 0))
			s.dispatch()
		}
		if s.flying == 0 || (len(s.busy) == 0 && len(s.open) == 0 && !waitForSlow) {
			return
		}
		quiet.Reset(s.client.patience())
		before := s.client.network.Traffic()
		select {
		case r := <-s.replies:
			if s.ctx.Err() == nil { // or it may have failed for that reason
				s.take(r)
			}
		case <-quiet.C:
			s.noteQuiet(before)
		case <-deadline.C:
			if left := s.timeLeft(); left > 0 {
				deadline.Reset(left)
			} else {
				s.cancel()
			}
		case <-s.ctx.Done():
		}
	}
	s.outOfTime = true
	s.limit(LimitOfTime)
}

// noteQuiet takes the nodes that owe a reply for slow, unless first contacts or downloads are getting on,
// which asking more nodes would only delay.
func (s *Search) noteQuiet(before p2p.Traffic) {
	network := s.client.network
	if now := network.Traffic(); now.Sent != before.Sent || now.Received != before.Received || network.Link().Busy() {
		return
	}
	for v := range s.busy {
		v.slow = true
		s.schedule(v)
	}
	clear(s.busy)
}

func (s *Search) dispatch() {
	for limit := s.maxBusyNow(); len(s.ready) > 0 && len(s.busy) < limit && s.flying < maxCalls; {
		v := s.ready[0]
		s.ready, v.ready = s.ready[1:], false
		for v.hasRoom() {
			c := s.nextCall(v)
			s.flying++
			if !v.slow {
				s.busy[v] = struct{}{}
			}
			s.calls.Go(func() {
				select {
				case s.replies <- s.client.perform(s.ctx, c):
				case <-s.ctx.Done():
				}
			})
		}
	}
}

func (s *Search) schedule(v *visit) {
	if !v.ready && v.hasRoom() {
		v.ready, s.ready = true, append(s.ready, v)
	}
}

func (s *Search) limit(kind LimitKind) {
	if reached := (Limit{Kind: kind}); !slices.Contains(s.limits, reached) {
		s.limits = append(s.limits, reached)
	}
}
