package monitor

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/seen"
)

// otherCrawler is an instance's crawler under another identity.
type otherCrawler struct{ of *instance }

func (c otherCrawler) Crawl(ctx context.Context, previous *seen.Observation) *seen.Observation {
	return c.of.Crawl(ctx, previous)
}

func TestChangedSettingsApplyWithoutLosingTheLeaseOrTheLastCrawl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wanted := period
		var crawler Crawler
		i := new(site).start(t, elect, func(i *instance, c *Config) {
			crawler = i
			c.Changed = func() (p time.Duration, current Crawler) {
				locked(func() { p, current = wanted, crawler })
				return p, current
			}
		})
		after := func(d time.Duration, change func()) int {
			locked(change)
			time.Sleep(d)
			synctest.Wait()
			return len(i.crawlStarts)
		}
		after(period/2, func() {})
		if crawls := after(5*period, func() { wanted = 10 * period }); crawls != 1 || i.status.UpdatePeriod != 10*period {
			t.Errorf("with a longer period there were %d crawls, and the status says %v", crawls, i.status.UpdatePeriod)
		}
		if crawls := after(longestSleep, func() { crawler = otherCrawler{i} }); crawls != 2 || i.previous[1] == nil || len(i.fences) != 1 {
			t.Errorf("with another crawler there were %d crawls, built on %v, under fences %v", crawls, i.previous, i.fences)
		}
	})
}
