package app

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/history"
)

// SalvageHistory repairs the data folder's history.
func SalvageHistory(ctx context.Context, settings *config.Settings) (history.Salvaged, error) {
	folder, err := settings.Folder()
	if err != nil {
		return history.Salvaged{}, err
	}
	locks, err := lockEverySwarm(folder)
	defer locks.close()
	if err != nil {
		return history.Salvaged{}, err
	}
	return history.Salvage(ctx, folder)
}

// lockEverySwarm keeps monitors out of a data folder, whose history all its swarms share. Close the locks even after an error.
func lockEverySwarm(folder string) (locks closers, err error) {
	names, _ := fs.Glob(os.DirFS(folder), lockPath("", "*")) // the pattern is sound
	for _, name := range names {
		lock := flock.New(filepath.Join(folder, name))
		locks.add(func() { _ = lock.Close() }) // the lock ends with the process anyway
		if locked, err := lock.TryLock(); err != nil {
			return locks, err
		} else if !locked {
			return locks, fmt.Errorf("a monitor is using the data folder %s; stop it first", folder)
		}
	}
	return locks, nil
}

// hasSnapshots reports whether a monitor has saved a crawl in the data folder.
func hasSnapshots(folder string) bool {
	saved, _ := fs.Glob(os.DirFS(folder), "snapshots/*/[^.]*") // the pattern is sound
	return len(saved) > 0
}
