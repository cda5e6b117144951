package app

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
)

// swarm is everything that monitors one swarm and its fleet.
type swarm struct {
	options Options
	log     *slog.Logger
	// leadership is set by the monitor's loop, and read by the history and the alerts.
	leadership leader.State

	storage
	// alerts is nil in a replay.
	alerts *alert.Engine
	// replay is nil unless a dump is shown.
	replay *monitor.Snapshot

	parts  atomic.Pointer[parts]
	latest atomic.Pointer[health.Report]
}

// openSwarm starts nothing. The caller closes the swarm.
func openSwarm(ctx context.Context, settings *config.Settings, options Options) (*swarm, error) {
	s := &swarm{options: options, log: options.Log}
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
	if err != nil {
		return err
	}
	built, err := s.build(settings)
	s.parts.Store(built)
	return err
}

func (s *swarm) close() {
	if p := s.parts.Load(); p != nil && p.client != nil {
		p.client.Close()
	}
	s.opened.close()
}

// Run works until ctx ends, and returns once everything that it started has stopped.
func (s *swarm) Run(ctx context.Context) {
	if s.replay != nil {
		s.publish(health.Assess(s.replay.Observation), monitor.Status{Source: monitor.Replay, Role: monitor.Standalone, UpdatePeriod: s.replay.UpdatePeriod})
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
	if p.fleet != nil {
		workers.Go(func() { p.fleet.Run(ctx) })
	}
	if d := s.options.demo; d != nil {
		loop.Source, loop.Crawler = monitor.Demo, &withPast{Crawler: loop.Crawler, swarm: s}
		workers.Go(func() { d.fleet.Run(ctx, p.fleet, s.history) })
	}
	monitor.Run(ctx, loop)
}

// publish shows the swarm's Report and the monitor's Status.
func (s *swarm) publish(report *health.Report, status monitor.Status) {
	// The raw errors of our own services name internal hosts and paths. They are in the log.
	status.Findings = slices.Clone(status.Findings)
	for i := range status.Findings {
		status.Findings[i].Detail = ""
	}
	s.latest.Store(report)
	s.parts.Load().site.Publish(report, status)
}

// publishFleet shows the fleet's Report.
func (s *swarm) publishFleet(report *fleet.Report) { s.parts.Load().site.PublishFleet(report) }

// refresh tells the pages that something besides the Reports has changed.
func (s *swarm) refresh() {
	if p := s.parts.Load(); p != nil {
		p.site.Refresh()
	}
}
