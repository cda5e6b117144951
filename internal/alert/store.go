package alert

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"
)

// Store keeps the alert state and the silences of one swarm across restarts. Its methods must return when their context ends.
type Store interface {
	// LoadAlertState returns nil if nothing was saved.
	LoadAlertState(ctx context.Context) ([]byte, error)
	// SaveAlertState refuses a former leader's fence. The fence is zero without an election.
	SaveAlertState(ctx context.Context, fence int64, state []byte) error
	// LoadSilences returns nil if nothing was saved.
	LoadSilences(ctx context.Context) ([]byte, error)
	// UpdateSilences saves what change makes of the saved silences, unless that fails. Any instance can call it,
	// and no other instance's update comes in between.
	UpdateSilences(ctx context.Context, change func(saved []byte) ([]byte, error)) error
}

// Files is a Store in two files, whose paths start with it. Their folder exists, and only one Engine uses them.
type Files string

func (f Files) statePath() string    { return string(f) + ".alerts.json" }
func (f Files) silencesPath() string { return string(f) + ".silences.json" }

// LoadAlertState implements Store.
func (f Files) LoadAlertState(context.Context) ([]byte, error) { return readIfExists(f.statePath()) }

// SaveAlertState implements Store.
func (f Files) SaveAlertState(_ context.Context, _ int64, state []byte) error {
	return renameio.WriteFile(f.statePath(), state, 0o600)
}

// LoadSilences implements Store.
func (f Files) LoadSilences(context.Context) ([]byte, error) { return readIfExists(f.silencesPath()) }

// UpdateSilences implements Store.
func (f Files) UpdateSilences(_ context.Context, change func([]byte) ([]byte, error)) error {
	saved, err := readIfExists(f.silencesPath())
	if err == nil {
		saved, err = change(saved)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.silencesPath(), saved, 0o600)
}

func readIfExists(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}
