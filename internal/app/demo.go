package app

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/config"
	fleetdemo "github.com/swarmvitals/swarmvitals/internal/fleet/demo"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// demoTimeout can be short, since the demo's swarm is on loopback.
const demoTimeout = 4 * time.Second

// demo is what a simulated swarm runs besides the monitor.
type demo struct{ fleet *fleetdemo.Fleet }

// RunDemo starts a simulated swarm and fleet, points the application at them as an operator would, and serves until ctx ends.
func RunDemo(ctx context.Context, settings *config.Settings, servers int, options Options) error {
	simulated, err := simswarm.StartDemo(ctx, servers)
	if err != nil {
		return Failure{err}
	}
	defer simulated.Close()
	settings.DHT = dht.Config{InitialPeers: simulated.InitialPeers(), Timeout: demoTimeout}
	settings.Title = cmp.Or(settings.Title, "Demo swarm")
	if len(settings.JoinPeers) == 0 && !settings.HideAddresses {
		settings.JoinPeers = simulated.InitialPeers()
	}
	for _, m := range simulated.Models() {
		settings.Crawl.Models = append(settings.Crawl.Models,
			health.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited})
	}

	fleet, err := fleetdemo.Start()
	if err != nil {
		return Failure{err}
	}
	defer fleet.Close()
	settings.Fleet, options.demo = fleet.Config(), &demo{fleet}

	application, err := Open(ctx, settings, options)
	if err != nil {
		return err
	}
	return application.Run(ctx)
}

// withPast is a history that invents a past to fit the first crawl, before it records that.
type withPast struct {
	*history.History
	invent func(first *health.Report)
	once   sync.Once
}

func (s *swarm) historyWithPast(ctx context.Context) *withPast {
	return &withPast{History: s.history, invent: func(first *health.Report) {
		if err := s.history.Simulate(ctx, first); err != nil && ctx.Err() == nil {
			s.log.Warn("the demo has no simulated past", "err", err)
		}
	}}
}

func (h *withPast) Observe(r *health.Report) {
	if r.HasData() {
		h.once.Do(func() { h.invent(r) })
	}
	h.History.Observe(r)
}
