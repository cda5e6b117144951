package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/web"
)

// service is what serve and demo run. Its methods each add a part, and run starts them all.
// A part that is not configured stays nil.
type service struct {
	settings *config.Settings
	log      *slog.Logger
	listener net.Listener

	loop    monitor.Config
	checker web.Checker
	history *history.History
	alerts  *alert.Engine
	fleet   *fleet.Fleet
	redis   redis.UniversalClient

	// site is set by run, before any worker starts.
	site    *web.Server
	latest  atomic.Pointer[health.Report]
	workers []func(context.Context)
	closers []func()
}

func newService(settings *config.Settings, source monitor.Source) *service {
	s := &service{settings: settings, log: setUpLogging(settings.LogLevel)}
	s.loop = monitor.Config{Source: source, UpdatePeriod: settings.UpdatePeriod, Logger: s.log, Publish: s.publish}
	return s
}

func (s *service) atClose(release func()) { s.closers = append(s.closers, release) }

func (s *service) close() {
	for _, release := range slices.Backward(s.closers) {
		release()
	}
}

func (s *service) listen() (err error) {
	s.listener, err = net.Listen("tcp", s.settings.Listen)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return exitError{exitNo, fmt.Errorf("cannot listen on %s: the address is already in use; choose another with --listen", s.settings.Listen)}
	case err != nil:
		return exitError{exitNo, fmt.Errorf("cannot listen on %s: %w", s.settings.Listen, err)}
	}
	s.atClose(func() { _ = s.listener.Close() }) // the server has closed it, if it got to run
	return nil
}

// joinSwarm adds the crawler and the on-demand checks, if there are initial peers.
func (s *service) joinSwarm() error {
	if !s.settings.HasSwarm() {
		return nil
	}
	client, crawler, err := newCrawler(s.settings)
	if err != nil {
		return err
	}
	s.atClose(client.Close)
	s.loop.Crawler = crawler
	s.checker = doctor.New(client, "the monitor", func(context.Context) *health.Report { return s.latest.Load() })
	return nil
}

func (s *service) openHistory(ctx context.Context, options history.Options) (err error) {
	options.Swarm, options.Retention, options.UpdatePeriod, options.Log = s.settings.Swarm, s.settings.Retention, s.settings.UpdatePeriod, s.log
	options.OnChange = func() {
		if s.site != nil {
			s.site.Refresh()
		}
	}
	if s.history, err = history.Open(ctx, options); errors.Is(err, history.ErrNewer) {
		return exitError{exitNo, err}
	} else if err != nil {
		return err
	}
	s.atClose(func() { _ = s.history.Close() }) // Run has reported any write that failed
	s.loop.Duties, s.workers = append(s.loop.Duties, s.history), append(s.workers, s.history.Run)
	return nil
}

// watchFleet adds the fleet, if one is configured. It comes after the history, the alerts and the store.
func (s *service) watchFleet() (err error) {
	if !s.settings.Fleet.Enabled() {
		return nil
	}
	options := fleet.Options{Log: s.log, Redis: s.redis, Swarm: s.settings.Swarm, OnChange: s.publishFleet}
	if s.history != nil {
		options.History = s.history
	}
	if s.fleet, err = fleet.New(s.settings.Fleet, options); err != nil {
		return err
	}
	s.workers = append(s.workers, s.fleet.Run)
	return nil
}

func (s *service) publish(report *health.Report, status monitor.Status) {
	// The raw errors of our own services name internal hosts and paths. They are in the log.
	status.Findings = slices.Clone(status.Findings)
	for i := range status.Findings {
		status.Findings[i].Detail = ""
	}
	s.latest.Store(report)
	s.site.Publish(report, status)
}

func (s *service) publishFleet(report *fleet.Report, events []event.Event) {
	s.site.PublishFleet(report)
	if s.alerts != nil {
		s.alerts.ObserveFleet(report)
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
	s.history.ObserveBackends(report.At, up, s.settings.Fleet.LongestSilence())
}

// run serves until ctx ends, and returns once every part has stopped.
func (s *service) run(ctx context.Context) error {
	s.workers = append(s.workers, func(ctx context.Context) { monitor.Run(ctx, s.loop) })
	return s.serve(ctx)
}

// replay serves a dump. It touches neither the network nor the data folder.
func (s *service) replay(ctx context.Context) error {
	dump, err := snapshot.ReadDump(s.settings.Replay)
	if err != nil {
		return err
	}
	if err := s.listen(); err != nil {
		return err
	}
	s.workers = append(s.workers, func(context.Context) {
		s.publish(health.Assess(dump.Observation), monitor.Status{Source: monitor.Replay, Role: monitor.Standalone, UpdatePeriod: dump.UpdatePeriod})
	})
	return s.serve(ctx)
}

func (s *service) serve(ctx context.Context) (err error) {
	settings := s.settings
	version, _ := buildVersion()
	s.site, err = web.New(web.Options{
		Title: settings.Title, BasePath: settings.BasePath, PublicURL: settings.PublicURL,
		HideAddresses: settings.HideAddresses, GeoIP: settings.GeoIP, PublicNameMinBlocks: settings.PublicNameMinBlocks,
		TrustedProxies: settings.TrustedProxies, Token: settings.Token, JoinPeers: settings.JoinPeers, Version: version,
		NoSwarm: !settings.HasSwarm() && !settings.Follow && settings.Replay == "",
		Checker: s.checker, Fleet: s.fleet, History: s.history, Logger: s.log,
	})
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, work := range s.workers {
		running.Go(func() { work(ctx) })
	}
	s.log.Info("serving", "url", "http://"+s.listener.Addr().String()+s.site.BasePath()+"/")
	if err := s.site.Serve(ctx, s.listener); err != nil {
		return exitError{exitNo, err}
	}
	return nil
}
