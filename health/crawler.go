package health

import (
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/crawl"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/health/trial"
)

// Config says what to look for. The zero value reads every model in the indexes of Petals and its known forks.
type Config struct {
	// Models are official, and listed even if nobody indexes or serves them.
	Models []ModelSpec
	// OnlyConfigured ignores the indexes.
	OnlyConfigured bool
	// IndexKeys are read besides those of the known programs.
	IndexKeys []string
	// ForgetAfter is how long a model stays listed once it has left the index, which only live servers refresh. It defaults to a day.
	ForgetAfter time.Duration
	// Period is the time between crawls, by which an answer to a probe expires. It defaults to a minute.
	Period time.Duration
	// InferencePeriod is how often Try tries a sound server and a route. With zero, no inference is tried.
	InferencePeriod time.Duration
	// Weights has Hugging Face folders by DHT prefix, against which servers' output is checked.
	Weights map[string]string
	// TrustedServers are peer IDs whose output outweighs any vote.
	TrustedServers []string
	// Known has multiaddrs of peers that may be in the swarm, although the initial peers may not lead to them.
	// The first crawl asks a few. Unlike an initial peer's, these addresses are subject to the client's policy.
	Known []string
	// Vantages, if set, returns what other monitors say of the servers. It is called once a crawl, and must not take long.
	Vantages func(context.Context) []seen.Vantage
	// Progress, if set, is told what the crawler turns to next, in a few words.
	Progress func(doing string)
}

// Crawler reads a swarm into Observations, and tries inference on its servers.
type Crawler struct {
	*crawl.Crawler
	*trial.Trier
}

// NewCrawler checks the configuration. The caller keeps the client, and closes it.
func NewCrawler(client *dht.Client, config Config) (*Crawler, error) {
	if config.Progress == nil {
		config.Progress = func(string) {}
	}
	crawler, err := crawl.New(client, crawl.Config{
		Models: config.Models, OnlyConfigured: config.OnlyConfigured, IndexKeys: config.IndexKeys, ForgetAfter: config.ForgetAfter,
		Period: config.Period, Known: config.Known, Vantages: config.Vantages, Progress: config.Progress,
	})
	if err != nil {
		return nil, err
	}
	trier := trial.New(client.Peers(), trial.Config{
		Period: config.InferencePeriod, Weights: config.Weights, Trusted: config.TrustedServers, Progress: config.Progress,
	})
	return &Crawler{crawler, trier}, nil
}

// Crawl reads the swarm once. previous is the Observation of the crawl before, or nil.
// It is ignored if it shares no initial peer with this one.
// If the swarm cannot be read, or ctx ends first, the result has a Failure and previous's Reading.
func (c *Crawler) Crawl(ctx context.Context, previous *Observation) *Observation {
	o := c.Crawler.Crawl(ctx, previous)
	if o.Failure == "" {
		o.Reading.Trials = c.CarryOn(o.Reading)
	}
	return o
}

// Try adds trials of inference to an Observation, and the monitor's own trouble if that has spoiled any.
func (c *Crawler) Try(ctx context.Context, o *Observation) *Observation {
	return c.WithStrain(c.Trier.Try(ctx, o))
}
