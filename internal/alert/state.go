package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/google/renameio/v2"
)

// Store keeps the alert state of one swarm across restarts. Its methods must return when their context ends.
type Store interface {
	// LoadAlertState returns nil if nothing was saved.
	LoadAlertState(ctx context.Context) ([]byte, error)
	// SaveAlertState refuses a former leader's fence. The fence is zero without an election.
	SaveAlertState(ctx context.Context, fence int64, state []byte) error
}

// File is a Store at a path, in a folder that exists and that only this process uses.
type File string

// LoadAlertState implements Store.
func (f File) LoadAlertState(context.Context) ([]byte, error) {
	state, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return state, err
}

// SaveAlertState implements Store.
func (f File) SaveAlertState(_ context.Context, _ int64, state []byte) error {
	return renameio.WriteFile(string(f), state, 0o600)
}

// stateVersion changes only when an older release would misread the state. Adding a field needs no change.
const stateVersion = 1

var errNewerState = errors.New("it comes from a newer release, and is left as it is")

func decodeLedger(state []byte) (*ledger, error) {
	l := newLedger()
	if len(state) == 0 {
		return l, nil
	}
	var header struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(state, &header) == nil && header.Version > stateVersion {
		return nil, errNewerState
	}
	if err := json.Unmarshal(state, l); err != nil {
		return nil, fmt.Errorf("decoding: %w", err)
	}
	if l.Outbox == nil || slices.ContainsFunc(l.Faults, func(f *fault) bool { return f == nil || slices.Contains(f.Twins, nil) }) {
		return nil, errors.New("it holds a null")
	}
	return l, nil
}
