package history

import (
	"context"
	"database/sql"
	"errors"
)

// The names in the table states.
const (
	baselinePrefix = "baseline:" // and a source
	alertState     = "alerts"
)

// LoadAlertState returns what SaveAlertState last saved for the swarm, or nil.
// It asks even a database that was out of reach a moment ago, as a new leader's often was.
func (h *History) LoadAlertState(ctx context.Context) ([]byte, error) {
	if !h.db.prepared.Load() {
		return nil, ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return loadState(ctx, h.db.own(), h.opts.Swarm, alertState)
}

// SaveAlertState replaces the swarm's alert state. The fence is that of the term, and one that is too low gets ErrFenced.
func (h *History) SaveAlertState(ctx context.Context, fence int64, state []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return h.db.transact(ctx, func(tx session) error {
		if _, err := h.lockSwarm(ctx, tx, fence); err != nil {
			return err
		}
		return saveState(ctx, tx, h.opts.Swarm, alertState, state)
	})
}

func loadState(ctx context.Context, s session, swarm, name string) ([]byte, error) {
	var value []byte
	err := s.row(ctx, `SELECT value FROM states WHERE swarm = ? AND name = ?`, swarm, name).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

func saveState(ctx context.Context, tx session, swarm, name string, value []byte) error {
	if len(value) == 0 {
		return tx.exec(ctx, `DELETE FROM states WHERE swarm = ? AND name = ?`, swarm, name)
	}
	return tx.insert(ctx, "states (swarm, name, value)", [][]any{{swarm, name, value}},
		"ON CONFLICT (swarm, name) DO UPDATE SET value = excluded.value")
}
