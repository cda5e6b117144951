package app

import (
	"context"
	"errors"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/history"
)

// Backup copies the settings' history to a new file, whether or not a monitor is running.
func Backup(ctx context.Context, settings *config.Settings, path string) (history.Copied, error) {
	database, err := onlyDatabase(settings)
	if err != nil {
		return history.Copied{}, err
	}
	return history.Backup(ctx, database, path)
}

// Restore puts a backup in the place of the settings' history.
func Restore(ctx context.Context, settings *config.Settings, path string) (history.Copied, error) {
	database, err := onlyDatabase(settings)
	if err != nil {
		return history.Copied{}, err
	}
	locks, err := lockEverySwarm(database.DataDir)
	defer locks.close()
	if err != nil {
		return history.Copied{}, err
	}
	return history.Restore(ctx, database, path)
}

// onlyDatabase returns the database that all the swarms of the settings use.
func onlyDatabase(settings *config.Settings) (only history.Options, err error) {
	for _, each := range settings.Each() {
		if history.Off(each.History) {
			continue
		}
		folder, err := each.Folder()
		if err != nil {
			return only, err
		}
		if only.DataDir != "" && (only.DataDir != folder || only.Location != each.History) {
			return only, errors.New("the file's swarms use several databases; name one with --history and --data-dir in place of --config")
		}
		only.Location, only.DataDir = each.History, folder
	}
	if only.DataDir == "" {
		return only, errors.New("the history is off, so there is no database; the silences and the alert state are files in the data folder")
	}
	return only, nil
}
