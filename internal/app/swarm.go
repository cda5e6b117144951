package app

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/local"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
)

// swarm is everything that monitors one swarm and its fleet.
type swarm struct {
	*shared
	log *slog.Logger
	// leadership is set by the monitor's loop, and read by the history and the alerts.
	leadership leader.State

	storage
	// alerts is nil in a replay.
	alerts *alert.Engine
	// record tells commands where the swarm is served. It is nil without a data folder.
	record *local.Record
	// replay is nil unless a dump is shown.
	replay *monitor.Snapshot

	parts  atomic.Pointer[parts]
	latest atomic.Pointer[judge.Report]
	// stop ends Run, waits for it and closes the swarm. It is nil until start.
	stop func()

	// publishing is held while a site is given something to show, or replaced. It guards the rest.
	publishing sync.Mutex
	status     monitor.Status
	// configFindings are the App's, about the config file.
	configFindings []finding.Finding
}

// openSwarm opens the storage, and starts nothing. The swarm needs its parts before it can run.
func openSwarm(ctx context.Context, settings *config.Settings, common *shared) (*swarm, error) {
	s := &swarm{shared: common, log: common.options.Log}
	if settings.Name != "" {
		s.log = s.log.With("swarm", settings.Name)
	}
	if err := s.open(ctx, settings); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *swarm) open(ctx context.Context, settings *config.Settings) (err error) {
	switch {
	case settings.Replay != "": // which touches neither the network nor the data folder
		s.replay, err = snapshot.ReadDump(settings.Replay)
	case s.options.demo != nil:
		err = s.openHistory(ctx, settings, "")
		s.alertState = s.history
	default:
		err = s.openStorage(ctx, settings)
	}
	if err == nil && s.replay == nil {
		s.alerts, err = s.newAlerts(settings)
	}
	return err
}

func (s *swarm) close() {
	if p := s.parts.Load(); p != nil {
		p.site.Close()
		if p.client != nil {
			p.client.Close()
		}
	}
	s.opened.close()
}

func (s *swarm) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
		s.close()
	}
}

// Run works until ctx ends, and returns once everything that it started has stopped.
func (s *swarm) Run(ctx context.Context) {
	if s.replay != nil {
		s.publish(judge.Assess(s.replay.Observation), monitor.Status{Source: monitor.Replay, Role: monitor.Standalone, UpdatePeriod: s.replay.UpdatePeriod})
		return
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	p := s.parts.Load()
	loop := monitor.Config{
		UpdatePeriod: p.settings.UpdatePeriod, Logger: s.log, Publish: s.publish, Crawler: p.crawler,
		Snapshots: s.snapshots, Follow: p.settings.Follow, Lease: s.lease, Leadership: &s.leadership, Duties: []monitor.Duty{observing{s}},
	}
	if s.history != nil {
		workers.Go(func() { s.history.Run(ctx) })
	}
	if s.alerts != nil {
		workers.Go(func() { s.alerts.Run(ctx) })
	}
	workers.Go(func() { s.runFleet(ctx) })
	if d := s.options.demo; d != nil {
		loop.Source, loop.Crawler = monitor.Demo, &withPast{Crawler: loop.Crawler.(*health.Crawler), swarm: s}
		workers.Go(func() { d.fleet.Run(ctx, p.fleet, s.history) })
	} else {
		loop.Changed = func() (time.Duration, monitor.Crawler) {
			p := s.parts.Load()
			return p.settings.UpdatePeriod, p.crawler
		}
	}
	monitor.Run(ctx, loop)
}

// runFleet runs the fleet, if there is one, and then each that a reload puts in its place.
func (s *swarm) runFleet(ctx context.Context) {
	for ctx.Err() == nil {
		current := s.parts.Load().fleet
		untilReplaced, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		if current != nil {
			running.Go(func() { current.Run(untilReplaced) })
		}
		for p := s.parts.Load(); p.fleet == current && ctx.Err() == nil; p = s.parts.Load() {
			select {
			case <-p.replaced:
			case <-ctx.Done():
			}
		}
		cancel()
		running.Wait()
	}
}
