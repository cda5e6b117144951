// Package history remembers a swarm's events, uptime and series, in SQLite or PostgreSQL.
// docs/history.md describes what is kept and for how long.
//
// A source compares its Report with a baseline, which the history keeps for it. The events and the new baseline are stored in one
// transaction, and only what is committed is shown, so a crash can neither lose nor repeat an event that anybody has seen.
// Each transaction first locks the swarm's row, and checks the highest fence and the token of the last write there.
//
// To change the schema, add a file to migrations that runs on both databases, and raise schemaVersion.
// TestEverySchemaStillOpens then writes a fixture of the new version to commit, and goes on reading every earlier one.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/postgres"
)

// DefaultRetention is how long history is kept unless Options say otherwise.
const DefaultRetention = 90 * 24 * time.Hour

// Errors that callers tell apart.
var (
	ErrNotFound    = errors.New("the history has no such peer")
	ErrBadCursor   = errors.New("the cursor is not one that an earlier page gave")
	ErrUnavailable = errors.New("the history database is not available")
	ErrNewer       = errors.New("the history database is from a newer release of swarmvitals")
	ErrFenced      = errors.New("another instance has taken the lead since this one did")
)

// Options say where and how history is kept.
type Options struct {
	// Location is the value of --history: empty or "sqlite" for a file in DataDir, or a postgres:// URL.
	Location string
	// DataDir also keeps what is not yet written, unless it is empty.
	DataDir string
	// Pools, if set, has the connections to PostgreSQL that this History shares with others.
	Pools *postgres.Pools
	// InMemory overrides Location. Such a history leaves no files and ends with Close.
	InMemory bool
	// Swarm keeps this swarm's data apart from that of others in the database. Empty means "default".
	Swarm string
	// Retention is DefaultRetention if zero.
	Retention time.Duration
	// Leadership says when to record. Without one, the History has its own, and stands by until its Lead is called.
	Leadership *leader.State
	// RanBefore says that DataDir has other traces of an earlier run, so that an empty file there has lost its content.
	RanBefore bool
	// OnChange, if set, is called when Version has grown. It must not block.
	OnChange func()
	Log      *slog.Logger
}

// Off reports whether this value of --history disables the history, so that Open must not be called.
func Off(location string) bool { return strings.EqualFold(strings.TrimSpace(location), "off") }

// History records and answers for one swarm. Its methods are safe for concurrent use.
type History struct {
	*leader.State
	db   *database
	opts Options
	// retention is a time.Duration.
	retention atomic.Int64

	// lostAt is when Open found the file emptied, or zero.
	lostAt time.Time

	inbox      inbox
	queue      queue
	containers containerQueue
	// unkept holds while the queue cannot be saved.
	unkept faultlog.Latch
	// observed is for the queue, queued for the recorder, and led for the removal of old data.
	observed, queued, led chan struct{}
	// scanning is held, by sending to it, during a long read. It leaves a connection for the other pages.
	scanning chan struct{}

	// writing is held, by sending to it, while recorder is used.
	writing  chan struct{}
	recorder recorder

	mu               sync.Mutex // guards the rest
	faults           [numJobs]error
	failing, damaged faultlog.Latch
	version          int64
	lastWrite        string
}

const (
	// queryTimeout keeps a database that hangs from hanging the pages.
	queryTimeout = 5 * time.Second
	scanTimeout  = 20 * time.Second
	writeTimeout = 30 * time.Second
	// closingTimeout is the time for the last write when Run ends.
	closingTimeout = 3 * time.Second
	pollPeriod     = time.Second
	prunePeriod    = 10 * time.Minute
)

// Open connects to the database and brings its schema up to date. It fails only for bad Options and with ErrNewer:
// a database that does not work is a finding, and Run keeps trying it. So is a PostgreSQL that is slow to answer.
func Open(ctx context.Context, opts Options) (*History, error) {
	if opts.Retention < 0 {
		return nil, fmt.Errorf("--retention is %v, and must be positive", opts.Retention)
	}
	opts.Swarm = cmp.Or(opts.Swarm, "default")
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	db, err := openDatabase(ctx, opts)
	if err != nil {
		return nil, err
	}
	h := &History{
		State: cmp.Or(opts.Leadership, new(leader.State)), db: db, opts: opts,
		observed: make(chan struct{}, 1), queued: make(chan struct{}, 1), led: make(chan struct{}, 1),
		scanning: make(chan struct{}, 1), writing: make(chan struct{}, 1),
	}
	h.SetRetention(opts.Retention)
	h.noteLoss()
	if db.postgres {
		err = db.shared.IfPrompt(ctx, queryTimeout, db.prepare)
	} else {
		err = db.prepare(ctx)
	}
	if errors.Is(err, ErrNewer) {
		return nil, errors.Join(err, db.close())
	}
	h.loadQueue()
	h.note(reaching, err)
	return h, nil
}

// Retention returns how long history is kept.
func (h *History) Retention() time.Duration { return time.Duration(h.retention.Load()) }

// SetRetention changes Options.Retention, from the next removal of old data.
func (h *History) SetRetention(retention time.Duration) {
	h.retention.Store(int64(cmp.Or(retention, DefaultRetention)))
}

// Close releases the database. Call it after Run has returned.
func (h *History) Close() error { return h.db.close() }

// Run writes what is queued, follows other instances' writes and removes old data, until ctx ends.
func (h *History) Run(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { h.checkFile(ctx) })
	others.Go(func() { h.followLeadership(ctx) })
	others.Go(func() { repeat(ctx, pollPeriod, nil, func() { h.poll(ctx) }) })
	others.Go(func() {
		// This goes on while a write hangs.
		repeat(ctx, pollPeriod, h.observed, func() {
			h.nextWrite()
			raise(h.queued)
		})
	})
	others.Go(func() {
		repeat(ctx, prunePeriod, h.led, func() {
			err := h.prune(ctx, time.Now())
			if h.noteDamage(err); err != nil && ctx.Err() == nil && !h.failing.Failing() && !h.damaged.Failing() {
				h.opts.Log.Warn("could not remove old history", "error", err)
			}
		})
	})
	repeat(ctx, prunePeriod, h.queued, func() { _ = h.Flush(ctx) }) // a failure has become a finding

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	if h.Flush(last) != nil {
		h.queue.mu.Lock()
		defer h.queue.mu.Unlock()
		h.queue.unsaved = true // the latest samples may not be in its file
		h.saveQueue()
	}
}

// followLeadership has a new term record its fence and remove old data at once.
func (h *History) followLeadership(ctx context.Context) {
	for {
		_, changed := h.Watch()
		raise(h.queued)
		select {
		case <-ctx.Done():
			return
		case <-changed:
			raise(h.led)
		}
	}
}

// repeat calls do at once, and then at each tick or wake-up until ctx ends.
func repeat(ctx context.Context, period time.Duration, wake <-chan struct{}, do func()) {
	for ticks := time.Tick(period); ctx.Err() == nil; {
		do()
		select {
		case <-ctx.Done():
		case <-ticks:
		case <-wake:
		}
	}
}

// Flush writes what is queued, as Run does by itself. What it cannot write stays queued.
func (h *History) Flush(ctx context.Context) error {
	return errors.Join(h.flush(ctx, recording, h.record), h.flush(ctx, sampling, h.writeSamples))
}

func (h *History) flush(ctx context.Context, j job, write func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	select {
	case h.writing <- struct{}{}:
		defer func() { <-h.writing }()
	case <-limited.Done():
		return limited.Err()
	}
	err := write(limited)
	if ctx.Err() == nil {
		h.note(j, err)
	}
	return err
}

// poll finds out whether the database answers, and whether another instance has written to it.
func (h *History) poll(ctx context.Context) {
	err := h.db.prepare(ctx)
	if err == nil {
		limited, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		var token string
		token, err = h.lastToken(limited)
		if err == nil {
			h.sawWrite(token)
		}
	}
	if ctx.Err() == nil {
		h.note(reaching, err)
	}
}

// Version grows when this or another instance has recorded something, and when Findings change.
// Container samples and alert state do not count.
func (h *History) Version() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.version
}

func (h *History) sawWrite(token string) {
	h.change(func() bool {
		isNew := token != h.lastWrite
		h.lastWrite = token
		return isNew
	})
}

// change runs update under the lock, and makes a new Version if it returns true.
func (h *History) change(update func() bool) {
	h.mu.Lock()
	changed := update()
	if changed {
		h.version++
	}
	h.mu.Unlock()
	if changed && h.opts.OnChange != nil {
		h.opts.OnChange()
	}
}

// read runs queries. While the database is known to be out of reach, it fails at once.
func (h *History) read(ctx context.Context, queries func(context.Context) error) error {
	return h.readWithin(ctx, queryTimeout, queries)
}

// scan is read for queries that can take long. They take turns.
func (h *History) scan(ctx context.Context, queries func(context.Context) error) error {
	turn, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	select {
	case h.scanning <- struct{}{}:
		defer func() { <-h.scanning }()
	case <-turn.Done():
		return fmt.Errorf("%w: it is busy with another long query: %w", ErrUnavailable, turn.Err())
	}
	return h.readWithin(ctx, scanTimeout, queries)
}

func (h *History) readWithin(ctx context.Context, timeout time.Duration, queries func(context.Context) error) error {
	h.mu.Lock()
	unreachable := h.faults[reaching] != nil
	h.mu.Unlock()
	if unreachable {
		return ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := queries(ctx); err != nil {
		h.noteDamage(err)
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}
