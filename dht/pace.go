package dht

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// This file fits calls to the monitor's own link, and repeats those that its own trouble has spoiled.

const (
	// What the link is taken to carry, in bytes: for finding and dialling a peer, for a short call,
	// for the neighbours that come with each key, and for a key that has never been read.
	dialBytes       = 8 << 10
	shortCallBytes  = 1 << 10
	neighbourBytes  = 1250
	unknownKeyBytes = 4 << 10
	// longestWait bounds a search, and a call's wait for the link, however slow that is.
	longestWait = 4 * time.Minute
)

// use is tryPaced for a short call, which it repeats on a quiet link if its failure is excused.
func (c *Client) use(ctx context.Context, id peer.ID, call func(context.Context, *p2p.Conn) error) error {
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	var err error
	return blame.Repeat(ctx, func() error {
		if err == nil || c.network.Link().AwaitQuiet(waiting) == nil {
			_, err = c.tryPaced(ctx, id, shortCallBytes, forServer, call)
		}
		return err
	})
}

// tryPaced waits until the link has room for a reply of this size, and only then starts the time-out.
// It returns how long it waited for that.
func (c *Client) tryPaced(ctx context.Context, id peer.ID, bytes int, effort effort, call func(context.Context, *p2p.Conn) error) (time.Duration, error) {
	link := c.network.Link()
	if c.network.Conn(id) == nil {
		bytes += dialBytes
	}
	asked := time.Now()
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	release, err := link.Reserve(waiting, bytes)
	cancel()
	queued := time.Since(asked)
	if errors.Is(err, context.DeadlineExceeded) {
		return queued, &blame.Excused{Trouble: blame.Link, Cause: err}
	} else if err != nil {
		return queued, err
	}
	defer release()

	wait := c.network.Begin(id)
	defer wait.End()
	err = wait.Excuse(ctx, c.try(ctx, id, effort, call))
	if blame.TroubleOf(err) == blame.Link && link.Busy() {
		link.NoteLoss()
	}
	return queued, err
}

// mayBeTooLarge reports whether a call ended in errSplit, with or without our own trouble as another explanation.
func mayBeTooLarge(err error) bool {
	if excused, ok := errors.AsType[*blame.Excused](err); ok {
		err = excused.Cause
	}
	return errors.Is(err, errSplit)
}

// batchOf returns how many of a node's waiting keys one call takes: as many as keep the reply to a quarter of the
// link's window, so that a few calls share the link and each ends soon.
func (s *Search) batchOf(v *visit) int {
	room, count := min(s.client.network.Link().Window()/4, replyTarget), 0
	for _, q := range v.queue[:min(len(v.queue), maxBatch)] {
		if room -= s.expectedBytes(q); room < 0 {
			break
		}
		count++
	}
	return max(count, 1)
}

func (s *Search) expectedBytes(q *question) int {
	if known := max(q.key.size, q.key.memory.size); known > neighbourBytes || q.key.remembered {
		return max(known, neighbourBytes)
	}
	return max(q.to.bytesPerKey, s.bytesPerKey, unknownKeyBytes)
}

// maxBusyNow is maxBusy on a wide link. On a narrow one, calls that were planned far ahead would only wait, and be too large.
func (s *Search) maxBusyNow() int {
	const least = 4
	return min(max(s.client.network.Link().Window()/dialBytes, least), maxBusy)
}

// postpone takes back the keys of a call that our own trouble may have spoiled, until the other nodes have answered.
func (s *Search) postpone(r reply) {
	v := r.to
	v.queue, v.excuse = slices.Concat(r.questions, v.queue), r.err
	if !v.postponed {
		v.postponed, v.spoiled, s.postponed = true, v.spoiled+1, append(s.postponed, v)
	}
}

// resume calls the postponed nodes again, or only those that are not slow.
func (s *Search) resume(slowToo bool) {
	s.postponed = slices.DeleteFunc(s.postponed, func(v *visit) bool {
		v.postponed = v.slow && !slowToo
		s.schedule(v)
		return !v.postponed
	})
}

// timeLeft does not count the time that downloads or our own trouble have taken, so that a search takes longer
// on a narrow link or a slow machine.
func (s *Search) timeLeft() time.Duration {
	allowed := max(4*s.client.config.Timeout, minSearchTime)
	lost, _ := s.wait.Lost()
	extra := max(lost, s.client.network.Link().LoadSince(s.loadBefore).Downloading)
	return min(allowed+extra, max(allowed, longestWait)) - time.Since(s.started)
}

// isCutShort reports whether our own trouble, or the end of the search, kept a node from answering for a key.
func (s *Search) isCutShort(k *key) bool {
	return k.isOpen || k.spoiled || slices.ContainsFunc(k.questions, func(q *question) bool {
		return q.state == pending && (s.outOfTime || q.to.postponed) && !q.to.slow
	})
}
