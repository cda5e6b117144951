package history

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"
)

// session runs statements with ? placeholders on either database, in a transaction or outside one.
type session struct {
	runner interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
	postgres bool
}

func (s session) dialect(query string) string {
	if !s.postgres {
		return query
	}
	var numbered strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return numbered.String()
}

// indexedBy names an index to SQLite, which has no statistics to choose by.
func (s session) indexedBy(index string) string {
	if s.postgres {
		return ""
	}
	return "INDEXED BY " + index
}

func (s session) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.runner.ExecContext(ctx, s.dialect(query), args...)
	return err
}

func (s session) row(ctx context.Context, query string, args ...any) *sql.Row {
	return s.runner.QueryRowContext(ctx, s.dialect(query), args...)
}

// each scans every row of a query's result into the same destinations, and calls visit after each.
func (s session) each(ctx context.Context, query string, args, into []any, visit func() error) error {
	rows, err := s.runner.QueryContext(ctx, s.dialect(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// insert adds rows, several to a statement. No two of them may have the same key.
func (s session) insert(ctx context.Context, into string, rows [][]any, onConflict string) error {
	const perStatement = 25
	for chunk := range slices.Chunk(rows, perStatement) {
		values := strings.Repeat(","+placeholders(len(chunk[0])), len(chunk))[1:]
		if err := s.exec(ctx, "INSERT INTO "+into+" VALUES "+values+" "+onConflict, slices.Concat(chunk...)...); err != nil {
			return err
		}
	}
	return nil
}

func placeholders(n int) string { return "(" + strings.Repeat(",?", n)[1:] + ")" }

// The longest stored texts, in bytes. PostgreSQL cannot index much longer keys.
const (
	longestKey  = 512
	longestText = 2048
)

// storable cuts text to length, and replaces what PostgreSQL refuses: one such value would hold up all recording.
func storable(text string, longest int) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), longest)], "\uFFFD"), "\x00", "\uFFFD")
}

// millis and fromMillis store the zero time as 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func fromMillis(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// column returns the values of a query that has one column.
func column[T any](ctx context.Context, s session, query string, args ...any) (values []T, err error) {
	var value T
	err = s.each(ctx, query, args, []any{&value}, func() error {
		values = append(values, value)
		return nil
	})
	return values, err
}
