package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

// Salvaged says what Salvage did.
type Salvaged struct {
	// Kept is where the damaged file now is.
	Kept   string
	Tables []SalvagedTable
}

// SalvagedTable counts the rows that were saved, and the places at which some could not be read.
type SalvagedTable struct {
	Name       string
	Rows, Gaps int
}

// Salvage replaces the SQLite file in a data folder with a sound one that has every row which can still be read.
// The old file is renamed, and not changed. No monitor may be using the folder.
func Salvage(ctx context.Context, folder string) (done Salvaged, err error) {
	path, err := filepath.Abs(filepath.Join(folder, sqliteFile))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return done, fmt.Errorf("there is no history to salvage: %w", err)
	}
	fresh := path + ".new"
	if err := os.Remove(fresh); err != nil && !errors.Is(err, fs.ErrNotExist) { // an interrupted attempt's
		return done, err
	}
	if done.Tables, err = copyReadable(ctx, path, fresh); err != nil {
		_ = os.Remove(fresh) // the next attempt removes it too
		return done, fmt.Errorf("%s is left as it was: %w", path, err)
	}
	done.Kept, err = replaceFile(path, fresh, "damaged")
	return done, err
}

// copyReadable makes a new file of the same schema, which the monitor then upgrades as it would the old.
func copyReadable(ctx context.Context, path, fresh string) (tables []SalvagedTable, err error) {
	from, err := openSQLite(path, "mode=ro")
	if err != nil {
		return nil, err
	}
	defer from.close() //nolint:errcheck // it was only read
	names, err := tablesOf(ctx, from.session)
	if err != nil {
		return nil, fmt.Errorf("not even its list of tables can be read; restore a backup, or move it away to start anew: %w", err)
	}
	version, err := recordedVersion(ctx, from.session)
	switch {
	case errors.Is(err, ErrNewer):
		return nil, err
	case slices.Contains(names, "summaries"):
		version = 1
	case err != nil && !slices.Contains(names, "outages"):
		version = 2
	case err != nil:
		version = schemaVersion
	}

	to, err := openSQLite(fresh, "_pragma=synchronous(full)")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, to.close()) }()
	err = to.begin(ctx, nil, func(tx session) error {
		if err := migrate(ctx, tx, max(version, 1)); err != nil {
			return err
		}
		for _, name := range names {
			table, err := copyTable(ctx, from.session, tx, name)
			if err != nil {
				return fmt.Errorf("table %s: %w", name, err)
			}
			tables = append(tables, table)
		}
		if version == 1 {
			return nil
		}
		// Damage within a value leaves its row readable.
		return tx.exec(ctx, fmt.Sprintf(`UPDATE events SET fields = '{}' WHERE NOT json_valid(fields); DELETE FROM series WHERE length(means) %% %d <> 0`, meanSize))
	})
	return tables, err
}

// copyTable reads in the order of the rows on disk, and goes on after each damaged page.
func copyTable(ctx context.Context, from, to session, name string) (SalvagedTable, error) {
	table := SalvagedTable{Name: name}
	columns, err := column[string](ctx, to, `SELECT name FROM pragma_table_info(?)`, name)
	if err != nil || len(columns) == 0 { // not one of ours
		return table, err
	}
	list := strings.Join(columns, ", ")
	var rowID int64
	values, into := make([]any, len(columns)), []any{&rowID}
	for i := range values {
		into = append(into, &values[i])
	}
	query := "SELECT rowid, " + list + " FROM " + name + " WHERE rowid >= ? ORDER BY rowid"
	for next, more := int64(1), true; more; {
		err := from.each(ctx, query, []any{next}, into, func() error {
			table.Rows, next = table.Rows+1, rowID+1
			return to.exec(ctx, "INSERT OR IGNORE INTO "+name+" ("+list+") VALUES "+placeholders(len(values)), values...)
		})
		if !isDamage(err) {
			return table, err
		}
		table.Gaps++
		next, more = pastDamage(next, func(first int64) bool {
			return !isDamage(from.row(ctx, query+" LIMIT 1", first).Scan(into...))
		})
	}
	return table, nil
}

// pastDamage returns the lowest row ID above last from which reading works again, if there is one.
func pastDamage(last int64, readableFrom func(int64) bool) (int64, bool) {
	const farthest = 1 << 30
	for reach := 1; reach < farthest; reach *= 2 {
		if readableFrom(last + int64(reach)) {
			return last + 1 + int64(sort.Search(reach-1, func(i int) bool { return readableFrom(last + 1 + int64(i)) })), true
		}
	}
	return 0, false
}
