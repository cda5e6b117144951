package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/leader"
)

// A hanging store delays alerts by storeTimeout, and at most once in storeRetry.
const (
	storeTimeout = 5 * time.Second
	storeRetry   = 30 * time.Second
	// openingPoll is how often a store that is still being opened is asked, at the start.
	openingPoll = 250 * time.Millisecond
)

// persistedState keeps the state in step with the store as well as it can. The state in memory serves meanwhile,
// and its copy in the data folder after a restart.
type persistedState struct {
	*state
	swarm     string
	store     Store
	handovers Handovers
	log       *slog.Logger
	local     stateCopy

	term *leader.Term
	// loaded is whether the store has been read in this term. Saving before that would destroy what it holds.
	loaded bool
	// stored is what the store held when last read or written.
	stored []byte
	// adopted is set when the state has taken in what another process saved, perhaps under other settings.
	adopted bool
	fault   faultlog.Latch
	retryAt time.Time
}

func newPersistedState(o Options) *persistedState {
	p := &persistedState{swarm: o.Swarm, store: o.Store, handovers: o.Handovers, log: o.Log, local: stateCopy{files: o.Copy, log: o.Log}}
	p.state = p.local.read()
	return p
}

// beginTerm takes over what the previous leader saved.
func (p *persistedState) beginTerm(ctx context.Context, term *leader.Term) {
	starting := p.term == nil && p.local.files != ""
	p.term, p.loaded = term, false
	if term.Alone {
		return
	}
	p.attempt(ctx, func(ctx context.Context) error {
		err := p.load(ctx)
		// The copy can be old, so a database that is only slow to open is worth a wait.
		for starting && err != nil && !errors.Is(err, errNewerState) {
			select {
			case <-time.After(openingPoll):
				err = p.load(ctx)
			case <-ctx.Done():
				return err
			}
		}
		return err
	})
}

// resting reports whether the store has failed a moment ago, and is to be left alone.
func (p *persistedState) resting() bool { return p.fault.Failing() && time.Now().Before(p.retryAt) }

// sync saves any change.
func (p *persistedState) sync(ctx context.Context) {
	p.local.Diverged = p.local.Diverged || !p.loaded
	if !p.term.Alone && !p.resting() {
		p.attempt(ctx, func(ctx context.Context) error {
			if !p.loaded {
				if err := p.load(ctx); err != nil {
					return err
				}
			}
			return p.save(ctx)
		})
	}
	p.local.write(p.state)
}

// endTerm saves the last deliveries, so that the next leader does not repeat them.
func (p *persistedState) endTerm(ctx context.Context) {
	p.settleWatched()
	if p.loaded {
		p.attempt(ctx, p.save)
	}
	p.local.write(p.state)
}

func (p *persistedState) attempt(ctx context.Context, work func(context.Context) error) {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	began := time.Now()
	err := work(limited)
	if ctx.Err() != nil {
		return
	}
	p.fault.Note(p.log, err, "cannot keep the alert state in its store; alerts go on without it", "the alert state is kept again")
	p.retryAt = time.Now().Add(storeRetry)
	// Until the state is read, open alerts can fire again. A store that refuses at once costs nothing to ask.
	if !p.loaded && time.Since(began) < time.Second && !errors.Is(err, errNewerState) {
		p.retryAt = time.Time{}
	}
}

// load takes in what another process has written. Otherwise the state in memory is as new as the store's, or newer.
func (p *persistedState) load(ctx context.Context) error {
	stored, err := p.store.LoadAlertState(ctx)
	if err != nil {
		return fmt.Errorf("reading: %w", err)
	}
	if !p.local.descendsFrom(stored) {
		switch saved, err := decodeState(stored); {
		case errors.Is(err, errNewerState):
			return err
		case err != nil:
			p.log.Warn("the saved alert state is damaged and will be replaced; open alerts can fire again", "error", err)
		case p.local.Diverged:
			p.merge(saved, p.swarm)
		default:
			p.state = saved
		}
		p.adopted = true
	}
	p.loaded, p.stored = true, stored
	p.local.noteStored(stored)
	return nil
}

func (p *persistedState) save(ctx context.Context) error {
	encoded, err := json.Marshal(p.state)
	if err != nil {
		return err
	}
	// After a failure, the store may or may not hold what was sent.
	if !bytes.Equal(encoded, p.stored) || p.fault.Failing() {
		p.local.noteSent(encoded)
		p.local.write(p.state)
		if err := p.store.SaveAlertState(ctx, p.term.Fence, encoded); err != nil {
			return fmt.Errorf("saving: %w", err)
		}
	}
	p.stored, p.local.Diverged = encoded, false
	p.local.noteStored(encoded)
	return nil
}

// follow takes the leader's state, so that this instance can go on from it without the store.
// It first leaves the leader whatever it has sent by itself, and still owes a recovery for.
func (p *persistedState) follow(ctx context.Context) error {
	if p.local.Diverged && p.handovers != nil {
		if err := p.handOver(ctx); err != nil {
			return err
		}
	}
	stored, err := p.store.LoadAlertState(ctx)
	if err != nil {
		return err
	}
	saved, err := decodeState(stored)
	if err != nil {
		return err
	}
	p.state, p.local.Diverged = saved, false
	p.local.noteStored(stored)
	p.local.write(p.state)
	return nil
}
