package crawl

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

const (
	// blip is how long a server may be away after its connection has dropped, and not count as crashed.
	blip = 4 * time.Second
	// maxRechecks is how many times one server's dropped connection is followed up between two crawls.
	maxRechecks = 3
)

// crashes is what a Crawler learns of its servers between crawls, by peer ID.
type crashes struct {
	mu sync.Mutex
	// rechecks has the servers that passed their last probe, with how often each has been checked since.
	rechecks map[string]int
	// confirmed keeps a crash until a probe of that server passes.
	confirmed map[string]crash
}

type crash struct {
	at    time.Time
	probe seen.Probe
}

// WatchCrashes checks a server at once when the connection to it drops, until ctx ends. If the server stays away,
// it calls found, which must not block, and WithCrashes has the news.
func (c *Crawler) WatchCrashes(ctx context.Context, found func()) {
	var checks sync.WaitGroup
	defer checks.Wait()
	defer c.client.Peers().Network().OnDrop(func(id peer.ID) {
		if c.crashes.noteDrop(id.String()) {
			checks.Go(func() {
				if c.confirmCrash(ctx, id) {
					found()
				}
			})
		}
	})()
	<-ctx.Done()
}

// confirmCrash reports whether a server whose connection has just dropped is down, and if so notes it.
func (c *Crawler) confirmCrash(ctx context.Context, id peer.ID) bool {
	dropped := time.Now()
	result := probe.Check(ctx, c.client, id)
	if left := blip - time.Since(dropped); result.Failed() && left > 0 {
		select {
		case <-time.After(left):
			result = probe.Check(ctx, c.client, id)
		case <-ctx.Done():
		}
	}
	if !result.Failed() || ctx.Err() != nil {
		return false
	}
	c.crashes.mu.Lock()
	defer c.crashes.mu.Unlock()
	c.crashes.confirmed[id.String()] = crash{seen.Now(), result}
	return true
}

// WithCrashes returns o with the servers that have crashed since its crawl, or o itself if there is nothing to add.
// They are Unreachable in its Report, and keep their Listed state.
func (c *Crawler) WithCrashes(o *seen.Observation) *seen.Observation {
	c.crashes.mu.Lock()
	defer c.crashes.mu.Unlock()
	isNews := func(p seen.PeerReading) bool {
		_, crashed := c.crashes.confirmed[p.ID]
		return crashed && p.Probe != nil && p.Crashed.IsZero()
	}
	if o.Failure != "" || !slices.ContainsFunc(o.Reading.Peers, isNews) {
		return o
	}
	amended := o.Edit()
	amended.Time = seen.Now()
	for i := range amended.Reading.Peers {
		if p := &amended.Reading.Peers[i]; isNews(*p) {
			found := c.crashes.confirmed[p.ID]
			p.WasCapped = p.Capped()
			p.Crashed, p.Probe, p.Connected = found.at, &found.probe, nil
			p.LastFailure = &seen.FailedProbe{Time: found.at, Error: found.probe.Errors.Telling()[0]}
		}
	}
	return amended
}

// noteDrop reports whether the peer is a server that is to be checked now.
func (c *crashes) noteDrop(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	rechecks, isServer := c.rechecks[id]
	if !isServer {
		return false
	}
	c.rechecks[id]++
	return rechecks < maxRechecks
}

// noteReached starts to watch a server that has passed a probe.
func (c *crashes) noteReached(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rechecks[id] = 0
	delete(c.confirmed, id)
}

// keepOnly forgets the peers that a crawl had no reason to probe.
func (c *crashes) keepOnly(probed map[string]*seen.Probe) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.rechecks, func(id string, _ int) bool {
		return probed[id] == nil || probed[id].Failed()
	})
	maps.DeleteFunc(c.confirmed, func(id string, _ crash) bool { return probed[id] == nil })
}
