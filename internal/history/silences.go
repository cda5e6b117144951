package history

import "context"

// silencesState is the name in the table states.
const silencesState = "silences"

// LoadSilences returns what UpdateSilences last saved for the swarm, or nil.
func (h *History) LoadSilences(ctx context.Context) ([]byte, error) {
	if !h.db.prepared.Load() {
		return nil, ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return loadState(ctx, h.db.own(), h.opts.Swarm, silencesState)
}

// UpdateSilences saves what change makes of the swarm's silences, unless that fails.
// It takes no fence, since any instance can be asked for a silence.
func (h *History) UpdateSilences(ctx context.Context, change func(saved []byte) ([]byte, error)) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return h.db.transact(ctx, func(tx session) error {
		// This makes or locks the row, so that two instances' updates follow each other.
		err := tx.insert(ctx, "states (swarm, name, value)", [][]any{{h.opts.Swarm, silencesState, []byte("{}")}},
			"ON CONFLICT (swarm, name) DO UPDATE SET value = states.value")
		if err != nil {
			return err
		}
		saved, err := loadState(ctx, tx, h.opts.Swarm, silencesState)
		if err == nil {
			saved, err = change(saved)
		}
		if err != nil {
			return err
		}
		return saveState(ctx, tx, h.opts.Swarm, silencesState, saved)
	})
}
