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

// SalvageHistory repairs the data folder's history. All its swarms share that, so it takes the lock of each.
func SalvageHistory(ctx context.Context, settings *config.Settings) (history.Salvaged, error) {
	folder, err := settings.Folder()
	if err != nil {
		return history.Salvaged{}, err
	}
	locks, _ := fs.Glob(os.DirFS(folder), lockPath("", "*")) // the pattern is sound
	for _, name := range locks {
		lock := flock.New(filepath.Join(folder, name))
		defer lock.Close() //nolint:errcheck // the lock ends with the process anyway
		if locked, err := lock.TryLock(); err != nil {
			return history.Salvaged{}, err
		} else if !locked {
			return history.Salvaged{}, fmt.Errorf("a monitor is using the data folder %s; stop it first", folder)
		}
	}
	return history.Salvage(ctx, folder)
}

// hasSnapshots reports whether a monitor has saved a crawl in the data folder.
func hasSnapshots(folder string) bool {
	saved, _ := fs.Glob(os.DirFS(folder), "snapshots/*/[^.]*") // the pattern is sound
	return len(saved) > 0
}
