package monitor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// electTwo returns a leader that has published once, and its follower.
func electTwo(t *testing.T, options ...option) (leader, follower *instance) {
	s := new(site)
	options = append(options, elect)
	leader, follower = s.start(t, options...), s.start(t, options...)
	pass(crawlTime + time.Second)
	leader.is(t, Leader)
	follower.is(t, Follower)
	return leader, follower
}

func TestOnlyTheLeaderCrawls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		pass(10 * period)
		follower.shows(t, time.Second, "")
		follower.logged(t)
		leader.logged(t, "now leads")
		if len(leader.observed) != 11 || len(leader.fences) != 1 || len(follower.crawlStarts) != 0 {
			t.Errorf("the leader observed %d crawls under fences %v, and the follower made %d", len(leader.observed), leader.fences, len(follower.crawlStarts))
		}
	})
}

func TestTakeoverWithinTwoPeriods(t *testing.T) {
	for _, period := range []time.Duration{time.Second, 10 * time.Second, time.Minute, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			leader, follower := electTwo(t, func(i *instance, c *Config) { c.UpdatePeriod, i.crawlTime = period, 100*time.Millisecond })
			locked(func() { leader.leaseErr = errRefused }) // like a kill, this releases nothing
			leader.stop()
			last := leader.stored
			pass(2 * period)
			follower.is(t, Leader)
			follower.shows(t, period, "")
			follower.logged(t, "now leads")
			if follower.fences[0] <= leader.fences[0] || follower.previous[0] != last.Observation {
				t.Errorf("fence %v follows %v, and the first crawl built on that of %v", follower.fences, leader.fences, follower.previous[0].Time)
			}
		})
	}
}

func TestCleanStopHandsOverEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		leader.stop()
		pass(longestLease / 4)
		follower.is(t, Leader)
	})
}

func TestEveryoneCrawlsWithoutTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		locked(func() { leader.storeErr, follower.storeErr, leader.stored = errRefused, errRefused, nil })
		pass(5 * period)
		leader.is(t, Leader, finding.StoreFailing)
		follower.is(t, Isolated, finding.StoreFailing)
		leader.shows(t, period, "")
		follower.shows(t, period, "")

		locked(func() { leader.storeErr, follower.storeErr = nil, nil })
		pass(period)
		leader.is(t, Leader)
		follower.is(t, Follower)
		follower.logged(t, "crawls for itself", "again")
		if !follower.report.UpdatedAt.Equal(leader.report.UpdatedAt) || len(follower.observed) != 0 {
			t.Errorf("the follower shows %v for the leader's %v, and observed %d crawls", follower.report.UpdatedAt, leader.report.UpdatedAt, len(follower.observed))
		}
	})
}

func TestFollowerCrawlsWhenTheLeaderCannotPublish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		locked(func() { leader.storeErr = errRefused })
		pass(3 * period)
		follower.is(t, Isolated, finding.StoreFailing)
		follower.shows(t, period, "")
	})
}

func TestEveryoneCrawlsAndAlertsWithoutTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		onlooker := leader.start(t, follow)
		locked(func() { leader.leaseErr, follower.leaseErr = errRefused, errRefused })
		pass(longestLease / 2)
		leader.is(t, Leader, finding.LeaseFailing)
		pass(5 * period)
		for _, i := range []*instance{leader, follower} {
			i.is(t, Isolated, finding.LeaseFailing)
			i.shows(t, period, "")
			if len(i.observed) < 4 {
				t.Errorf("an instance without the lease alerted on %d crawls in 5 periods", len(i.observed))
			}
		}
		onlooker.shows(t, period, "")
		if len(onlooker.observed) > 0 {
			t.Error("an instance that only follows passed a crawl to its duties")
		}

		// The former leader stays cut off, and the store must refuse it from now on.
		locked(func() { follower.leaseErr = nil })
		pass(3 * period)
		follower.is(t, Leader)
		if !leader.stored.Observation.Time.Equal(follower.report.UpdatedAt) {
			t.Error("the store does not hold the new leader's crawl")
		}
		locked(func() { leader.leaseErr = nil })
		pass(period)
		leader.is(t, Follower)
	})
}

func TestDeposedLeaderDropsItsCrawl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t)
		locked(func() { leader.crawlTime = 40 * time.Second })
		pass(period)
		locked(func() { leader.holder = follower })
		pass(period)
		leader.is(t, Follower)
		if len(leader.crawlStarts) != 2 || len(leader.observed) != 1 || !leader.report.UpdatedAt.Equal(follower.report.UpdatedAt) {
			t.Errorf("of %d crawls, %d were observed", len(leader.crawlStarts), len(leader.observed))
		}
	})
}

func TestLeaderOvercomesAFenceFromAnEarlierDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := (&site{storeFence: 1000}).start(t, elect)
		pass(3 * crawlTime)
		i.is(t, Leader)
		if i.stored == nil || i.storeFence != 1001 || i.fences[len(i.fences)-1] != 1001 {
			t.Errorf("stored %v under fence %d, with the duties at %v", i.stored, i.storeFence, i.fences)
		}
	})
}

func TestElectionWithoutASwarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := electTwo(t, func(_ *instance, c *Config) { c.Crawler, c.Snapshots = nil, nil })
		pass(10 * period)
		follower.is(t, Follower)
		leader.stop()
		pass(period)
		follower.is(t, Leader)
	})
}
