package dht

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// The dead stay in routing tables for long, and looking for them costs the living.
const (
	// A node that is gone is left alone from its first failure: a restart would give it a new DHT ID, which ends the pause.
	gonePause, longestGonePause = 2 * time.Minute, time.Hour
	// A silent one may be there still. It is left alone from its silentTries-th failure in a row.
	silentTries                     = 3
	silentPause, longestSilentPause = 30 * time.Second, 4 * time.Minute
	// maxRetries is how many nodes whose pause has ended one search tries, the longest overdue first.
	maxRetries = 32
	// maxFailed bounds the list, and maxDHTIDs the IDs of one node in it.
	maxFailed = 5 * maxNodes
	maxDHTIDs = 8
	// forgetFailedAfter is how long a node stays in the list once nobody names it.
	forgetFailedAfter = 30 * time.Minute
)

var errBackedOff = errors.New("it failed in earlier searches, and was not tried in this one")

// backoff lists the nodes whose last call failed. It outlives their place in the table.
type backoff map[peer.ID]*failedNode

type failedNode struct {
	failures int // searches in a row
	// silent is whether the last failure leaves open that the node is still there.
	silent bool
	// until is the end of its pause, and zero if it has none. due is whether the present search may try it even so.
	until time.Time
	due   bool
	// renamed is whether that search has heard of it under a new DHT ID.
	renamed bool
	// dhtIDs are those under which it has been tried.
	dhtIDs []wire.ID
	named  time.Time
}

func (f *failedNode) paused() bool { return f != nil && !f.until.IsZero() && !f.due }

func (f *failedNode) pause() time.Duration {
	const maxSteps = 8
	if f.silent {
		return min(silentPause<<min(max(f.failures-silentTries, 0), maxSteps), longestSilentPause)
	}
	return min(gonePause<<(3*min(f.failures-1, maxSteps)), longestGonePause)
}

// noteName takes a node's word that this one exists. A new DHT ID can mean a restart, and earns a try at once.
func (f *failedNode) noteName(id wire.ID, now time.Time) {
	if f.named = now; len(f.dhtIDs) < maxDHTIDs && !slices.Contains(f.dhtIDs, id) {
		f.dhtIDs, f.due, f.renamed = append(f.dhtIDs, id), true, true
	}
}

func (b backoff) noteFailure(n *node, silent bool, now time.Time) {
	f := b[n.peer]
	if f == nil {
		if len(b) == maxFailed {
			return
		}
		f = &failedNode{dhtIDs: []wire.ID{n.id, n.otherID}, named: now}
		b[n.peer] = f
	}
	if f.failures, f.silent, f.until = f.failures+1, silent, (time.Time{}); !silent || f.failures >= silentTries {
		f.until = now.Add(f.pause())
	}
}

// startSearch forgets the nodes that nobody names, and picks those that the search may try again.
func (b backoff) startSearch(now time.Time) {
	maps.DeleteFunc(b, func(_ peer.ID, f *failedNode) bool { return now.Sub(f.named) > forgetFailedAfter })
	var overdue []*failedNode
	for _, f := range b {
		if f.due, f.renamed = false, false; f.paused() && now.After(f.until) {
			overdue = append(overdue, f)
		}
	}
	slices.SortFunc(overdue, func(x, y *failedNode) int { return x.until.Compare(y.until) })
	for _, f := range overdue[:min(len(overdue), maxRetries)] {
		f.due, f.until = true, now.Add(f.pause()) // the search may never come across it
	}
}
