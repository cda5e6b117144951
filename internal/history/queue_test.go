package history

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	diff "github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// observeInVain observes Reports while writes fail.
func observeInVain(t *testing.T, h *History, reports ...*judge.Report) {
	t.Helper()
	for _, r := range reports {
		observe(h, r)
		if h.Flush(t.Context()) == nil {
			t.Fatal("the write did not fail")
		}
	}
	h.nextWrite() // as Run does
}

// No History here is told that it is ending, so each start is as after a kill.
func testRestartsWhileDown(t *testing.T, opts Options) {
	opts.DataDir = cmp.Or(opts.DataDir, t.TempDir())
	h := lead(t, opts, 1)
	record(t, h, crawl(0, front, back, spare))
	mend := failWrites(t, h)
	h.AddSample(containerSample("lab", "a", minute(0), 1))
	execute(t, h, "ALTER TABLE container_samples RENAME TO held")
	observeInVain(t, h, crawl(1, front, spare), crawl(2, front, back, spare), crawl(3, front, back))

	second := open(t, opts)
	second.Lead(2)
	if b := must(second.Baseline(t.Context(), subject.Swarm)); !b.SeenAt.Equal(minute(3)) {
		t.Errorf("the baseline is of %v, want that of the last unwritten crawl", b.SeenAt)
	}
	observeInVain(t, second, crawl(5, front, back), crawl(6, front), crawl(7, front))

	mend()
	execute(t, h, "ALTER TABLE held RENAME TO container_samples")
	for range 2 { // the second time, the file has what is written already
		h = lead(t, opts, 3)
		wantEvents(t, h, "1 server_left, 1 model_broken, 2 server_joined, 2 model_recovered, 3 server_left, 6 server_left, 6 model_broken")
		wantUptime(t, h, subject.Model("llama"), 3, 2)
		if p := must(h.KnownPeer(t.Context(), id(spare))); !p.Departed || len(labSamples(t, h)) != 1 {
			t.Errorf("the departed server is %+v, or the sample is lost", p)
		}
	}
}

// Two instances both observe while the database is down, and the record has each change once.
func testOvertakenWhileDown(t *testing.T, opts Options) {
	a, b := lead(t, opts, 0), lead(t, opts, 0)
	record(t, a, crawl(0, front, back))
	mend := failWrites(t, a)
	observeInVain(t, a, crawl(1, front), crawl(3, front, back))
	observeInVain(t, b, crawl(2, front), crawl(4, front, back), crawl(5, front, back, spare))
	mend()
	record(t, a)
	record(t, b)
	wantEvents(t, b, "1 server_left, 1 model_broken, 3 server_joined, 3 model_recovered, 5 server_joined")
}

func TestUnwrittenEventsThatNoLongerFitAreNamed(t *testing.T) {
	var log strings.Builder
	opts := Options{DataDir: t.TempDir(), Log: slog.New(slog.NewTextHandler(&log, nil))}
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back))
	mend := failWrites(t, h)
	observeInVain(t, h, crawl(1, front))
	mend()
	execute(t, h, "UPDATE swarms SET last_write = 'as in an older backup'")
	h = lead(t, opts, 0)
	record(t, h, crawl(2, front))
	wantEvents(t, h, "2 server_left, 2 model_broken")
	if !strings.Contains(log.String(), "events=2") {
		t.Errorf("the log is %q", log.String())
	}
}

// fullQueueFile returns a History whose batches have rows of every sort, and its file.
func fullQueueFile(t testing.TB) (*History, []byte) {
	h := lead(t, Options{DataDir: t.TempDir()}, 0)
	h.note(recording, ErrUnavailable)
	for _, r := range slices.Concat(crawls(0, 1, front, back, spare), crawls(2, 3, front, unreachable(back))) {
		observe(h, r)
		h.nextWrite()
	}
	return h, must(os.ReadFile(h.queuePath()))
}

func TestTheQueueFileHoldsEveryRow(t *testing.T) {
	h, content := fullQueueFile(t)
	var restored queue
	must(restored.restore(content))
	everything := diff.AllowUnexported(batch{}, change{}, tally{}, subjectRow{}, peerRow{}, sourceRow{}, mean{})
	restored.tracker.batch.sources = h.queue.tracker.batch.sources // they are empty until it is sealed
	if d := diff.Diff([]*batch{h.queue.sealed, h.queue.tracker.batch}, []*batch{restored.sealed, restored.tracker.batch}, everything); d != "" {
		t.Error(d)
	}
}

func TestADamagedQueueFileCostsOnlyItself(t *testing.T) {
	var log strings.Builder
	h, content := fullQueueFile(t)
	must(0, os.WriteFile(h.queuePath(), content[:len(content)/2], 0o600))
	h = lead(t, Options{DataDir: h.opts.DataDir, Log: slog.New(slog.NewTextHandler(&log, nil))}, 0)
	record(t, h, crawl(5, front, back), crawl(6, front, back, spare))
	wantEvents(t, h, "6 server_joined")
	if !strings.Contains(log.String(), "cannot read the unwritten history") {
		t.Errorf("the log is %q", log.String())
	}
}

func FuzzQueueFile(f *testing.F) {
	_, content := fullQueueFile(f)
	f.Add(content)
	f.Fuzz(func(_ *testing.T, content []byte) {
		var q queue
		if _, err := q.restore(content); err == nil {
			q.fill(new(inbox))
			q.sealed.saved()
		}
	})
}
