package history

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // registers its driver

	"github.com/swarmvitals/swarmvitals/internal/postgres"
)

const sqliteFile = "history.db"

type database struct {
	// session is for what visitors ask. However many they are, they leave work its connections.
	session
	work *sql.DB
	// shared is nil for SQLite.
	shared   *postgres.Pool
	close    func() error
	prepared atomic.Bool
}

// isSQLite reports whether a value of --history means the file in the data folder.
func isSQLite(location string) bool {
	location = strings.TrimSpace(location)
	return location == "" || strings.EqualFold(location, "sqlite")
}

// CheckLocation refuses a value of --history that Open would. It touches neither a file nor the network.
func CheckLocation(location string) error {
	if Off(location) || isSQLite(location) {
		return nil
	}
	db, err := openDatabase(context.Background(), Options{Location: location})
	if err != nil {
		return err
	}
	return db.close()
}

func openDatabase(ctx context.Context, opts Options) (*database, error) {
	switch {
	case opts.InMemory:
		return openInMemory(ctx)
	case isSQLite(opts.Location):
		if err := os.MkdirAll(cmp.Or(opts.DataDir, "."), 0o700); err != nil {
			return nil, fmt.Errorf("the history needs a folder; choose another --data-dir or use --history off: %w", err)
		}
		return openSQLite(filepath.Join(opts.DataDir, sqliteFile), "_pragma=synchronous(full)&_pragma=journal_size_limit(4194304)")
	case postgres.IsURL(opts.Location):
		pool, err := cmp.Or(opts.Pools, new(postgres.Pools)).Open(opts.Location)
		if err != nil {
			return nil, err
		}
		return &database{
			session: session{runner: pool.Visits, postgres: true}, work: pool.Work, shared: pool,
			close: sync.OnceValue(func() error {
				pool.Close()
				return nil
			}),
		}, nil
	default:
		// The value is not quoted, since it may hold a password.
		return nil, errors.New(`--history must be "sqlite", "off" or a URL such as postgres://USER:PASSWORD@HOST/DATABASE`)
	}
}

func openSQLite(path, settings string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings += "&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=cache_size(-512)"
	name := (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String()
	work, workErr := sql.Open("sqlite", name)
	visits, visitsErr := sql.Open("sqlite", name)
	if err := errors.Join(workErr, visitsErr); err != nil {
		return nil, err
	}
	work.SetMaxOpenConns(4)
	visits.SetMaxOpenConns(2)
	return &database{session: session{runner: visits}, work: work, close: func() error { return errors.Join(visits.Close(), work.Close()) }}, nil
}

// openInMemory holds a connection open, since such a database ends with its last one.
func openInMemory(ctx context.Context) (*database, error) {
	db, err := openSQLite("/"+rand.Text(), "vfs=memdb&_pragma=temp_store(memory)")
	if err != nil {
		return nil, err
	}
	held, err := db.work.Conn(ctx)
	closeRest := db.close
	db.close = func() error { return errors.Join(held.Close(), closeRest()) }
	return db, err
}

// own is for the monitor's own statements outside a transaction.
func (db *database) own() session { return session{runner: db.work, postgres: db.postgres} }

// transact runs write in a transaction. After an error, the transaction may or may not have committed.
func (db *database) transact(ctx context.Context, write func(tx session) error) error {
	if !db.prepared.Load() {
		return ErrUnavailable
	}
	return db.begin(ctx, nil, func(tx session) error {
		if db.postgres {
			// A leader that is paused in mid-transaction must not keep its locks from its successor.
			if err := tx.exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '5s'`); err != nil {
				return err
			}
		}
		// Another instance may have been upgraded since this one started.
		if _, err := recordedVersion(ctx, tx); err != nil {
			return err
		}
		return write(tx)
	})
}

// begin is transact for a database of any schema.
func (db *database) begin(ctx context.Context, options *sql.TxOptions, use func(tx session) error) error {
	begun, err := db.work.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }() // it does nothing after a commit
	if err := use(session{runner: begun, postgres: db.postgres}); err != nil {
		return err
	}
	return begun.Commit()
}

// checkpoint moves what SQLite has in its log into the file itself, which is what people copy.
func (db *database) checkpoint(ctx context.Context) {
	if !db.postgres {
		_ = db.own().exec(ctx, `PRAGMA wal_checkpoint(PASSIVE)`) // the log then keeps it
	}
}
