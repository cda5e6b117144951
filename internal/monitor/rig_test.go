package monitor

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

const (
	period    = time.Minute
	crawlTime = time.Second
)

func observe(at time.Time) *seen.Observation {
	return healthtest.Observation(at, healthtest.Model{Prefix: "model", Blocks: 4, Servers: []healthtest.Server{{Name: "lab", End: 4}}})
}

// rigLock guards every site and instance. A test can read them without it while the monitors are idle.
var rigLock sync.Mutex

func locked(f func()) {
	rigLock.Lock()
	defer rigLock.Unlock()
	f()
}

// pass lets fake time go by, until everything is idle.
func pass(d time.Duration) {
	locked(func() {}) // orders the test's reads before the monitors' next writes, which sleeping does not
	time.Sleep(d)
	synctest.Wait()
}

// site is the store and the lease that instances share.
type site struct {
	stored     *Snapshot
	storeFence int64
	holder     *instance
	leaseFence int64
	expires    time.Time
}

// instance runs a monitor, and stands in for everything around it.
type instance struct {
	*site
	stop func()

	// Tests set these.
	crawlTime          time.Duration
	clockOffset        time.Duration
	alter              func(crawled, previous *seen.Observation) *seen.Observation
	local              *Snapshot
	storeErr, leaseErr error
	storeHangs         bool
	dutyFindings       []finding.Finding

	crawlStarts []time.Time
	previous    []*seen.Observation
	known       *Snapshot
	fences      []int64
	leading     bool
	observed    []*judge.Report
	report      *judge.Report
	status      Status
	publishes   int
	log         bytes.Buffer
}

type option func(*instance, *Config)

func follow(_ *instance, c *Config) { c.Follow = true }
func elect(i *instance, c *Config)  { c.Lease = i }

func (s *site) start(t *testing.T, options ...option) *instance {
	i := &instance{site: s, crawlTime: crawlTime}
	config := Config{
		UpdatePeriod: period, Crawler: i, Snapshots: i, Duties: []Duty{i}, Leadership: new(leader.State),
		Logger: slog.New(slog.NewTextHandler(i, nil)),
		Publish: func(report *judge.Report, status Status) {
			locked(func() { i.report, i.status, i.publishes = report, status, i.publishes+1 })
		},
	}
	for _, apply := range options {
		apply(i, &config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { i.watch(ctx, config.Leadership) })
	running.Go(func() { Run(ctx, config) })
	i.stop = func() { cancel(); running.Wait() }
	t.Cleanup(i.stop)
	synctest.Wait()
	return i
}

func (i *instance) Crawl(ctx context.Context, previous *seen.Observation) (crawled *seen.Observation) {
	var takes time.Duration
	locked(func() {
		i.crawlStarts, i.previous, takes = append(i.crawlStarts, time.Now()), append(i.previous, previous), i.crawlTime
	})
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	locked(func() {
		if crawled = observe(time.Now().Add(i.clockOffset)); i.alter != nil {
			crawled = i.alter(crawled, previous)
		}
	})
	return crawled
}

func (i *instance) Restore(context.Context) *Snapshot { return i.local }

func (i *instance) useStore(ctx context.Context, use func() error) (err error) {
	var hangs bool
	locked(func() {
		if hangs, err = i.storeHangs, i.storeErr; !hangs && err == nil {
			err = use()
		}
	})
	if hangs {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (i *instance) Fetch(ctx context.Context) (snapshot *Snapshot, err error) {
	err = i.useStore(ctx, func() error {
		if i.stored != i.known {
			snapshot, i.known = i.stored, i.stored
		}
		return nil
	})
	return snapshot, err
}

func (i *instance) Save(ctx context.Context, snapshot *Snapshot, _ *judge.Report, fence int64) error {
	return i.useStore(ctx, func() error {
		if fence != 0 && fence < i.storeFence {
			return FencedError{Fence: i.storeFence}
		}
		i.stored, i.known, i.storeFence = snapshot, snapshot, max(fence, i.storeFence)
		return nil
	})
}

func (i *instance) Hold(_ context.Context, term time.Duration, atLeast int64) (fence int64, err error) {
	locked(func() {
		if err = i.leaseErr; err != nil || (i.holder != i && time.Now().Before(i.expires)) {
			return
		}
		if i.holder != i || i.leaseFence < atLeast {
			i.leaseFence = max(i.leaseFence+1, atLeast)
		}
		i.holder, i.expires, fence = i, time.Now().Add(term), i.leaseFence
	})
	return fence, err
}

func (i *instance) Release(context.Context) (err error) {
	locked(func() {
		if err = i.leaseErr; err == nil && i.holder == i {
			i.expires = time.Time{}
		}
	})
	return err
}

// watch notes each change of leadership, as a duty would.
func (i *instance) watch(ctx context.Context, leadership *leader.State) {
	for ctx.Err() == nil {
		term, changed := leadership.Watch()
		locked(func() {
			if i.leading = term != nil; i.leading {
				i.fences = append(i.fences, term.Fence)
			}
		})
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (i *instance) Observe(r *judge.Report) { locked(func() { i.observed = append(i.observed, r) }) }

func (i *instance) Findings() (findings []finding.Finding) {
	locked(func() { findings = i.dutyFindings })
	return findings
}

func (i *instance) Write(line []byte) (int, error) {
	rigLock.Lock()
	defer rigLock.Unlock()
	return i.log.Write(line)
}

// is checks the role, that the duties lead only if the role does, and the codes of the findings.
func (i *instance) is(t *testing.T, role Role, codes ...finding.Code) {
	t.Helper()
	var got []finding.Code
	for _, f := range i.status.Findings {
		got = append(got, f.Code)
	}
	alone := role == Isolated && slices.Contains(codes, finding.LeaseFailing)
	if i.status.Role != role || !slices.Equal(got, codes) || i.leading != (role == Leader || role == Standalone || alone) {
		t.Errorf("role %s, findings %v, duties leading %v; want %s, %v", i.status.Role, got, i.leading, role, codes)
	}
}

// shows checks the age of the data, and that its stale reason has this word, or is empty like it.
func (i *instance) shows(t *testing.T, maxAge time.Duration, staleWord string) {
	t.Helper()
	if i.report == nil {
		t.Fatal("no report is on show")
	}
	age, reason := time.Since(i.report.UpdatedAt), i.report.StaleReason
	if age > maxAge || (reason == "") != (staleWord == "") || !strings.Contains(reason, staleWord) {
		t.Errorf("the data is %v old, with stale reason %q; want at most %v, with %q", age, reason, maxAge, staleWord)
	}
}

// logged checks the whole log: one line with each of these texts.
func (i *instance) logged(t *testing.T, texts ...string) {
	t.Helper()
	if !slices.EqualFunc(slices.Collect(strings.Lines(i.log.String())), texts, strings.Contains) {
		t.Errorf("want lines with %q, and the log has:\n%s", texts, &i.log)
	}
}
