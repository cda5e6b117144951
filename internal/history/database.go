package history

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // registers its driver
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	// schemaVersion is the number of the last migration.
	schemaVersion = 2
	versionTable  = "history_versions"
	sqliteFile    = "history.db"
)

type database struct {
	session
	pool *sql.DB
	// heldOpen keeps an in-memory database alive, which ends with its last connection.
	heldOpen *sql.Conn
	prepared atomic.Bool
}

func openDatabase(ctx context.Context, opts Options) (*database, error) {
	location := strings.TrimSpace(opts.Location)
	switch scheme, rest, _ := strings.Cut(location, "://"); {
	case opts.InMemory:
		db, err := openSQLite("/"+rand.Text(), "vfs=memdb&_pragma=temp_store(memory)", 2)
		if err == nil {
			db.heldOpen, err = db.pool.Conn(ctx)
		}
		return db, err
	case location == "" || strings.EqualFold(location, "sqlite"):
		path, err := filepath.Abs(filepath.Join(opts.DataDir, sqliteFile))
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o700)
		}
		if err != nil {
			return nil, fmt.Errorf("the history needs a folder; choose another --data-dir or use --history off: %w", err)
		}
		return openSQLite(path, "_pragma=synchronous(full)&_pragma=journal_size_limit(4194304)", 3)
	case strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql"):
		return openPostgres(rest)
	default:
		// The value is not quoted, since it may hold a password.
		return nil, errors.New(`--history must be "sqlite", "off" or a URL such as postgres://USER:PASSWORD@HOST/DATABASE`)
	}
}

func openSQLite(path, settings string, connections int) (*database, error) {
	settings += "&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=cache_size(-512)"
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	return &database{session: session{runner: pool}, pool: pool}, nil
}

// openPostgres takes a URL without its scheme. The parser's errors can quote a malformed password, so none is passed on.
func openPostgres(rest string) (*database, error) {
	const escape = "; in a password, write @ / ? # % and a space as %40 %2F %3F %23 %25 and %20"
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") || strings.Count(rest, "@") > 1 {
		return nil, errors.New("the --history URL has an @ after its host" + escape)
	}
	config, err := pgx.ParseConfig("postgres://" + rest)
	if err != nil {
		return nil, errors.New("the --history URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, or has a bad parameter such as sslmode" + escape)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = queryTimeout
	}
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(6)
	pool.SetMaxIdleConns(6)
	return &database{session: session{runner: pool, postgres: true}, pool: pool}, nil
}

func (db *database) close() error {
	var err error
	if db.heldOpen != nil {
		err = db.heldOpen.Close()
	}
	return errors.Join(err, db.pool.Close())
}

// prepare migrates the database, unless that has been done. It writes nothing to one from a newer release.
func (db *database) prepare(ctx context.Context) error {
	if db.prepared.Load() {
		return nil
	}
	provider, err := db.migrator()
	if err != nil {
		return err
	}
	version, _, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if err := refuseNewer(version); err != nil {
		return err
	}
	if !db.postgres {
		if err := db.exec(ctx, `PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	db.prepared.Store(true)
	return nil
}

func (db *database) migrator() (*goose.Provider, error) {
	toSchema2 := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		return upgradeToSchema2(ctx, session{runner: tx, postgres: db.postgres})
	}}
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption{
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true),
		goose.WithExcludeNames([]string{schema2File}), goose.WithGoMigrations(goose.NewGoMigration(2, toSchema2, nil)),
	}
	if db.postgres {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return nil, err
		}
		dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db.pool, files, options...)
}

func refuseNewer(version int64) error {
	if version <= schemaVersion {
		return nil
	}
	return fmt.Errorf("%w (its schema is version %d, and this release knows %d): upgrade, or choose another --history or --data-dir", ErrNewer, version, schemaVersion)
}

// transact runs write in a transaction. After an error, the transaction may or may not have committed.
func (db *database) transact(ctx context.Context, write func(tx session) error) error {
	if !db.prepared.Load() {
		return ErrUnavailable
	}
	begun, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }() // it does nothing after a commit
	tx := session{runner: begun, postgres: db.postgres}
	if db.postgres {
		// A leader that is paused in mid-transaction must not keep its locks from its successor.
		if err := tx.exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '5s'`); err != nil {
			return err
		}
	}
	// Another instance may have been upgraded since this one started.
	var version int64
	if err := tx.row(ctx, `SELECT max(version_id) FROM `+versionTable).Scan(&version); err != nil {
		return err
	}
	if err := refuseNewer(version); err != nil {
		return err
	}
	if err := write(tx); err != nil {
		return err
	}
	return begun.Commit()
}
