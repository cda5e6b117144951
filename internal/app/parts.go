package app

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/vantage"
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
	// replaced is closed when a reload has put others in their place.
	replaced chan struct{}
}

// clientGrace is how long a replaced DHT client stays open. The checks that visitors began on it have ended by then.
const clientGrace = 30 * time.Second

// build starts nothing, and keeps each running part whose settings are the same.
// Wire a new setting in here or in use, and a reload applies it too.
func (s *swarm) build(settings *config.Settings) (*parts, error) {
	p := &parts{settings: settings, replaced: make(chan struct{})}
	running := cmp.Or(s.parts.Load(), &parts{settings: &config.Settings{}})
	var err error
	if settings.HasSwarm() && s.replay == nil {
		err = p.buildCrawler(running)
	}
	if err == nil && settings.Fleet.Enabled() && s.replay == nil {
		if p.fleet = running.fleet; !reflect.DeepEqual(settings.Fleet, running.settings.Fleet) {
			p.fleet, err = s.newFleet(settings, running.fleet)
		}
	}
	if err == nil {
		p.site, err = s.newSite(p)
	}
	if err != nil {
		s.discard(p)
		return nil, err
	}
	return p, nil
}

func (p *parts) buildCrawler(running *parts) (err error) {
	if reflect.DeepEqual(p.settings.DHT, running.settings.DHT) {
		p.client = running.client
	} else if p.client, err = dht.New(p.settings.DHT); err != nil {
		return err
	}
	if p.client == running.client && reflect.DeepEqual(p.settings.Crawl, running.settings.Crawl) &&
		slices.Equal(p.settings.VantagePoints, running.settings.VantagePoints) {
		p.crawler = running.crawler
	} else {
		p.crawler, err = health.NewCrawler(p.client, crawlConfig(p.settings))
	}
	return err
}

func crawlConfig(settings *config.Settings) health.Config {
	crawl := settings.Crawl
	points, _ := vantage.Parse(settings.VantagePoints) // loading the settings has checked them
	crawl.Vantages, crawl.Period = vantage.Reader(points), settings.UpdatePeriod
	return crawl
}

// discard releases parts that were built and never used.
func (s *swarm) discard(p *parts) {
	if running := s.parts.Load(); p.client != nil && (running == nil || running.client != p.client) {
		p.client.Close()
	}
}

// use puts built parts in the place of the running ones, if there are any. The swarm's loops then turn to them by themselves.
func (s *swarm) use(p *parts) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	previous := s.parts.Load()
	if previous == nil {
		s.parts.Store(p)
		return
	}
	if s.show(p); p.fleet != nil {
		p.site.PublishFleet(p.fleet.Report())
	}
	p.site.TakeOver(previous.site)
	s.parts.Store(p)
	close(previous.replaced)
	if s.alerts != nil {
		_ = s.alerts.Reconfigure(p.settings.Alerts) // loading the settings has checked them
	}
	if s.history != nil {
		s.history.SetRetention(p.settings.Retention)
	}
	if client := previous.client; client != nil && client != p.client {
		closeOnce := sync.OnceFunc(client.Close)
		time.AfterFunc(clientGrace, closeOnce)
		s.opened.add(closeOnce)
	}
}

// NewCrawler returns a crawler for the settings' swarm, and its client, which the caller closes.
func NewCrawler(settings *config.Settings) (*dht.Client, *health.Crawler, error) {
	client, err := dht.New(settings.DHT)
	if err != nil {
		return nil, nil, err
	}
	crawler, err := health.NewCrawler(client, crawlConfig(settings))
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, crawler, nil
}

func (s *swarm) newFleet(settings *config.Settings, previous *fleet.Fleet) (built *fleet.Fleet, err error) {
	options := fleet.Options{
		Log: s.log, Redis: s.redis, Swarm: settings.Swarm, Previous: previous,
		OnChange: func(report *fleet.Report) { s.publishFleet(built, report) }, OnLists: s.observe,
	}
	if s.history != nil {
		options.History, options.Past = s.history, s.history
	}
	return fleet.New(settings.Fleet, options)
}

// siteOptions returns the options that follow from the settings alone.
func (s *shared) siteOptions(settings *config.Settings) web.Options {
	return web.Options{
		Title: settings.Title, Name: settings.Name, Notice: settings.Notice, NoticeURL: settings.NoticeURL,
		BasePath: settings.BasePath, PublicURL: settings.PublicURL,
		HideAddresses: settings.HideAddresses, HideNames: settings.HideNames, GeoIP: settings.GeoIP, PublicNameMinBlocks: settings.PublicNameMinBlocks,
		TrustedProxies: settings.TrustedProxies, Token: settings.Token,
		JoinPeers: settings.JoinPeers, JoinFlags: settings.JoinFlags, InitialPeers: settings.DHT.InitialPeers,
		NoSwarm: !settings.HasSwarm() && !settings.Follow && settings.Replay == "",
		Roster:  settings.Roster, Version: s.options.Version, InFlight: s.inFlight, Logger: s.options.Log,
	}
}

func (s *swarm) newSite(p *parts) (*web.Server, error) {
	options := s.siteOptions(p.settings)
	options.Fleet, options.History, options.Alerts, options.Logger = p.fleet, s.history, s.alerts, s.log
	if p.client != nil {
		options.Checker = doctor.New(p.client, "the monitor", func(context.Context) *judge.Report { return s.latest.Load() })
	}
	return web.New(options)
}
