package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// abandonedAfter is the age at which a temporary file is taken to belong to a killed writer.
const abandonedAfter = time.Minute

// folder keeps each value in a file, which is written under another name, synced and renamed.
type folder struct {
	dir, temporary string
}

func openFolder(path, scope string) *folder {
	dir := filepath.Join(path, scope)
	return &folder{dir: dir, temporary: filepath.Join(dir, ".writing")}
}

func (f *folder) Get(_ context.Context, name string, limit int) ([]byte, error) {
	file, err := os.Open(filepath.Join(f.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMiss
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readUpTo(file, info.Size(), limit)
}

func (f *folder) Put(_ context.Context, name string, value []byte) error {
	if err := f.prepare(); err != nil {
		return err
	}
	return f.write(name, value)
}

func (f *folder) Update(ctx context.Context, name string, change func([]byte) ([]byte, error)) error {
	old, err := f.Get(ctx, name, updateLimit)
	if err != nil && !absent(err) {
		return err
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	if err := f.prepare(); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(f.dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	current, err := f.Get(ctx, name, updateLimit)
	if err != nil && !absent(err) {
		return err
	}
	if !bytes.Equal(current, old) {
		return ErrConflict
	}
	return f.write(name, value)
}

func (f *folder) Remove(_ context.Context, name string) error {
	if err := os.Remove(filepath.Join(f.dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *folder) Close() error { return nil }

// prepare makes the folder, which a reader never does, and clears it of abandoned temporary files.
func (f *folder) prepare() error {
	if err := os.MkdirAll(f.temporary, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(f.temporary)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(f.temporary, entry.Name())) // the next write tries again
		}
	}
	return err
}

func (f *folder) write(name string, value []byte) error {
	if err := renameio.WriteFile(filepath.Join(f.dir, name), value, 0o644, renameio.WithTempDir(f.temporary)); err != nil {
		return err
	}
	// Syncing the folder keeps renames in their order across a power cut.
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
