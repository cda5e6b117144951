// Package postgres holds the process's connections to PostgreSQL, which all its swarms share.
// They follow a failover, and work through PgBouncer in transaction mode.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// connectTimeout is for each host. A dial goes on to the next host after its caller has given up.
	connectTimeout = 5 * time.Second
	// lifetime lets connections follow a name or a proxy that has come to lead elsewhere.
	lifetime = 5 * time.Minute
	// patience is how long a start or a stop waits for a database that says nothing.
	patience = time.Second
)

// Pool is at most ten connections to one database. Each use has its share, so that none can hold up another.
type Pool struct {
	// Work is for the monitor's own reading and writing, Visits for what visitors ask, and Election for leases.
	Work, Visits, Election *sql.DB

	shares []*pgxpool.Pool
	owner  *Pools
	url    string
	// The owner's lock guards these.
	users  int
	slowAt time.Time
}

// Pools has a Pool for each URL in use. The zero value is ready, and is safe for concurrent use.
type Pools struct {
	mu   sync.Mutex
	open map[string]*Pool
}

// IsURL reports whether a location has PostgreSQL's scheme.
func IsURL(location string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(location)), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Open returns the URL's Pool, which the caller closes. It contacts no server, and its error never quotes the URL.
func (all *Pools) Open(url string) (*Pool, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open[url] == nil {
		p, err := newPool(url)
		if err != nil {
			return nil, err
		}
		if all.open == nil {
			all.open = map[string]*Pool{}
		}
		p.owner, all.open[url] = all, p
	}
	all.open[url].users++
	return all.open[url], nil
}

func newPool(url string) (*Pool, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	p := &Pool{url: url}
	config.ConnConfig.OnPgError = p.leaveIfReadOnly(config.ConnConfig.OnPgError)
	for db, connections := range map[**sql.DB]int32{&p.Work: 4, &p.Visits: 4, &p.Election: 2} {
		config.MaxConns = connections
		share, err := pgxpool.NewWithConfig(context.Background(), config.Copy())
		if err != nil {
			return nil, err
		}
		*db = stdlib.OpenDBFromPool(share)
		p.shares = append(p.shares, share)
	}
	return p, nil
}

// parse passes on none of the parser's errors, since they can quote a malformed password.
func parse(url string) (*pgxpool.Config, error) {
	const escape = "; in a password, write @ / ? # % and a space as %40 %2F %3F %23 %25 and %20"
	_, rest, _ := strings.Cut(strings.TrimSpace(url), "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") || strings.Count(rest, "@") > 1 {
		return nil, errors.New("the --history URL has an @ after its host" + escape)
	}
	config, err := pgxpool.ParseConfig("postgres://" + rest)
	if err != nil || !IsURL(url) {
		return nil, errors.New("the --history URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"or has a bad parameter such as sslmode" + escape)
	}
	config.MinConns, config.MinIdleConns = 0, 0
	config.MaxConnLifetime = min(config.MaxConnLifetime, lifetime)
	config.MaxConnLifetimeJitter = config.MaxConnLifetime / 10
	config.MaxConnIdleTime = time.Minute
	config.PingTimeout = 2 * time.Second

	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	if conn.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		// A named statement belongs to a session, which a pooler does not keep for us.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// A single host is taken even if it is a standby, since a follower can read from one.
	isOther := func(f *pgconn.FallbackConfig) bool { return f.Host != conn.Host || f.Port != conn.Port }
	if conn.ValidateConnect == nil && slices.ContainsFunc(conn.Fallbacks, isOther) {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return config, nil
}

// leaveIfReadOnly drops every connection once a write is refused. Those that only read would otherwise never notice.
func (p *Pool) leaveIfReadOnly(usual pgconn.PgErrorHandler) pgconn.PgErrorHandler {
	const readOnlyTransaction = "25006"
	return func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code == readOnlyTransaction {
			for _, share := range p.shares {
				share.Reset()
			}
		}
		return usual(conn, err)
	}
}

var errSlow = errors.New("PostgreSQL has not answered yet")

// IfPrompt runs work that a start would like done, for at most a time, if the database answers promptly.
// Once it has not, further calls fail at once for a minute. So a start waits once, and not for each swarm.
func (p *Pool) IfPrompt(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	p.owner.mu.Lock()
	slow := time.Since(p.slowAt) < time.Minute
	p.owner.mu.Unlock()
	if slow {
		return errSlow
	}
	err := within(ctx, patience, p.Work.PingContext)
	if err == nil {
		err = within(ctx, limit, work)
	}
	if errors.Is(err, errSlow) {
		p.owner.mu.Lock()
		p.slowAt = time.Now()
		p.owner.mu.Unlock()
	}
	return err
}

func within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", errSlow, err)
	}
	return err
}

// Close ends one use of the Pool, and the last closes its connections.
func (p *Pool) Close() {
	if !p.owner.release(p) {
		return
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for _, db := range []*sql.DB{p.Work, p.Visits, p.Election} {
			_ = db.Close() // it holds no connection of its own
		}
		for _, share := range p.shares {
			share.Close()
		}
	}()
	select {
	case <-closed:
	case <-time.After(patience):
	}
}

func (all *Pools) release(p *Pool) (last bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p.users--
	if p.users == 0 {
		delete(all.open, p.url)
	}
	return p.users == 0
}
