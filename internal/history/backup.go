package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Copied says what a backup holds.
type Copied struct {
	Swarms []string
	Events int
	// Kept is where Restore has moved the SQLite file that was there, if there was one.
	Kept string
}

// Backup writes every swarm's history, alert state and silences, as of one moment, to a new SQLite file.
// It reads the database that opts name, which monitors may be using, and changes nothing in it.
func Backup(ctx context.Context, opts Options, path string) (Copied, error) {
	if _, err := os.Lstat(path); err == nil {
		return Copied{}, fmt.Errorf("%s exists already; give a new name", path)
	}
	var from *database
	var err error
	if isSQLite(opts.Location) {
		from, err = openExisting(filepath.Join(opts.DataDir, sqliteFile))
	} else {
		from, err = openDatabase(ctx, opts)
	}
	if err != nil {
		return Copied{}, err
	}
	defer from.close() //nolint:errcheck // it was only read
	fresh, copied, err := copyToFile(ctx, from, path)
	if err != nil {
		return Copied{}, err
	}
	return copied, os.Rename(fresh, path)
}

// Restore puts a backup, of either database, into the one that opts name. No monitor may be using that.
// A SQLite file that is there is renamed, and PostgreSQL must hold no history.
func Restore(ctx context.Context, opts Options, path string) (Copied, error) {
	from, err := openExisting(path)
	if err != nil {
		return Copied{}, err
	}
	defer from.close() //nolint:errcheck // it was only read
	if !isSQLite(opts.Location) {
		to, err := openDatabase(ctx, opts)
		if err != nil {
			return Copied{}, err
		}
		defer to.close() //nolint:errcheck // the copy has been committed by then
		return copyDatabase(ctx, from, to)
	}
	live := filepath.Join(opts.DataDir, sqliteFile)
	if err := os.MkdirAll(opts.DataDir, 0o700); err != nil {
		return Copied{}, err
	}
	fresh, copied, err := copyToFile(ctx, from, live)
	if err == nil {
		copied.Kept, err = replaceFile(live, fresh, "replaced")
	}
	return copied, err
}

func openExisting(path string) (*database, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("there is no history to copy: %w", err)
	}
	return openSQLite(path, "mode=rw&_pragma=query_only(true)")
}

// replaceFile moves a SQLite file aside with its log, which must never meet another file, and returns its new path.
func replaceFile(path, fresh, why string) (kept string, err error) {
	aside := path + "." + why + time.Now().UTC().Format("-20060102-150405")
	if _, err := os.Lstat(aside); err == nil {
		return "", errors.Join(fmt.Errorf("%s exists already; try again", aside), os.Remove(fresh))
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		switch err := os.Rename(path+suffix, aside+suffix); {
		case err == nil:
			kept = aside
		case !errors.Is(err, fs.ErrNotExist):
			return kept, err
		}
	}
	return kept, os.Rename(fresh, path)
}

// copyToFile makes a file beside a path, and leaves none if it fails.
func copyToFile(ctx context.Context, from *database, beside string) (fresh string, copied Copied, err error) {
	file, err := os.CreateTemp(filepath.Dir(beside), filepath.Base(beside)+".partial-")
	if err != nil {
		return "", copied, fmt.Errorf("cannot write %s: %w", beside, errors.Unwrap(err))
	}
	defer func() {
		if err != nil {
			_ = os.Remove(file.Name()) // the first error is the one to tell
		}
	}()
	if err := file.Close(); err != nil {
		return "", copied, err
	}
	to, err := openSQLite(file.Name(), "_pragma=synchronous(full)")
	if err != nil {
		return "", copied, err
	}
	copied, err = copyDatabase(ctx, from, to)
	return file.Name(), copied, errors.Join(err, to.close())
}

// copyDatabase copies one snapshot in one transaction, and keeps the version of its schema.
func copyDatabase(ctx context.Context, from, to *database) (copied Copied, err error) {
	err = from.begin(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(source session) error {
		version, err := versionOf(ctx, source)
		if err != nil {
			return err
		} else if version == 0 {
			return errors.New("what is to be copied holds no history of swarmvitals")
		}
		return to.begin(ctx, nil, func(target session) error {
			if err := copyTables(ctx, source, target, version); err != nil {
				return err
			}
			if copied.Swarms, err = column[string](ctx, target, `SELECT swarm FROM swarms ORDER BY swarm`); err != nil {
				return err
			}
			return target.row(ctx, `SELECT count(*) FROM events`).Scan(&copied.Events)
		})
	})
	return copied, err
}

func copyTables(ctx context.Context, from, to session, version int) error {
	if held, err := versionOf(ctx, to); err != nil {
		return err
	} else if held > 0 {
		return errors.New("the database holds a history already; create an empty one to restore into")
	}
	if err := migrate(ctx, to, version); err != nil {
		return err
	}
	// PostgreSQL can hold tables that are not ours, and one side is always SQLite.
	file := from
	if from.postgres {
		file = to
	}
	names, err := tablesOf(ctx, file)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := copyRows(ctx, from, to, file, name); err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	return nil
}

func tablesOf(ctx context.Context, file session) ([]string, error) {
	return column[string](ctx, file, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> ? ORDER BY name`, versionTable)
}

func copyRows(ctx context.Context, from, to, file session, table string) error {
	var names []string
	var name, kind string
	var booleans []bool
	err := file.each(ctx, `SELECT name, type FROM pragma_table_info(?)`, []any{table}, []any{&name, &kind}, func() error {
		names, booleans = append(names, name), append(booleans, kind == "BOOLEAN")
		return nil
	})
	if err != nil {
		return err
	}
	values, into := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	list := strings.Join(names, ", ")
	var rows [][]any
	flush := func() error {
		err := to.insert(ctx, table+" ("+list+")", rows, "")
		rows = rows[:0]
		return err
	}
	err = from.each(ctx, "SELECT "+list+" FROM "+table, nil, into, func() error {
		for i, value := range values {
			if number, ok := value.(int64); ok && booleans[i] { // as SQLite stores one
				values[i] = number != 0
			}
		}
		if rows = append(rows, slices.Clone(values)); len(rows) < 100 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
