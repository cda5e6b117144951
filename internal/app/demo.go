package app

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/config"
	fleetdemo "github.com/swarmvitals/swarmvitals/internal/fleet/demo"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	swarmsource "github.com/swarmvitals/swarmvitals/internal/swarm"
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
			seen.ModelSpec{Prefix: m.Prefix, NumBlocks: m.Blocks, Repository: m.Repository, Limited: m.Limited})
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
	if s := application.first.swarms[0]; s.history != nil {
		past, until := fleet.BackendsPast(application.first.parts[0].fleet.Report())
		if err := s.history.Simulate(ctx, past, until); err != nil && ctx.Err() == nil {
			s.log.Warn("the demo's backends have no simulated past", "err", err)
		}
	}
	return application.Run(ctx)
}

// withPast is a crawler that gives the history an invented past, to fit its first good crawl.
type withPast struct {
	*health.Crawler
	swarm *swarm
	once  sync.Once
}

func (c *withPast) Crawl(ctx context.Context, previous *seen.Observation) *seen.Observation {
	o := c.Crawler.Crawl(ctx, previous)
	if o.Failure == "" {
		c.once.Do(func() {
			// The past is to have measured speeds too. A large demo does not wait for all of its trials.
			trying, cancel := context.WithTimeout(ctx, demoTimeout/2)
			defer cancel()
			o = c.Try(trying, o)
			if err := c.swarm.history.Simulate(ctx, swarmsource.SimulatedPast(o), o.Time); err != nil && ctx.Err() == nil {
				c.swarm.log.Warn("the demo has no simulated past", "err", err)
			}
		})
	}
	return o
}
