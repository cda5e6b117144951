package monitor

import (
	"cmp"
	"context"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/leader"
)

const (
	// longestSleep bounds how late the loop notices a duty's finding or data going stale.
	longestSleep = 500 * time.Millisecond
	// shutdownGrace is how long the last snapshot, and then the release of the lease, can each delay an exit.
	shutdownGrace = 2 * time.Second
)

// monitor is the state of Run. Its loop alone touches it, and leaves all waiting to jobs.
type monitor struct {
	Config
	role Role
	// shown is the crawl on show, and what the next crawl builds on.
	shown *assessedCrawl

	crawl, store, lease job
	// results carries what each job wants done on the loop once it has ended.
	results     chan func()
	cancelCrawl context.CancelFunc
	between     betweenCrawls

	storeState
	leaseState
	faults *faultLog

	publishedReport *judge.Report
	publishedStatus Status
}

// job is slow work, of which one run at a time is in progress.
type job struct {
	running bool
	due     time.Time
}

func (j *job) ready() bool { return !j.running && reached(j.due) }

func reached(t time.Time) bool { return !time.Now().Before(t) }

// Run keeps the Report current until ctx ends. It returns once everything that it started has stopped.
func Run(ctx context.Context, config Config) {
	config.Source = cmp.Or(config.Source, Live)
	config.Leadership = cmp.Or(config.Leadership, new(leader.State))
	m := &monitor{Config: config, results: make(chan func()), cancelCrawl: func() {}, faults: newFaultLog(config.Logger)}

	// Saves and lease calls outlive ctx for a moment, so that a restart finds the last crawl and a free lease.
	withGrace, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()

	m.between.news = make(chan struct{}, 1)
	defer m.between.running.Wait()

	m.restore(ctx)
	for ctx.Err() == nil {
		m.takeChanges()
		m.chooseRole()
		m.keepWatch(ctx)
		m.publish()
		m.askForLease(withGrace)
		m.saveOrFetch(withGrace)
		m.startCrawl(ctx)
		select {
		case apply := <-m.results:
			m.chooseRole() // the process may have been paused for longer than its lease
			apply()
		case <-m.between.news:
			m.chooseRole()
			if amended := m.withNews(m.shown); amended != m.shown {
				m.takeCrawl(amended)
			}
		case <-time.After(m.untilDue()):
		case <-ctx.Done():
		}
	}

	defer time.AfterFunc(shutdownGrace, endGrace).Stop()
	m.awaitJobs()
	if m.unsaved != nil && m.saveErr == nil {
		m.save(withGrace)
		m.awaitJobs()
	}
	m.resign(context.WithoutCancel(ctx))
}

func (m *monitor) takeChanges() {
	if m.Changed == nil {
		return
	}
	period, crawler := m.Changed()
	m.crawl.due, m.UpdatePeriod = m.crawl.due.Add(period-m.UpdatePeriod), period
	if crawler != m.Crawler {
		m.cancelCrawl()
		m.Crawler, m.crawl.due = crawler, time.Now()
	}
}

// start runs work on another goroutine, and then the function that it returns on the loop.
func (m *monitor) start(j *job, work func() (apply func())) {
	j.running = true
	go func() {
		apply := work()
		m.results <- func() {
			j.running = false
			apply()
		}
	}()
}

func (m *monitor) awaitJobs() {
	for m.crawl.running || m.store.running || m.lease.running {
		(<-m.results)()
	}
}

func (m *monitor) untilDue() time.Duration {
	sleep := longestSleep
	for _, t := range []time.Time{m.crawl.due, m.store.due, m.lease.due, m.leaseEnds} {
		if left := time.Until(t); left > 0 {
			sleep = min(sleep, left)
		}
	}
	return sleep
}

// startCrawl starts a crawl one period after the start of the last one, or at its end if it took longer.
func (m *monitor) startCrawl(ctx context.Context) {
	if m.Crawler == nil || m.role == Follower || !m.crawl.ready() || m.awaitsFirstFetch() {
		return
	}
	var previous *seen.Observation
	if m.shown != nil {
		previous = m.shown.Observation
	}
	m.crawl.due = time.Now().Add(m.UpdatePeriod)
	ctx, cancel := context.WithCancel(ctx)
	m.cancelCrawl = cancel
	crawler, period := m.Crawler, m.UpdatePeriod // a reload can change them meanwhile
	m.start(&m.crawl, func() func() {
		snapshot := &Snapshot{Observation: crawler.Crawl(ctx, previous), UpdatePeriod: period}
		if ctx.Err() != nil {
			return cancel
		}
		crawled := assess(snapshot, ownCrawl, time.Now())
		return func() {
			defer cancel()
			if ctx.Err() == nil {
				m.takeCrawl(m.withNews(crawled))
				m.between.startTrials(m.shown.Observation)
			}
		}
	})
}

func (m *monitor) takeCrawl(crawled *assessedCrawl) {
	m.shown = crawled
	m.publish()
	m.faults.noteCrawl(crawled.report)
	if m.Leadership.Term() != nil {
		for _, duty := range m.Duties {
			duty.Observe(crawled.report)
		}
	}
	if m.Snapshots != nil && m.maySave() {
		m.unsaved, m.store.due = crawled, time.Now()
	}
}

// publish passes on the Report and the Status, if either has changed.
func (m *monitor) publish() {
	status := Status{Source: m.Source, Role: m.role, UpdatePeriod: m.UpdatePeriod}
	status.Findings = append(m.storeFindings(), m.leaseFindings()...)
	m.faults.noteServices(status.Findings)
	for _, duty := range m.Duties {
		status.Findings = append(status.Findings, duty.Findings()...)
	}
	finding.Sort(status.Findings)

	var report *judge.Report
	if m.shown != nil {
		report = m.shown.reportMarkedStale(m.staleReason())
		if m.role == Follower {
			status.UpdatePeriod = m.shown.UpdatePeriod
		}
	}
	last := m.publishedStatus
	if report == m.publishedReport && status.Role == last.Role && status.UpdatePeriod == last.UpdatePeriod && finding.Same(status.Findings, last.Findings) {
		return
	}
	m.publishedReport, m.publishedStatus = report, status
	m.Publish(report, status)
}
