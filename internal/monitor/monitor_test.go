package monitor

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

var errRefused = errors.New("connection refused")

func (i *instance) wantCrawlsAt(t *testing.T, start time.Time, want ...time.Duration) {
	t.Helper()
	var got []time.Duration
	for _, at := range i.crawlStarts {
		got = append(got, at.Sub(start))
	}
	if !slices.Equal(got, want) {
		t.Errorf("crawls started at %v, want %v", got, want)
	}
}

func TestCrawlsAtStartAndEveryPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		i := new(site).start(t, func(_ *instance, c *Config) { c.Snapshots = nil })
		if i.publishes != 1 || i.report != nil || i.status.Source != Live {
			t.Errorf("before the first crawl: %d publishes of %v, %v", i.publishes, i.report, i.status)
		}
		pass(150 * time.Second)
		i.wantCrawlsAt(t, start, 0, period, 2*period)
		i.is(t, Standalone)
		i.shows(t, 30*time.Second, "")
		i.logged(t)
		if i.publishes != 4 || len(i.observed) != 3 || !slices.Equal(i.fences, []int64{0}) {
			t.Errorf("%d publishes, %d reports observed, fences %v", i.publishes, len(i.observed), i.fences)
		}
		if i.previous[0] != nil || !i.previous[2].Time.Equal(start.Add(period+crawlTime)) {
			t.Error("a crawl did not get the one before it")
		}
	})
}

func TestSlowCrawlsNeitherOverlapNorPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		i := new(site).start(t, func(i *instance, _ *Config) { i.crawlTime = 200 * time.Second })
		locked(func() { i.crawlTime = crawlTime })
		pass(270 * time.Second)
		i.wantCrawlsAt(t, start, 0, 200*time.Second, 260*time.Second)
	})
}

func TestCrawlCutShortByShutdownIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(site).start(t)
		i.stop()
		if len(i.crawlStarts) != 1 || i.report != nil || i.stored != nil || len(i.observed) != 0 {
			t.Errorf("%d crawls: report %v, stored %v, observed %v", len(i.crawlStarts), i.report, i.stored, i.observed)
		}
	})
}

func TestRestartShowsTheSnapshotAsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(site)
		first := s.start(t)
		pass(crawlTime)
		first.stop()
		saved := s.stored

		older := &Snapshot{Observation: observe(time.Now().Add(-time.Hour)), UpdatePeriod: period}
		i := s.start(t, func(i *instance, _ *Config) { i.local = older })
		i.shows(t, 0, "restarted")
		if len(i.observed) != 0 || i.previous[0] != saved.Observation {
			t.Error("the snapshot must go to the first crawl, and not to the duties")
		}
		pass(crawlTime)
		i.shows(t, 0, "")
		i.logged(t)
	})
}

func TestSilentStoreDelaysNeitherPageNorCrawls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		local := &Snapshot{Observation: observe(start), UpdatePeriod: period}
		i := new(site).start(t, func(i *instance, _ *Config) { i.local, i.storeHangs = local, true })
		i.shows(t, 0, "restarted")
		pass(firstFetchWait + period + crawlTime)
		i.wantCrawlsAt(t, start, firstFetchWait, firstFetchWait+period)
		i.shows(t, 0, "")
		i.is(t, Standalone, finding.StoreFailing)
		if i.previous[0] != local.Observation {
			t.Error("the first crawl did not get the local copy")
		}

		stopping := time.Now()
		i.stop()
		if took := time.Since(stopping); took > shutdownGrace {
			t.Errorf("stopping took %v", took)
		}
	})
}

func TestFailedSaveIsReportedOnceAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(site).start(t)
		for attempt := range 5 {
			locked(func() { i.storeErr = fmt.Errorf("attempt %d: %w", attempt, errRefused) })
			pass(saveRetry)
		}
		i.is(t, Standalone, finding.StoreFailing)
		if i.publishes != 3 {
			t.Errorf("%d publishes, want those of the start, the crawl and the fault", i.publishes)
		}
		locked(func() { i.storeErr = nil })
		pass(saveRetry)
		i.is(t, Standalone)
		i.logged(t, "connection refused", "again")
		if i.stored == nil {
			t.Error("the crawl was not saved once the store was back")
		}
	})
}

func TestLogsEachSwarmFaultOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(site).start(t)
		pass(crawlTime)
		during := func(alter func(crawled, previous *seen.Observation) *seen.Observation) {
			locked(func() { i.alter = alter })
			pass(3 * period)
		}
		during(func(crawled, previous *seen.Observation) *seen.Observation {
			return healthtest.Failed(crawled.Time, previous)
		})
		i.shows(t, 3*period, "No node")
		during(nil)
		during(func(crawled, _ *seen.Observation) *seen.Observation {
			crawled.Bootstrap = healthtest.Failed(crawled.Time, crawled).Bootstrap
			return crawled
		})
		during(nil)
		for _, served := range []int{2, 4} {
			during(func(crawled, _ *seen.Observation) *seen.Observation {
				return healthtest.Observation(crawled.Time, healthtest.Model{Prefix: "m", Blocks: 4, Servers: []healthtest.Server{{Name: "north", End: served}}})
			})
		}
		i.logged(t, "connection was refused", "read again", "connection was refused", "is back", `model=m missing="blocks 2–3"`, "whole again")
	})
}

func TestDutiesFindingsAppearBetweenCrawls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(site).start(t)
		pass(10 * time.Second)
		locked(func() { i.dutyFindings = []finding.Finding{finding.New(finding.HistoryFailing, finding.Facts{})} })
		pass(time.Second)
		i.is(t, Standalone, finding.HistoryFailing)
		locked(func() { i.dutyFindings = nil })
		pass(time.Second)
		i.is(t, Standalone)
	})
}

func TestFollowerTracksThePublisher(t *testing.T) {
	for _, skew := range []time.Duration{0, -time.Hour, time.Hour} {
		t.Run(fmt.Sprint("publisher's clock off by ", skew), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := new(site)
				follower := s.start(t, follow, func(_ *instance, c *Config) { c.UpdatePeriod = 5 * time.Second })
				publisher := s.start(t, func(i *instance, _ *Config) { i.clockOffset = skew })
				pass(crawlTime + time.Second)
				for range 3 {
					follower.shows(t, time.Second-skew, "")
					pass(period - 2*time.Second)
					follower.shows(t, period-skew, "")
					pass(2 * time.Second)
				}
				follower.is(t, Follower)
				follower.logged(t)
				if len(follower.crawlStarts)+len(follower.observed) != 0 || follower.status.UpdatePeriod != period {
					t.Errorf("the follower crawled at %v, and gives the period as %v", follower.crawlStarts, follower.status.UpdatePeriod)
				}

				publisher.stop()
				pass(2*period + 5*time.Second)
				follower.shows(t, 3*period-skew, "No instance has published")
				follower.is(t, Follower, finding.StoreFailing)

				s.start(t)
				pass(crawlTime + time.Second)
				follower.shows(t, time.Second+max(0, -skew), "")
				follower.is(t, Follower)
			})
		})
	}
}

func TestFollowerStartsOnWhatThereIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recent := &Snapshot{Observation: observe(time.Now().Add(-period)), UpdatePeriod: period}
		old := &Snapshot{Observation: observe(time.Now().Add(-time.Hour)), UpdatePeriod: period}
		(&site{stored: old}).start(t, follow).shows(t, time.Hour, "No instance has published")

		i := (&site{stored: recent}).start(t, follow, func(i *instance, _ *Config) { i.local, i.storeErr = recent, errRefused })
		i.shows(t, period, "restarted")
		i.is(t, Follower, finding.StoreFailing)
		locked(func() { i.storeErr = nil })
		pass(time.Second)
		i.shows(t, 2*period, "")

		locked(func() { i.storeErr = fmt.Errorf("%w: cut short", ErrInvalidSnapshot) })
		pass(2 * period)
		i.is(t, Follower, finding.SnapshotInvalid)
		i.shows(t, 4*period, "cannot get newer data")
	})
}
