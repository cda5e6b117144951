package history

import "context"

// The names in the table states of what any instance can change.
const (
	silencesState  = "silences"
	handoversState = "handovers"
)

// LoadSilences returns what UpdateSilences last saved for the swarm, or nil.
func (h *History) LoadSilences(ctx context.Context) ([]byte, error) {
	return h.loadShared(ctx, silencesState)
}

// LoadHandovers is LoadSilences for the alert states that other instances leave for the leader.
func (h *History) LoadHandovers(ctx context.Context) ([]byte, error) {
	return h.loadShared(ctx, handoversState)
}

func (h *History) loadShared(ctx context.Context, name string) ([]byte, error) {
	if !h.db.prepared.Load() {
		return nil, ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return loadState(ctx, h.db.own(), h.opts.Swarm, name)
}

// UpdateSilences saves what change makes of the swarm's silences, unless that fails.
// It takes no fence, since any instance can be asked for a silence.
func (h *History) UpdateSilences(ctx context.Context, change func(saved []byte) ([]byte, error)) error {
	return h.updateShared(ctx, silencesState, change)
}

// UpdateHandovers is UpdateSilences for what LoadHandovers returns.
func (h *History) UpdateHandovers(ctx context.Context, change func(saved []byte) ([]byte, error)) error {
	return h.updateShared(ctx, handoversState, change)
}

func (h *History) updateShared(ctx context.Context, name string, change func(saved []byte) ([]byte, error)) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return h.db.transact(ctx, func(tx session) error {
		// This makes or locks the row, so that two instances' updates follow each other.
		err := tx.insert(ctx, "states (swarm, name, value)", [][]any{{h.opts.Swarm, name, []byte("{}")}},
			"ON CONFLICT (swarm, name) DO UPDATE SET value = states.value")
		if err != nil {
			return err
		}
		saved, err := loadState(ctx, tx, h.opts.Swarm, name)
		if err == nil {
			saved, err = change(saved)
		}
		if err != nil {
			return err
		}
		return saveState(ctx, tx, h.opts.Swarm, name, saved)
	})
}
