package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// crawl returns a snapshot that its number tells apart from others.
func crawl(number, servers int) *monitor.Snapshot {
	return &monitor.Snapshot{
		Observation:  healthtest.Observation(epoch.Add(time.Duration(number)*time.Minute), healthtest.Large(servers)...),
		UpdatePeriod: time.Minute,
	}
}

func openStore(t testing.TB, location, swarm string) store.Store {
	t.Helper()
	s, err := store.Open(location, swarm)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func newFolder(t testing.TB) (s store.Store, dir string) {
	dir = t.TempDir()
	return openStore(t, dir, "default"), filepath.Join(dir, "default")
}

func newStorage(s store.Store) *Storage {
	return &Storage{
		Store: s, Logger: slog.New(slog.DiscardHandler),
		StateJSON: func(r *judge.Report, _ time.Duration) ([]byte, error) { return json.Marshal(r.UpdatedAt) },
	}
}

func save(ctx context.Context, s store.Store, number int, fence int64) error {
	snapshot := crawl(number, 4)
	return newStorage(s).Save(ctx, snapshot, judge.Assess(snapshot.Observation), fence)
}

func mustSave(t testing.TB, s store.Store, number int, fence int64) {
	t.Helper()
	if err := save(t.Context(), s, number, fence); err != nil {
		t.Fatal(err)
	}
}

// stored returns the number of the crawl that a newly started reader gets, or 0 for a miss.
func stored(t *testing.T, s store.Store) int {
	t.Helper()
	snapshot, err := newStorage(s).Fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if snapshot == nil {
		return 0
	}
	return int(snapshot.Observation.Time.Sub(epoch) / time.Minute)
}

func wantTwoGenerations(t *testing.T, dir string) {
	t.Helper()
	if files, _ := filepath.Glob(filepath.Join(dir, "[0-9]*")); len(files) > 2*len(memberNames) {
		t.Errorf("more than two generations are left: %v", files)
	}
}

// interrupted calls interrupt before one step of a writer, and fails from there on if that gives an error.
type interrupted struct {
	store.Store
	steps     int
	interrupt func() error
	err       error
}

func (s *interrupted) step() error {
	if s.steps--; s.steps == -1 {
		s.err = s.interrupt()
	}
	return s.err
}

func (s *interrupted) Put(ctx context.Context, name string, value []byte) error {
	if err := s.step(); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, value)
}

func (s *interrupted) Remove(ctx context.Context, name string) error {
	if err := s.step(); err != nil {
		return err
	}
	return s.Store.Remove(ctx, name)
}

func (s *interrupted) Update(ctx context.Context, name string, change func([]byte) ([]byte, error)) error {
	if err := s.step(); err != nil {
		return err
	}
	return s.Store.Update(ctx, name, func(old []byte) ([]byte, error) {
		value, err := change(old)
		return value, errors.Join(err, s.step())
	})
}

// publishSteps is how many steps a publish has once there is a generation to remove.
const publishSteps = 8

func TestKilledWriterLeavesAWholeGroupAndNoOrphans(t *testing.T) {
	killed := errors.New("killed")
	s, dir := newFolder(t)
	for step := range publishSteps {
		mustSave(t, s, 1, 0)
		mustSave(t, s, 2, 0)
		wantTwoGenerations(t, dir)
		if err := save(t.Context(), &interrupted{Store: s, steps: step, interrupt: func() error { return killed }}, 3, 0); !errors.Is(err, killed) {
			t.Fatalf("killed at step %d: error = %v", step, err)
		}
		if got := stored(t, s); got != 2 {
			t.Errorf("killed at step %d: the store has crawl %d", step, got)
		}
	}
	mustSave(t, s, 1, 0)
	mustSave(t, s, 2, 0)
	wantTwoGenerations(t, dir)
	mustSave(t, &interrupted{Store: s, steps: publishSteps, interrupt: func() error { return killed }}, 3, 0)
}

// refusesPausedLeader pauses a leader before each step of a publish, while its successor publishes.
func refusesPausedLeader(t *testing.T, s store.Store) {
	for step := range publishSteps {
		fence := int64(2*step + 1)
		mustSave(t, s, 1, fence)
		mustSave(t, s, 1, fence)
		err := save(t.Context(), &interrupted{Store: s, steps: step, interrupt: func() error {
			return errors.Join(save(t.Context(), s, 3, fence+1), save(t.Context(), s, 4, fence+1))
		}}, 2, fence)
		if fenced, _ := errors.AsType[monitor.FencedError](err); fenced.Fence != fence+1 {
			t.Errorf("paused at step %d: error = %v, want a refusal", step, err)
		}
		if got := stored(t, s); got != 4 {
			t.Errorf("paused at step %d: the store has crawl %d, want the successor's", step, got)
		}
	}
}

func TestPausedLeaderIsRefused(t *testing.T) {
	s, dir := newFolder(t)
	refusesPausedLeader(t, s)
	wantTwoGenerations(t, dir)
}

func TestStandaloneWriterPassesAndKeepsTheFence(t *testing.T) {
	s, _ := newFolder(t)
	mustSave(t, s, 1, 7)
	mustSave(t, s, 2, 0)
	if err := save(t.Context(), s, 3, 6); !errors.Is(err, monitor.FencedError{Fence: 7}) || stored(t, s) != 2 {
		t.Errorf("error = %v, and the store has crawl %d", err, stored(t, s))
	}
}

func TestUnusableSnapshotIsReportedAndReplaced(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(with), 1) }
	}
	halve := func(b []byte) []byte { return b[:len(b)/2] }
	for _, c := range []struct {
		file   string
		damage func([]byte) []byte
		want   string
	}{
		{manifestName, halve, "damaged"},
		{manifestName, func([]byte) []byte { return nil }, "damaged"},
		{manifestName, func([]byte) []byte { return []byte("null") }, "no format"},
		{manifestName, func([]byte) []byte { return make([]byte, 1<<20) }, "larger than the limit"},
		{manifestName, replace(`"format":2`, `"format":3,"members":[]`), "use a newer release"},
		{manifestName, replace(`"generation":"`, `"generation":"../`), "malformed generation"},
		{manifestName, replace(`"format":2`, `"format":2,"retired":["../other/a"]`), "malformed generation"},
		{manifestName, replace(`"fence":5`, `"fence":9223372036854775807`), "out of range"},
		{manifestName, replace(`"size":`, `"size":9999999`), "limit of 64 MiB"},
		{manifestName, replace(observationMember, "other"), "size of 0 bytes"},
		{observationMember, halve, "checksum"},
		{observationMember, func(b []byte) []byte { return append(b, 0) }, "checksum"},
		{stateMember, replace("2026", "2027"), "checksum"},
	} {
		t.Run(c.file+" "+c.want, func(t *testing.T) {
			s, dir := newFolder(t)
			mustSave(t, s, 1, 5)
			paths, _ := filepath.Glob(filepath.Join(dir, "*"+c.file))
			content, err := os.ReadFile(paths[0])
			if err != nil || os.WriteFile(paths[0], c.damage(content), 0o600) != nil {
				t.Fatal("cannot damage ", paths)
			}
			reader := newStorage(s)
			for range 2 {
				if snapshot, err := reader.Fetch(t.Context()); snapshot != nil || !errors.Is(err, monitor.ErrInvalidSnapshot) || !strings.Contains(err.Error(), c.want) {
					t.Errorf("Fetch = %v, %v", snapshot, err)
				}
			}
			mustSave(t, s, 2, 5)
			if snapshot, err := reader.Fetch(t.Context()); snapshot == nil || err != nil {
				t.Errorf("after the next publish, Fetch = %v, %v", snapshot, err)
			}
		})
	}
}

func TestEvictedMemberIsAMiss(t *testing.T) {
	for _, name := range memberNames {
		s, _ := newFolder(t)
		mustSave(t, s, 1, 0)
		m, _ := readManifest(t.Context(), s)
		if err := s.Remove(t.Context(), m.Generation+"."+name); err != nil || stored(t, s) != 0 {
			t.Errorf("without %s: %v, and the store has crawl %d", name, err, stored(t, s))
		}
	}
}

func TestFetchGivesEachSnapshotOnce(t *testing.T) {
	s, _ := newFolder(t)
	writer, reader := newStorage(s), newStorage(s)
	failed := &seen.Observation{Time: epoch, Failure: seen.NobodyAnswered}
	writer.StateJSON = nil // a Report without data has no state
	if err := writer.Save(t.Context(), &monitor.Snapshot{Observation: failed, UpdatePeriod: time.Second}, judge.Assess(failed), 0); err != nil {
		t.Fatal(err)
	}
	for i, k := range []*Storage{reader, reader, writer} {
		if snapshot, err := k.Fetch(t.Context()); err != nil || (snapshot != nil) != (i == 0) {
			t.Errorf("fetch %d = %v, %v", i, snapshot, err)
		}
	}
}

func TestLocalCopy(t *testing.T) {
	remote, _ := newFolder(t)
	local, localDir := newFolder(t)
	var log bytes.Buffer
	k := newStorage(remote)
	k.LocalCopy, k.Logger = local, slog.New(slog.NewTextHandler(&log, nil))
	if k.Restore(t.Context()) != nil {
		t.Error("restored something from an empty folder")
	}

	mustSave(t, remote, 1, 0)
	fetched, _ := k.Fetch(t.Context())
	if restored := k.Restore(t.Context()); restored == nil || !restored.Observation.Time.Equal(fetched.Observation.Time) {
		t.Errorf("restored %v, want what was fetched", restored)
	}

	k.Store = &interrupted{Store: remote, interrupt: func() error { return errors.New("down") }}
	own := crawl(2, 4)
	if err := k.Save(t.Context(), own, judge.Assess(own.Observation), 0); err == nil || stored(t, local) != 2 {
		t.Errorf("with the store down, Save = %v, and the copy has crawl %d", err, stored(t, local))
	}

	k.Store = remote
	if os.RemoveAll(localDir) != nil || os.WriteFile(localDir, nil, 0o600) != nil {
		t.Fatal("cannot block the folder")
	}
	for number := range 2 {
		mustSave(t, remote, 3+number, 0)
		if snapshot, err := k.Fetch(t.Context()); snapshot == nil || err != nil {
			t.Errorf("with no room for a copy, Fetch = %v, %v", snapshot, err)
		}
	}
	if strings.Count(log.String(), "\n") != 1 {
		t.Errorf("want one line about the copy, and the log has:\n%s", &log)
	}
}

func BenchmarkSave(b *testing.B) {
	for _, servers := range []int{100, 1000} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			s, _ := newFolder(b)
			k, snapshot := withRealState(s), crawl(1, servers)
			report := judge.Assess(snapshot.Observation)
			b.ReportAllocs()
			for b.Loop() {
				if err := k.Save(b.Context(), snapshot, report, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
