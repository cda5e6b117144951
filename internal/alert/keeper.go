package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// A hanging store delays alerts by storeTimeout, and at most once in storeRetry.
const (
	storeTimeout = 5 * time.Second
	storeRetry   = 30 * time.Second
)

// keeper keeps the ledger in step with the store as well as it can. The ledger in memory serves meanwhile.
type keeper struct {
	store     Store
	log       *slog.Logger
	receivers []string
	ledger    *ledger

	fence int64
	// loaded is whether the store has been read in this term. Saving before that would destroy what it holds.
	loaded bool
	// stored is what the store held when last read or written.
	stored  []byte
	failing bool
	retryAt time.Time
}

// begin takes over what the previous leader saved.
func (k *keeper) begin(ctx context.Context, fence int64) {
	k.fence, k.loaded = fence, false
	k.attempt(ctx, func(ctx context.Context) error {
		return k.load(ctx, func(saved *ledger) { k.ledger = saved })
	})
}

// sync saves any change, unless the store has failed a moment ago.
func (k *keeper) sync(ctx context.Context) {
	if k.failing && time.Now().Before(k.retryAt) {
		return
	}
	k.attempt(ctx, func(ctx context.Context) error {
		if !k.loaded {
			if err := k.load(ctx, k.ledger.absorb); err != nil {
				return err
			}
		}
		return k.save(ctx)
	})
}

// end saves the last deliveries, so that the next leader does not repeat them.
func (k *keeper) end(ctx context.Context) {
	if k.loaded {
		k.attempt(ctx, k.save)
	}
}

func (k *keeper) attempt(ctx context.Context, work func(context.Context) error) {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	began := time.Now()
	err := work(limited)
	switch {
	case ctx.Err() != nil:
		return
	case err != nil && !k.failing:
		k.log.Warn("cannot keep the alert state; alerts go on without it", "error", err)
	case err == nil && k.failing:
		k.log.Info("the alert state is kept again")
	}
	k.failing, k.retryAt = err != nil, time.Now().Add(storeRetry)
	// Until the state is read, open alerts can fire again. A store that refuses at once costs nothing to ask.
	if !k.loaded && time.Since(began) < time.Second && !errors.Is(err, errNewerState) {
		k.retryAt = time.Time{}
	}
}

// load calls adopt if another process has written the store. Otherwise the ledger in memory is as new or newer.
func (k *keeper) load(ctx context.Context, adopt func(*ledger)) error {
	state, err := k.store.LoadAlertState(ctx)
	if err != nil {
		return fmt.Errorf("reading: %w", err)
	}
	if !bytes.Equal(state, k.stored) {
		switch saved, err := decodeLedger(state); {
		case errors.Is(err, errNewerState):
			return err
		case err != nil:
			k.log.Warn("the saved alert state is damaged and will be replaced; open alerts can fire again", "error", err)
		default:
			saved.keepOnly(k.receivers)
			adopt(saved)
		}
	}
	k.loaded, k.stored = true, state
	return nil
}

func (k *keeper) save(ctx context.Context) error {
	state, err := json.Marshal(k.ledger)
	if err != nil {
		return err
	}
	// After a failure, the store may or may not hold what was sent.
	if bytes.Equal(state, k.stored) && !k.failing {
		return nil
	}
	if err := k.store.SaveAlertState(ctx, k.fence, state); err != nil {
		return fmt.Errorf("saving: %w", err)
	}
	k.stored = state
	return nil
}
