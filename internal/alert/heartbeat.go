package alert

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// fleetHeartbeat is the time between the heartbeats of a monitor that has no swarm to crawl.
const fleetHeartbeat = time.Minute

// heartbeat is the URL of a service that raises its own alarm when the calls stop.
type heartbeat struct {
	url     string
	secrets secrets
}

// newHeartbeat returns nil if there is no address.
func newHeartbeat(address string) (*heartbeat, error) {
	if address = strings.TrimSpace(address); address == "" {
		return nil, nil
	}
	u, err := url.Parse(address)
	if err != nil || !isHTTP(u) || u.Host == "" {
		return nil, errors.New("heartbeat must look like https://HOST/PATH, with special characters percent-encoded")
	}
	return &heartbeat{u.String(), secretsOf(u, nil)}, nil
}

func (h *heartbeat) call(ctx context.Context) error {
	_, err := request(ctx, http.MethodGet, h.url, nil, nil)
	return h.secrets.scrub(err)
}

// heartbeatCaller makes one call at a time. One goroutine calls its methods.
type heartbeatCaller struct {
	log     *slog.Logger
	lastAt  time.Time
	busy    atomic.Bool
	running sync.WaitGroup
	fault   faultlog.Latch
}

// note starts a call after a good crawl. A failed call is not repeated, since the next crawl brings another.
func (c *heartbeatCaller) note(ctx context.Context, s *settings, lists *subject.Lists) {
	hasSwarm := slices.ContainsFunc(s.kinds, func(k kind) bool { return k.source == subject.Swarm && k.period > 0 })
	due := lists.Source == subject.Swarm || !hasSwarm && time.Since(c.lastAt) >= fleetHeartbeat
	if s.heartbeat == nil || lists.Blind || !due || c.busy.Swap(true) {
		return
	}
	c.lastAt = time.Now()
	c.running.Go(func() {
		defer c.busy.Store(false)
		if err := s.heartbeat.call(ctx); ctx.Err() == nil {
			c.fault.Note(c.log, err, "cannot call the heartbeat URL", "the heartbeat URL answers again")
		}
	})
}

func (c *heartbeatCaller) wait() { c.running.Wait() }

func (c *heartbeatCaller) findings(s *settings) []finding.Finding {
	if s.heartbeat == nil || !c.fault.Failing() {
		return nil
	}
	return []finding.Finding{finding.New(finding.HeartbeatFailing, finding.Facts{})}
}
