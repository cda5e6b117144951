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
)

// A hanging store delays alerts by storeTimeout, and at most once in storeRetry.
const (
	storeTimeout = 5 * time.Second
	storeRetry   = 30 * time.Second
)

// persistedState keeps the state in step with the store as well as it can. The state in memory serves meanwhile.
type persistedState struct {
	*state
	store Store
	log   *slog.Logger

	fence int64
	// loaded is whether the store has been read in this term. Saving before that would destroy what it holds.
	loaded bool
	// stored is what the store held when last read or written.
	stored []byte
	// adopted is set when the state has taken in what another process saved, perhaps under other settings.
	adopted bool
	fault   faultlog.Latch
	retryAt time.Time
}

// beginTerm takes over what the previous leader saved.
func (p *persistedState) beginTerm(ctx context.Context, fence int64) {
	p.fence, p.loaded = fence, false
	p.attempt(ctx, func(ctx context.Context) error {
		return p.load(ctx, func(saved *state) { p.state = saved })
	})
}

// resting reports whether the store has failed a moment ago, and is to be left alone.
func (p *persistedState) resting() bool { return p.fault.Failing() && time.Now().Before(p.retryAt) }

// sync saves any change.
func (p *persistedState) sync(ctx context.Context) {
	if p.resting() {
		return
	}
	p.attempt(ctx, func(ctx context.Context) error {
		if !p.loaded {
			if err := p.load(ctx, p.merge); err != nil {
				return err
			}
		}
		return p.save(ctx)
	})
}

// endTerm saves the last deliveries, so that the next leader does not repeat them.
func (p *persistedState) endTerm(ctx context.Context) {
	if p.loaded {
		p.attempt(ctx, p.save)
	}
}

func (p *persistedState) attempt(ctx context.Context, work func(context.Context) error) {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	began := time.Now()
	err := work(limited)
	if ctx.Err() != nil {
		return
	}
	p.fault.Note(p.log, err, "cannot keep the alert state; alerts go on without it", "the alert state is kept again")
	p.retryAt = time.Now().Add(storeRetry)
	// Until the state is read, open alerts can fire again. A store that refuses at once costs nothing to ask.
	if !p.loaded && time.Since(began) < time.Second && !errors.Is(err, errNewerState) {
		p.retryAt = time.Time{}
	}
}

// load calls adopt if another process has written the store. Otherwise the state in memory is as new or newer.
func (p *persistedState) load(ctx context.Context, adopt func(*state)) error {
	stored, err := p.store.LoadAlertState(ctx)
	if err != nil {
		return fmt.Errorf("reading: %w", err)
	}
	if !bytes.Equal(stored, p.stored) {
		switch saved, err := decodeState(stored); {
		case errors.Is(err, errNewerState):
			return err
		case err != nil:
			p.log.Warn("the saved alert state is damaged and will be replaced; open alerts can fire again", "error", err)
		default:
			adopt(saved)
			p.adopted = true
		}
	}
	p.loaded, p.stored = true, stored
	return nil
}

func (p *persistedState) save(ctx context.Context) error {
	encoded, err := json.Marshal(p.state)
	if err != nil {
		return err
	}
	// After a failure, the store may or may not hold what was sent.
	if bytes.Equal(encoded, p.stored) && !p.fault.Failing() {
		return nil
	}
	if err := p.store.SaveAlertState(ctx, p.fence, encoded); err != nil {
		return fmt.Errorf("saving: %w", err)
	}
	p.stored = encoded
	return nil
}
