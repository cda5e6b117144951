package history

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

const pageSize = 4096

// damagePageWith overwrites the page of a SQLite file that holds some text, and returns the file and the page as they then are and were.
func damagePageWith(folder, text string) (file, page []byte) {
	path := filepath.Join(folder, sqliteFile)
	file = must(os.ReadFile(path))
	start := bytes.LastIndex(file, []byte(text)) / pageSize * pageSize
	page = bytes.Clone(file[start : start+pageSize])
	copy(file[start:], bytes.Repeat([]byte{0xff}, pageSize))
	must(0, os.WriteFile(path, file, 0o600))
	return file, page
}

func TestADamagedPageIsReportedAndTheRestSalvaged(t *testing.T) {
	var log strings.Builder
	opts := Options{DataDir: t.TempDir(), Log: slog.New(slog.NewTextHandler(&log, nil))}
	h := lead(t, opts, 0)
	record(t, h, crawl(0, front, back), crawl(1, front, back), crawl(2, front, back))
	const events = 400
	for n := range events {
		tell(h, subject.Event{Time: minute(1), Kind: swarm.EventServerMoved, Name: fmt.Sprintf("mover-%03d", n)})
	}
	record(t, h)
	must(0, h.SaveAlertState(t.Context(), 0, []byte("alerts")))
	execute(t, h, "VACUUM") // so that no free page has a copy of the text
	h.Close()
	damaged, page := damagePageWith(opts.DataDir, "mover-200")

	for name, meet := range map[string]func(*History){
		"the check at the start": func(h *History) { h.checkFile(t.Context()) },
		"a visitor": func(h *History) {
			if _, err := h.Events(t.Context(), Filter{Limit: MaxLimit}); !errors.Is(err, ErrUnavailable) {
				t.Errorf("a query over the damage gave %v", err)
			}
		},
	} {
		log.Reset()
		h = open(t, opts)
		meet(h)
		meet(h)
		h.poll(t.Context())
		wantUptime(t, h, subject.Model("llama"), 2, 0)
		if f := h.Findings(); len(f) != 1 || f[0].Code != finding.HistoryFailing || !strings.Contains(f[0].Advice(), "history salvage") ||
			strings.Count(log.String(), "history is damaged") != 1 {
			t.Errorf("%s gave the findings %v and the log %q", name, f, log.String())
		}
		h.Close()
	}

	done := must(Salvage(t.Context(), opts.DataDir))
	if !bytes.Equal(damaged, must(os.ReadFile(done.Kept))) {
		t.Error("the damaged file has changed")
	}
	h = lead(t, opts, 0)
	h.checkFile(t.Context())
	record(t, h, crawl(3, front))
	saved := must(h.Events(t.Context(), Filter{Limit: MaxLimit})).Events
	if want := events - bytes.Count(page, []byte("mover-")) + 2; len(saved) != want || saved[0].ID != events+2 || len(h.Findings()) > 0 {
		t.Errorf("%d events, the newest %+v, and the findings %v; want %d, all but those of the one page", len(saved), saved[0], h.Findings(), want)
	}
	if wantUptime(t, h, subject.Model("llama"), 2, 0); string(must(h.LoadAlertState(t.Context()))) != "alerts" {
		t.Error("the alert state is lost")
	}
}

func TestAFileOfSchema1IsSalvagedAndThenUpgraded(t *testing.T) {
	opts := Options{DataDir: t.TempDir()}
	must(0, os.WriteFile(filepath.Join(opts.DataDir, sqliteFile), must(os.ReadFile("testdata/schema-1.db")), 0o600))
	damagePageWith(opts.DataDir, "became unreachable") // its only page of events
	must(Salvage(t.Context(), opts.DataDir))
	h := open(t, opts)
	if u := must(h.Uptime(t.Context(), subject.Model("llama"), Day.Ending(fixtureTime(60)))); u.Up.Minutes() != 2 || rowCount(t, h, "events") != 0 {
		t.Errorf("the uptime is %+v", u.Bucket)
	}
}

func TestSalvageLeavesWhatItCannotRead(t *testing.T) {
	folder := t.TempDir()
	content := bytes.Repeat([]byte("not a database "), 1000)
	must(0, os.WriteFile(filepath.Join(folder, sqliteFile), content, 0o600))
	if _, err := Salvage(t.Context(), folder); err == nil || len(must(os.ReadDir(folder))) != 1 {
		t.Errorf("Salvage() = %v, and left %v", err, must(os.ReadDir(folder)))
	}
}

func TestAnEmptiedFileIsAWarning(t *testing.T) {
	for _, ranBefore := range []bool{false, true} {
		var log strings.Builder
		opts := Options{DataDir: t.TempDir(), RanBefore: ranBefore, Log: slog.New(slog.NewTextHandler(&log, nil))}
		must(0, os.WriteFile(filepath.Join(opts.DataDir, sqliteFile), nil, 0o600))
		h := lead(t, opts, 0)
		record(t, h, crawl(0, front, back), crawl(1, front, back, spare))
		wantEvents(t, h, "1 server_joined")
		if strings.Contains(fmt.Sprint(h.Findings()), "history_lost") != ranBefore || strings.Contains(log.String(), "is empty") != ranBefore {
			t.Errorf("after an earlier run (%t), the findings are %v and the log %q", ranBefore, h.Findings(), log.String())
		}
	}
}
