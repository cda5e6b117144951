package app

import (
	"context"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web"
)

// parts are what a swarm builds from one version of its settings. They never change once built.
type parts struct {
	settings *config.Settings
	// client and crawler are nil without initial peers, and fleet without backends or containers.
	client  *dht.Client
	crawler monitor.Crawler
	fleet   *fleet.Fleet
	site    *web.Server
}

// build starts nothing. Wire a new setting in here, and it takes effect at a reload too.
func (s *swarm) build(settings *config.Settings) (_ *parts, err error) {
	p := &parts{settings: settings}
	if settings.HasSwarm() && s.replay == nil {
		if p.client, p.crawler, err = NewCrawler(settings); err != nil {
			return nil, err
		}
	}
	if settings.Fleet.Enabled() && s.replay == nil {
		p.fleet, err = s.newFleet(settings)
	}
	if err == nil {
		p.site, err = s.newSite(p)
	}
	if err != nil {
		if p.client != nil {
			p.client.Close()
		}
		return nil, err
	}
	return p, nil
}

// NewCrawler returns a crawler for the settings' swarm, and its client, which the caller closes.
func NewCrawler(settings *config.Settings) (*dht.Client, *health.Crawler, error) {
	client, err := dht.New(settings.DHT)
	if err != nil {
		return nil, nil, err
	}
	crawler, err := health.NewCrawler(client, settings.Crawl)
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, crawler, nil
}

func (s *swarm) newFleet(settings *config.Settings) (*fleet.Fleet, error) {
	options := fleet.Options{Log: s.log, Redis: s.redis, Swarm: settings.Swarm, OnChange: s.publishFleet, OnLists: s.observe}
	if s.history != nil {
		options.History = s.history
	}
	return fleet.New(settings.Fleet, options)
}

func (s *swarm) newSite(p *parts) (*web.Server, error) {
	settings := p.settings
	options := web.Options{
		Title: settings.Title, BasePath: settings.BasePath, PublicURL: settings.PublicURL,
		HideAddresses: settings.HideAddresses, HideNames: settings.HideNames, GeoIP: settings.GeoIP, PublicNameMinBlocks: settings.PublicNameMinBlocks,
		TrustedProxies: settings.TrustedProxies, Token: settings.Token, JoinPeers: settings.JoinPeers, Version: s.options.Version,
		NoSwarm: !settings.HasSwarm() && !settings.Follow && settings.Replay == "",
		Fleet:   p.fleet, History: s.history, Alerts: s.alerts, Logger: s.log,
	}
	if p.client != nil {
		options.Checker = doctor.New(p.client, "the monitor", func(context.Context) *health.Report { return s.latest.Load() })
	}
	return web.New(options)
}
