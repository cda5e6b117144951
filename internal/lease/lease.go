// Package lease elects one leader among the instances that share a PostgreSQL database.
package lease

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/swarmvitals/swarmvitals/internal/postgres"
)

const createTable = `CREATE TABLE IF NOT EXISTS swarmvitals_lease (
	swarm   text PRIMARY KEY,
	holder  text NOT NULL,
	fence   bigint NOT NULL,
	expires timestamptz NOT NULL
)`

// hold is one statement, so a paused instance holds no lock, and only the database's clock counts.
// A new holder's fence is at least that clock in milliseconds, so fences go on rising after the table is lost.
// An expiry further ahead than any lease lasts means that the clock has been set back.
const hold = `INSERT INTO swarmvitals_lease AS old (swarm, holder, fence, expires)
VALUES ($1, $2, greatest((extract(epoch FROM now()) * 1000)::bigint, $4), now() + $3::interval)
ON CONFLICT (swarm) DO UPDATE SET
	holder = excluded.holder,
	expires = excluded.expires,
	fence = CASE WHEN old.holder = excluded.holder AND old.fence >= $4 THEN old.fence ELSE greatest(old.fence + 1, excluded.fence) END
WHERE old.holder = excluded.holder OR old.expires NOT BETWEEN now() AND now() + interval '2 minutes'
RETURNING fence`

const release = `UPDATE swarmvitals_lease SET expires = '-infinity' WHERE swarm = $1 AND holder = $2`

const undefinedTable = "42P01"

// Lease is one instance's claim on a swarm's lease. It implements monitor.Lease.
type Lease struct {
	pool          *postgres.Pool
	swarm, holder string
}

// Open contacts no server, so it succeeds while the database is down. Its error never quotes the URL.
func Open(pools *postgres.Pools, url, swarm string) (*Lease, error) {
	pool, err := pools.Open(url)
	if err != nil {
		return nil, err
	}
	return &Lease{pool: pool, swarm: swarm, holder: rand.Text()}, nil
}

// Hold takes or renews the lease for a duration of up to a minute, and returns a fencing number of at least atLeast.
// The number is 0 if another instance holds the lease.
func (l *Lease) Hold(ctx context.Context, duration time.Duration, atLeast int64) (fence int64, err error) {
	try := func() error {
		err := l.pool.Election.QueryRowContext(ctx, hold, l.swarm, l.holder, duration, atLeast).Scan(&fence)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	}
	err = try()
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == undefinedTable {
		// Instances that start together race to make the table, and the loser's error does not matter.
		_, createErr := l.pool.Election.ExecContext(ctx, createTable)
		if err = try(); err != nil && createErr != nil {
			err = createErr
		}
	}
	return fence, err
}

// Release lets another instance take the lease at once, if this one holds it.
func (l *Lease) Release(ctx context.Context) error {
	_, err := l.pool.Election.ExecContext(ctx, release, l.swarm, l.holder)
	return err
}

// Close gives up its use of the connections.
func (l *Lease) Close() { l.pool.Close() }
