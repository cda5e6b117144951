package history

import (
	"context"
	"embed"
	"fmt"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations lead from each version of the schema to the next: first a file's statements, and then what SQL cannot do.
var migrations = [...]struct {
	file    string
	convert func(ctx context.Context, tx session, swarm string) error
	// after runs once every swarm has been converted.
	after string
}{
	{file: "00001_start.sql"},
	{file: "00002_fields.sql", convert: upgradeToSchema2, after: `DROP TABLE summaries`},
	{file: "00003_outages.sql", convert: upgradeToSchema3},
}

const (
	schemaVersion = len(migrations)
	versionTable  = "history_versions"
	// migrationLock is the advisory lock that every release takes to migrate PostgreSQL.
	migrationLock = 4097083626
)

// prepare migrates the database, unless that has been done. It writes nothing to one from a newer release.
func (db *database) prepare(ctx context.Context) error {
	if db.prepared.Load() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	version, err := versionOf(limited, db.own())
	if err == nil && !db.postgres {
		err = db.own().exec(ctx, `PRAGMA journal_mode = WAL`)
	}
	if err == nil && version < schemaVersion {
		err = db.begin(ctx, nil, func(tx session) error { return migrate(ctx, tx, schemaVersion) })
		db.checkpoint(ctx)
	}
	db.prepared.Store(err == nil)
	return err
}

// migrate brings the schema up to a version. Its lock ends with the transaction, as it must behind a pooler.
func migrate(ctx context.Context, tx session, target int) error {
	if tx.postgres {
		if err := tx.exec(ctx, `SELECT pg_advisory_xact_lock(?)`, int64(migrationLock)); err != nil {
			return err
		}
	}
	if err := tx.exec(ctx, `CREATE TABLE IF NOT EXISTS `+versionTable+` (version_id BIGINT NOT NULL, is_applied BOOLEAN NOT NULL)`); err != nil {
		return err
	}
	version, err := recordedVersion(ctx, tx)
	if err != nil {
		return err
	}
	for next := version + 1; next <= target; next++ {
		if err := migrateOnce(ctx, tx, next); err != nil {
			return fmt.Errorf("upgrade to schema %d: %w", next, err)
		}
	}
	return nil
}

func migrateOnce(ctx context.Context, tx session, version int) error {
	m := migrations[version-1]
	statements, err := migrationFiles.ReadFile("migrations/" + m.file)
	if err != nil {
		return err
	}
	if err := tx.exec(ctx, string(statements)); err != nil {
		return err
	}
	swarms, err := column[string](ctx, tx, `SELECT swarm FROM swarms`)
	if err != nil {
		return err
	}
	for _, swarm := range swarms { // the first migration finds none
		if err := m.convert(ctx, tx, swarm); err != nil {
			return fmt.Errorf("swarm %q: %w", swarm, err)
		}
	}
	if m.after != "" {
		if err := tx.exec(ctx, m.after); err != nil {
			return err
		}
	}
	return tx.exec(ctx, `INSERT INTO `+versionTable+` (version_id, is_applied) VALUES (?, TRUE)`, version)
}

// versionOf is recordedVersion for a database that may hold no history, whose version is 0.
func versionOf(ctx context.Context, s session) (int, error) {
	query := `SELECT count(*) FROM sqlite_schema WHERE name = ?`
	if s.postgres {
		query = `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?`
	}
	var tables int
	if err := s.row(ctx, query, versionTable).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	return recordedVersion(ctx, s)
}

// recordedVersion returns the version of the schema, or ErrNewer.
func recordedVersion(ctx context.Context, s session) (version int, err error) {
	err = s.row(ctx, `SELECT coalesce(max(version_id), 0) FROM `+versionTable).Scan(&version)
	if version > schemaVersion {
		err = fmt.Errorf("%w (its schema is version %d, and this release knows %d): upgrade, or choose another --history or --data-dir",
			ErrNewer, version, schemaVersion)
	}
	return version, err
}
