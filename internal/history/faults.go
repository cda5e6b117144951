package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// job is a part of the work that can fail by itself.
type job int

const (
	// keeping fails once damage has been met. That lasts until a restart, since other queries can still succeed.
	keeping job = iota
	reaching
	recording
	sampling
	numJobs
)

var errDamaged = errors.New("the stored data is damaged")

func isDamage(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		code := e.Code() & 0xff // without its extension
		return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const dataCorrupted, indexCorrupted = "XX001", "XX002"
		return e.Code == dataCorrupted || e.Code == indexCorrupted
	}
	return errors.Is(err, errDamaged)
}

// noteDamage keeps an error only if it shows damage. Others, such as a visitor's leaving, say nothing of the database.
func (h *History) noteDamage(err error) {
	if isDamage(err) {
		h.note(keeping, err)
	}
}

// note keeps the outcome of a job's last attempt.
func (h *History) note(j job, err error) {
	if j != keeping {
		h.noteDamage(err)
	}
	h.change(func() bool {
		flipped := (h.faults[j] == nil) != (err == nil)
		h.faults[j] = err
		if h.faults[keeping] != nil {
			h.damaged.Begin(h.opts.Log, "history is damaged", "error", h.faults[keeping], "advice", finding.New(h.damage(), finding.Facts{}).Advice())
		} else {
			h.failing.Note(h.opts.Log, cmp.Or(h.faults[:]...), "history is failing", "history works again")
		}
		return flipped
	})
}

// checkFile finds damage in a SQLite file before a visitor does.
func (h *History) checkFile(ctx context.Context) {
	if h.db.postgres || h.opts.InMemory {
		return
	}
	var result string
	err := h.db.own().row(ctx, `PRAGMA quick_check(1)`).Scan(&result)
	if err == nil && result != "ok" {
		err = fmt.Errorf("%w: %s", errDamaged, result)
	}
	h.noteDamage(err)
}

// lossShownFor is how long an emptied file stays a finding.
const lossShownFor = 24 * time.Hour

// noteLoss warns of a SQLite file that has been emptied, which would otherwise pass for a new one. It comes before the migration.
func (h *History) noteLoss() {
	path := filepath.Join(h.opts.DataDir, sqliteFile)
	if info, err := os.Stat(path); err == nil && info.Size() == 0 && h.opts.RanBefore && !h.db.postgres && !h.opts.InMemory {
		h.lostAt = time.Now()
		h.opts.Log.Warn("the history file is empty, although the monitor has run here before; the history starts anew, unless you restore a backup", "file", path)
	}
}

// Findings has one finding while the database fails or is damaged, and one for a day after it was found emptied.
func (h *History) Findings() (all []finding.Finding) {
	if time.Since(h.lostAt) < lossShownFor {
		all = append(all, finding.New(finding.HistoryLost, finding.Facts{}))
	}
	h.mu.Lock()
	unreachable, err := h.faults[reaching] != nil, cmp.Or(h.faults[:]...)
	h.mu.Unlock()
	kind := finding.Case(finding.HistoryFailing)
	switch {
	case err == nil:
		return all
	case isDamage(err):
		kind = h.damage()
	case errors.Is(err, ErrNewer):
		kind = finding.HistoryNewer
	case errors.Is(err, ErrFenced):
		kind = finding.HistoryFenced
	case unreachable:
		kind = finding.HistoryUnavailable
	}
	return append(all, finding.New(kind, finding.Facts{Detail: err.Error()}))
}

func (h *History) damage() finding.Case {
	if h.db.postgres {
		return finding.HistoryServerDamaged
	}
	return finding.HistoryFileDamaged
}
