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
	"github.com/swarmvitals/swarmvitals/internal/event"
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
		Snapshots: s.snapshots, Follow: p.settings.Follow, Lease: s.lease, Leadership: &s.leadership,
	}
	if s.history != nil {
		loop.Duties = append(loop.Duties, s.history)
		workers.Go(func() { s.history.Run(ctx) })
	}
	if s.alerts != nil {
		loop.Duties = append(loop.Duties, alerting{s})
		workers.Go(func() { s.alerts.Run(ctx) })
	}
	if p.fleet != nil {
		workers.Go(func() { p.fleet.Run(ctx) })
	}
	if d := s.options.demo; d != nil {
		loop.Source, loop.Duties = monitor.Demo, []monitor.Duty{s.historyWithPast(ctx), alerting{s}}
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

// publishFleet shows the fleet's Report, and passes it on to the alerts and the history.
func (s *swarm) publishFleet(report *fleet.Report, events []event.Event) {
	p := s.parts.Load()
	p.site.PublishFleet(report)
	if s.alerts != nil {
		s.alerts.Observe(fleet.Lists(report, report.At, 2*p.settings.Fleet.LongestSilence()))
	}
	if s.history == nil {
		return
	}
	up := map[string]bool{}
	for _, b := range report.Backends {
		if b.Polled() {
			up[b.Hash] = b.State == fleet.Online
		}
	}
	s.history.Append(events...)
	s.history.ObserveBackends(report.At, up, p.settings.Fleet.LongestSilence())
}

// refresh tells the pages that something besides the Reports has changed.
func (s *swarm) refresh() {
	if p := s.parts.Load(); p != nil {
		p.site.Refresh()
	}
}
