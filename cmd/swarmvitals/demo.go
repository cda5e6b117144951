package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/config"
	fleetdemo "github.com/swarmvitals/swarmvitals/internal/fleet/demo"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// The demo's swarm is on loopback, so it can be crawled often and a silent peer given up on soon.
const (
	demoPeriod  = 10 * time.Second
	demoTimeout = 4 * time.Second
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve the dashboard for a simulated swarm; needs no network and leaves no files",
		Long: `Starts a simulated swarm on loopback, whose servers join, fail and recover over the minutes, and monitors it.
A few simulated whole-model servers and a simulated past come with it. It needs no network and leaves no files.`,
	}
	servers := cmd.Flags().Int("servers", simswarm.DemoServers, "`number` of simulated servers")
	settings := config.Bind(cmd.Flags(), config.Serving)
	settings.UpdatePeriod, cmd.Flag("update-period").DefValue = demoPeriod, demoPeriod.String()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		if *servers < 0 || *servers > simswarm.MaxDemoServers {
			return fmt.Errorf("--servers must be from 0 to %d", simswarm.MaxDemoServers)
		}
		s := newService(settings, monitor.Demo)
		defer s.close()
		if err := s.listen(); err != nil {
			return err
		}
		if err := s.simulate(cmd.Context(), *servers); err != nil {
			return exitError{exitNo, err}
		}
		return s.run(cmd.Context())
	}
	return cmd
}

// simulate starts the demo's swarm and fleet, and points the service at them as an operator would.
func (s *service) simulate(ctx context.Context, servers int) error {
	swarm, err := simswarm.StartDemo(ctx, servers)
	if err != nil {
		return err
	}
	s.atClose(swarm.Close)
	s.settings.DHT = dht.Config{InitialPeers: swarm.InitialPeers(), Timeout: demoTimeout}
	s.settings.Title = cmp.Or(s.settings.Title, "Demo swarm")
	if len(s.settings.JoinPeers) == 0 && !s.settings.HideAddresses {
		s.settings.JoinPeers = swarm.InitialPeers()
	}
	for _, m := range swarm.Models() {
		s.settings.Crawl.Models = append(s.settings.Crawl.Models,
			health.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited})
	}
	if err := s.joinSwarm(); err != nil {
		return err
	}

	if err := s.openHistory(ctx, history.Options{InMemory: true}); err != nil {
		return err
	}
	s.loop.Duties = []monitor.Duty{&withPast{History: s.history, invent: func(first *health.Report) {
		if err := s.history.Simulate(ctx, first); err != nil && ctx.Err() == nil {
			s.log.Warn("the demo has no simulated past", "err", err)
		}
	}}}

	fleet, err := fleetdemo.Start()
	if err != nil {
		return err
	}
	s.atClose(func() { _ = fleet.Close() }) // Run closes it too, if it gets to run
	s.settings.Fleet = fleet.Config()
	s.workers = append(s.workers, func(ctx context.Context) { fleet.Run(ctx, s.fleet, s.history) })
	return s.watchFleet()
}

// withPast is a history that invents a past to fit the first crawl, before it records that.
type withPast struct {
	*history.History
	invent func(first *health.Report)
	once   sync.Once
}

func (h *withPast) Observe(r *health.Report) {
	if r.HasData() {
		h.once.Do(func() { h.invent(r) })
	}
	h.History.Observe(r)
}
