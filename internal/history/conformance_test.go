package history

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestSQLite(t *testing.T) {
	conformance(t, func(t *testing.T) Options { return Options{DataDir: t.TempDir()} })
}

// conformance checks the contract that both databases keep. Each call of empty names a new database.
func conformance(t *testing.T, empty func(*testing.T) Options) {
	tests := map[string]func(*testing.T, Options){
		"restart":              testRestart,
		"standing by":          testStandingBy,
		"takeover":             testTakeover,
		"fleet takeover":       testFleetTakeover,
		"unchecked server":     testUncheckedServer,
		"two without election": testTwoWithoutElection,
		"unknown commit":       testUnknownCommit,
		"failing writes":       testFailingWrites,
		"long outage":          testLongOutage,
		"restarts while down":  testRestartsWhileDown,
		"overtaken while down": testOvertakenWhileDown,
		"follower":             testFollower,
		"swarms apart":         testSwarmsApart,
		"alert state":          testAlertState,
		"newer schema":         testNewerSchema,
		"concurrent migration": testConcurrentMigration,
		"event filters":        testEventFilters,
		"uptime":               testUptime,
		"unknown time":         testUnknownTime,
		"backend uptime":       testBackendUptime,
		"series":               testSeries,
		"known peers":          testKnownPeers,
		"hostile values":       testHostileValues,
		"container samples":    testContainerSamples,
		"retention":            testRetention,
		"outages":              testOutages,
		"any period agrees":    testAnyPeriodAgrees,
		"means keep to period": testMeansKeepToThePeriod,
		"several models":       testEventsOfSeveralModels,
		"backup":               func(t *testing.T, opts Options) { testBackup(t, opts, empty(t)) },
		"released schemas":     func(t *testing.T, _ Options) { testReleasedSchemas(t, empty) },
		"short stops":          testShortStopsDipLess,
		"last seen":            testLastSeenIsBeforeLeaving,
		"everything agrees":    testEverythingAgrees,
		"upgrade":              testUpgradeToSchema2,
		"planned work":         testPlannedWorkEndsForADepartedServer,
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) { tests[name](t, empty(t)) })
	}
}

func testRestart(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back, spare), crawl(1, front, spare))
	h.Close()

	h = lead(t, opts, 0)
	record(t, h, crawl(1, front, spare), crawl(2, front, spare), crawl(3, front, spare))
	wantEvents(t, h, "1 server_left, 1 model_broken")
	h.Close()

	h = lead(t, opts, 0)
	record(t, h, crawl(30, front, back, spare))
	wantEvents(t, h, "1 server_left, 1 model_broken, 30 server_joined, 30 model_recovered")
	if e := must(h.Events(t.Context(), Filter{})).Events[0]; e.ID != 4 || !strings.Contains(event.Sentence(e), minute(3).Format("after 2006-01-02 15:04")) {
		t.Errorf("the newest event is %+v, want ID 4 and the start of the gap", e)
	}
	wantUptime(t, h, subject.Model("llama"), 1, 1)
}

func testStandingBy(t *testing.T, opts Options) {
	h := open(t, opts)
	record(t, h, crawl(0, front, back), crawl(1, front))
	tell(h, subject.Event{Time: minute(1), Kind: fleet.EventBackendOnline})
	h.Lead(0)
	observe(h, crawl(2, front))
	observe(h, crawl(3, front, back))
	h.StandBy()
	record(t, h, crawl(4, front))
	wantEvents(t, h, "3 server_joined, 3 model_recovered")
}

func testTakeover(t *testing.T, opts Options) {
	old := lead(t, opts, 1)
	record(t, old, crawl(0, front, back, spare), crawl(1, front, back))
	successor := lead(t, opts, 2)

	// The successor has observed nothing yet, and its fence already holds.
	observe(old, crawl(2, front))
	if err := old.Flush(t.Context()); !errors.Is(err, ErrFenced) || len(old.Findings()) != 1 {
		t.Errorf("a late write gave %v and %v, want ErrFenced and a finding", err, old.Findings())
	}
	record(t, successor, crawl(3, front))
	wantEvents(t, old, "1 server_left, 3 server_left, 3 model_broken")

	old.StandBy()
	if record(t, old); len(old.Findings()) > 0 {
		t.Errorf("a follower has the findings %v", old.Findings())
	}
	old.Lead(3)
	record(t, old, crawl(4, front), crawl(5, front, back))
	wantEvents(t, old, "1 server_left, 3 server_left, 3 model_broken, 5 server_joined, 5 model_recovered")

	// An operator who gives up the election is not locked out by its fences.
	record(t, lead(t, opts, 0), crawl(6, front, back, spare))
	wantEvents(t, old, "1 server_left, 3 server_left, 3 model_broken, 5 server_joined, 5 model_recovered, 6 server_joined")
}

func testFleetTakeover(t *testing.T, opts Options) {
	type online = map[string]bool
	first := lead(t, opts, 1)
	observeBackends(first, minute(0), online{"a": true, "b": true})
	observeBackends(first, minute(1), online{"a": false, "b": true})
	record(t, first)

	// The successor's first poll of a is older than the change that is already recorded.
	second := lead(t, opts, 2)
	second.Observe(fleet.Lists(&fleet.Report{Backends: []fleet.Backend{
		{Hash: "a", State: fleet.Online, CheckedAt: minute(0)}, {Hash: "b", State: fleet.Offline, CheckedAt: minute(2)},
	}}, minute(2), time.Minute))
	observeBackends(second, minute(3), online{"a": false, "b": false})
	record(t, second)
	wantEvents(t, second, "1 backend_offline, 2 backend_offline")

	// It recovers while nobody records, and soon fails a second time.
	third := lead(t, opts, 3)
	observeBackends(third, minute(5), online{"a": true, "b": false})
	observeBackends(third, minute(6), online{"a": false, "b": false})
	record(t, third)
	wantEvents(t, third, "1 backend_offline, 2 backend_offline, 5 backend_online, 6 backend_offline")
	recovery := must(third.Events(t.Context(), Filter{Members: []string{"a"}})).Events[1]
	if !recovery.GapStart.Equal(minute(3)) || recovery.Subject != subject.Backend("a") || recovery.Unobserved != 4*time.Minute {
		t.Errorf("the recovery is %+v, want it dated within the gap", recovery)
	}
}

func testTwoWithoutElection(t *testing.T, opts Options) {
	a, b := lead(t, opts, 0), lead(t, opts, 0)
	for n, servers := range [][]server{{front, back}, {front, back, spare}, {front, back}} {
		record(t, a, crawl(2*n, servers...))
		record(t, b, crawl(2*n+1, servers...))
	}
	wantEvents(t, a, "2 server_joined, 4 server_left")
}

func testUnknownCommit(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back))
	observe(h, crawl(1, front))
	unaware := h.nextWrite()
	record(t, h)
	h.queue.sealed, h.queue.follows = unaware.batch, unaware.follows

	record(t, h, crawl(2, front, back))
	wantEvents(t, h, "1 server_left, 1 model_broken, 2 server_joined, 2 model_recovered")
	if points := must(h.Series(t.Context(), subject.Model("llama"), Day.Ending(minute(2)), figures...)).Points; points[0].Means[swarm.Servers] != 1.5 {
		t.Errorf("the mean of a minute of 2 servers and one of 1 is %v", points[0].Means[swarm.Servers])
	}
}

// failWrites makes every write fail at its last table, until the returned function is called.
func failWrites(t *testing.T, h *History) (mend func()) {
	execute(t, h, "ALTER TABLE series RENAME TO away")
	return func() { execute(t, h, "ALTER TABLE away RENAME TO series") }
}

func testFailingWrites(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back))
	mend := failWrites(t, h)
	for _, r := range slices.Concat(crawls(1, 9, front), crawls(10, 20, front, back)) {
		if observe(h, r); h.Flush(t.Context()) == nil {
			t.Fatal("the write did not fail")
		}
	}
	if f := h.Findings(); len(f) != 1 || f[0].Code != finding.HistoryFailing {
		t.Errorf("findings = %v, want history_failing", f)
	}
	wantEvents(t, h, "")

	mend()
	run(t, h)
	testenv.WaitFor(t, "the finding to go", func() bool { return len(h.Findings()) == 0 })
	wantEvents(t, h, "1 server_left, 1 model_broken, 10 server_joined, 10 model_recovered")
	wantUptime(t, h, subject.Model("llama"), 11, 9)
}

// What does not fit in the queue is lost, and must then count as unknown.
func testLongOutage(t *testing.T, opts Options) {
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back))
	const last = 400
	for _, r := range crawls(1, last, front) {
		observe(h, r)
	}
	kept := len(h.inbox.inputs)
	if kept >= last || h.inbox.weight > inboxLimit {
		t.Fatalf("the queue holds %d Reports", kept)
	}
	record(t, h)
	u := must(h.Uptime(t.Context(), subject.Model("llama"), Day.Ending(minute(last))))
	if u.Up != 0 || int(u.Down.Minutes()) != kept-1 {
		t.Errorf("up %v and down %v, want only the time between the %d Reports that were kept", u.Up, u.Down, kept)
	}
	if events := must(h.Events(t.Context(), Filter{})).Events; len(events) != 2 || !strings.Contains(event.Sentence(events[0]), "gap") {
		t.Errorf("events = %+v, want the departure and the break, dated within a gap", events)
	}
}

func testFollower(t *testing.T, opts Options) {
	leader := lead(t, opts, 1)
	changed := make(chan struct{}, 10)
	opts.OnChange = func() { changed <- struct{}{} }
	follower := open(t, opts)
	run(t, follower)
	record(t, leader, crawl(0, front, back))
	<-changed
	before, leaderBefore := follower.Version(), leader.Version()
	record(t, leader, crawl(1, front, back, spare))
	if <-changed; follower.Version() <= before || leader.Version() <= leaderBefore {
		t.Error("a write did not make a new Version on both instances")
	}
	wantEvents(t, follower, "1 server_joined")
}

func testSwarmsApart(t *testing.T, opts Options) {
	one := lead(t, opts, 7)
	record(t, one, crawl(0, front, back), crawl(1, front))
	if err := one.SaveAlertState(t.Context(), 7, []byte("one")); err != nil {
		t.Fatal(err)
	}
	one.AddSample(containerSample("lab", "a", minute(0), 1))
	record(t, one)

	opts.Swarm, opts.Retention = "other", 1
	other := lead(t, opts, 1)
	wantEvents(t, other, "")
	wantUptime(t, other, subject.Model("llama"), 0, 0)
	if must(other.LoadAlertState(t.Context())) != nil || must(other.SearchPeers(t.Context(), "front", 0)) != nil ||
		must(other.Series(t.Context(), subject.Model("llama"), Day.Ending(minute(1)), figures...)).Points != nil || labSamples(t, other) != nil {
		t.Error("one swarm sees the other's data")
	}
	record(t, other, crawl(2, spare))
	if err := other.prune(t.Context(), minute(1000)); err != nil {
		t.Fatal(err)
	}
	wantEvents(t, one, "1 server_left, 1 model_broken")
	wantUptime(t, one, subject.Model("llama"), 1, 0)
}

func testAlertState(t *testing.T, opts Options) {
	h := open(t, opts)
	for _, step := range []struct {
		fence      int64
		save, want string
		err        error
	}{{2, "\x00\xff", "\x00\xff", nil}, {1, "late", "\x00\xff", ErrFenced}, {2, "12", "12", nil}, {0, "", "", nil}} {
		err := h.SaveAlertState(t.Context(), step.fence, []byte(step.save))
		if got := must(h.LoadAlertState(t.Context())); !errors.Is(err, step.err) || string(got) != step.want {
			t.Errorf("saving %q with fence %d gave %v and left %q, want %v and %q", step.save, step.fence, err, got, step.err, step.want)
		}
	}
}

func testNewerSchema(t *testing.T, opts Options) {
	running := lead(t, opts, 0)
	record(t, running, crawl(0, front, back))
	execute(t, running, "INSERT INTO "+versionTable+" (version_id, is_applied) VALUES (9999, true)")

	if _, err := Open(t.Context(), opts); !errors.Is(err, ErrNewer) {
		t.Errorf("Open() = %v, want ErrNewer", err)
	}
	observe(running, crawl(1, front))
	if err := errors.Join(running.Flush(t.Context()), running.prune(t.Context(), minute(1e6))); !errors.Is(err, ErrNewer) || len(running.Findings()) != 1 {
		t.Errorf("a running instance gave %v and %v, want ErrNewer and a finding", err, running.Findings())
	}
	if wantEvents(t, running, ""); rowCount(t, running, "watches") != 1 {
		t.Error("the older release removed data")
	}
}

func testConcurrentMigration(t *testing.T, opts Options) {
	var all sync.WaitGroup
	instances, errs := make([]*History, 4), make([]error, 4)
	for i := range instances {
		all.Go(func() { instances[i], errs[i] = Open(t.Context(), opts) })
	}
	if all.Wait(); errors.Join(errs...) != nil {
		t.Fatal(errs)
	}
	for _, h := range instances {
		t.Cleanup(func() { h.Close() })
		run(t, h)
		testenv.WaitFor(t, "every instance to work", func() bool { return len(h.Findings()) == 0 })
		wantEvents(t, h, "")
	}
	if n := rowCount(t, instances[0], versionTable+" WHERE version_id > 0"); n != schemaVersion {
		t.Errorf("%d migrations were applied, want %d", n, schemaVersion)
	}
}
