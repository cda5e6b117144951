package history

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestNewerFileIsLeftUntouched(t *testing.T) {
	opts := Options{DataDir: t.TempDir()}
	h := open(t, opts)
	execute(t, h, "INSERT INTO "+versionTable+" (version_id, is_applied) VALUES (9999, true)")
	execute(t, h, "PRAGMA journal_mode = DELETE")
	h.Close()
	path := filepath.Join(opts.DataDir, sqliteFile)
	before := must(os.ReadFile(path))
	if _, err := Open(t.Context(), opts); !errors.Is(err, ErrNewer) {
		t.Errorf("Open() = %v, want ErrNewer", err)
	}
	if !bytes.Equal(before, must(os.ReadFile(path))) || len(must(os.ReadDir(opts.DataDir))) != 1 {
		t.Error("the folder has changed")
	}
}

func TestDamagedFileIsAFindingAndIsKept(t *testing.T) {
	opts := Options{DataDir: t.TempDir()}
	path, content := filepath.Join(opts.DataDir, sqliteFile), bytes.Repeat([]byte("not a database "), 1000)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	h := open(t, opts)
	if _, err := h.Events(t.Context(), Filter{}); !errors.Is(err, ErrUnavailable) || len(h.Findings()) != 1 {
		t.Errorf("a query gave %v with the findings %v", err, h.Findings())
	}
	if !bytes.Equal(content, must(os.ReadFile(path))) {
		t.Error("the file has changed")
	}
}

func TestFullDatabase(t *testing.T) {
	var log strings.Builder
	h := open(t, Options{DataDir: t.TempDir(), Log: slog.New(slog.NewTextHandler(&log, nil))})
	h.db.work.SetMaxOpenConns(1) // the limit is a connection's
	h.Lead(0)
	record(t, h, crawl(0, front, back), crawl(1, front))
	execute(t, h, "PRAGMA max_page_count = 1")
	for range 100 {
		tell(h, subject.Event{Time: minute(2), Kind: fleet.EventBackendOnline, Name: strings.Repeat("long ", 100)})
	}
	for range 3 {
		if err := h.Flush(t.Context()); err == nil || !strings.Contains(h.Findings()[0].Detail, "full") {
			t.Fatalf("Flush() = %v with the findings %v", err, h.Findings())
		}
	}
	wantEvents(t, h, "1 server_left, 1 model_broken")

	execute(t, h, "PRAGMA max_page_count = 100000")
	if record(t, h); rowCount(t, h, "events") != 102 || len(h.Findings()) > 0 {
		t.Errorf("with room again there are %d events and the findings %v", rowCount(t, h, "events"), h.Findings())
	}
	if strings.Count(log.String(), "\n") != 2 {
		t.Errorf("want one line for the fault and one for its end, got:\n%s", log.String())
	}
}

func TestRunWritesWhatIsQueuedBeforeItEnds(t *testing.T) {
	h := lead(t, Options{DataDir: filepath.Join(t.TempDir(), "a folder?#%")}, 0)
	observe(h, crawl(0, front, back))
	observe(h, crawl(1, front, back, spare))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	h.Run(ctx)
	wantEvents(t, h, "1 server_joined")
}

func TestInMemoryLeavesNoFilesAndSharesNothing(t *testing.T) {
	opts := Options{InMemory: true, DataDir: t.TempDir()}
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back), crawl(1, front, back, spare))
	h.db.work.SetMaxIdleConns(0) // as when a cancelled query costs its connection
	wantEvents(t, h, "1 server_joined")
	wantEvents(t, open(t, opts), "")
	if files := must(os.ReadDir(opts.DataDir)); len(files) > 0 {
		t.Errorf("it left %v", files)
	}
}

func TestBadLocationsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, location := range []string{
		"mysql://me:s3cret@127.0.0.1/db", "host=127.0.0.1 password=s3cret", "postgres:me:s3cret@127.0.0.1",
		"postgres://127.0.0.1:1/s3cret@127.0.0.1/db", "postgres://127.0.0.1:1?s3cret@127.0.0.1/db", "postgres://me:x@s3cret@127.0.0.1/db",
		"postgres://me:s3cret%zz@127.0.0.1/db", "postgres://me:s3cret@127.0.0.1:port/db", "postgres://127.0.0.1/db?password=s3cret&sslmode=maybe",
	} {
		if _, err := Open(t.Context(), Options{Location: location}); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "--history") {
			t.Errorf("Open(%q) = %v", location, err)
		}
	}
	if !Off(" OFF\r") || Off("") {
		t.Error("Off misjudges a value")
	}
}

func TestAbsentPostgresIsAFinding(t *testing.T) {
	var log strings.Builder
	h := open(t, Options{Location: " PostgreSQL://me:s3cret@" + testenv.FreeAddr(t) + "/db\n", Log: slog.New(slog.NewTextHandler(&log, nil))})
	_, err := h.Events(t.Context(), Filter{})
	if said := fmt.Sprint(err, h.Findings(), log.String()); !errors.Is(err, ErrUnavailable) || len(h.Findings()) != 1 || strings.Contains(said, "s3cret") {
		t.Errorf("it said: %s", said)
	}
}

func TestContainerSamplesAreThinned(t *testing.T) {
	h := open(t, Options{InMemory: true})
	for n := range 600 {
		h.AddSample(containerSample("lab", "a", minute(n), float64(n)))
	}
	record(t, h)
	// A large fleet then reports more than the finest grade keeps.
	execute(t, h, fmt.Sprintf(`
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO container_samples SELECT 'default', 0, %d + i, 0, '', x'00000000' FROM n`, rowsPerGrade, minute(600).UnixMicro()))
	if err := h.prune(t.Context(), minute(601)); err != nil {
		t.Fatal(err)
	}
	left := labSamples(t, h)
	for i, s := range left {
		if !s.Time.Equal(origin.Add(time.Duration(i) * 10 * time.Minute)) {
			t.Fatalf("sample %d is of %v, want one every 10 minutes", i, s.Time)
		}
	}
	if finest := rowCount(t, h, "container_samples WHERE grade = 0"); len(left) != 60 || finest != rowsPerGrade {
		t.Errorf("%d thinned samples and %d recent ones are left", len(left), finest)
	}
}

func TestSampleQueueIsBounded(t *testing.T) {
	h := open(t, Options{InMemory: true})
	for n := range queuedSamples + 10 {
		h.AddSample(containerSample("lab", fmt.Sprint(n), minute(0), 1))
	}
	if n := len(h.containers.rows); n != queuedSamples {
		t.Errorf("%d samples are queued", n)
	}
}

func TestAlertStateIsReadAsSoonAsTheDatabaseIsBack(t *testing.T) {
	h := open(t, Options{InMemory: true})
	must(0, h.SaveAlertState(t.Context(), 0, []byte("state")))
	h.note(reaching, ErrUnavailable)
	if state, err := h.LoadAlertState(t.Context()); string(state) != "state" {
		t.Errorf("LoadAlertState() = %q, %v", state, err)
	}
}

func TestReadersOfSamplesLeaveConnectionsFree(t *testing.T) {
	h := open(t, Options{DataDir: t.TempDir()})
	h.AddSample(containerSample("lab", "a", minute(0), 1))
	each := func(ctx context.Context, visit func(sample.Sample) error) error {
		return h.EachSample(ctx, "lab", "endpoint", minute(0), minute(1), visit)
	}
	must(0, each(t.Context(), func(sample.Sample) error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := each(ctx, func(sample.Sample) error { return nil }); !errors.Is(err, ErrUnavailable) {
			t.Errorf("a second reader got %v, want it to wait in vain", err)
		}
		return nil
	}))
}

func TestVisitorsCannotHoldUpTheMonitor(t *testing.T) {
	h := lead(t, Options{DataDir: t.TempDir()}, 0)
	visits := h.db.runner.(*sql.DB)
	for range visits.Stats().MaxOpenConnections {
		defer must(visits.Conn(t.Context())).Close()
	}
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	if _, err := h.Totals(gone, Day.Ending(minute(1)), []subject.Kind{subject.PeerKind}); err == nil {
		t.Error("a visitor who had left got an answer")
	}
	record(t, h, crawl(0, front, back))
	h.poll(t.Context())
	must(0, h.SaveAlertState(t.Context(), 0, []byte("state")))
	if string(must(h.LoadAlertState(t.Context()))) != "state" || len(h.Findings()) > 0 {
		t.Errorf("the alert state is lost, or the findings are %v", h.Findings())
	}
}
