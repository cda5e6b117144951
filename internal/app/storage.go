package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/lease"
	"github.com/swarmvitals/swarmvitals/internal/local"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/web"
)

// storage is a swarm's hold on what outlives the process. What is not configured stays nil.
type storage struct {
	history    *history.History
	alertState alert.Store
	snapshots  monitor.Snapshots
	lease      monitor.Lease
	// redis is the store's client, if the store is Redis.
	redis  redis.UniversalClient
	opened closers
}

func (s *swarm) openStorage(ctx context.Context, settings *config.Settings) error {
	folder, err := s.lockFolder(settings)
	if err != nil {
		return Failure{err}
	}
	s.alertState = alert.Files(filepath.Join(folder, settings.Swarm))
	if !history.Off(settings.History) {
		if err := s.openHistory(ctx, settings, folder); err != nil {
			return err
		}
		s.alertState = s.history
	}
	if settings.Elect {
		opened, err := lease.Open(&s.pools, settings.History, settings.Swarm)
		if err != nil {
			return err
		}
		s.lease = opened
		s.opened.add(opened.Close)
	}
	return s.openSnapshots(settings, filepath.Join(folder, "snapshots"))
}

// lockFolder takes this swarm's part of the data folder, until the swarm closes.
func (s *swarm) lockFolder(settings *config.Settings) (string, error) {
	folder, err := settings.Folder()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)
	}
	lock := flock.New(lockPath(folder, settings.Swarm))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return "", fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)
	case !locked:
		return "", fmt.Errorf("the data folder %s is in use by another swarmvitals for the swarm %q; "+
			"give this one its own --data-dir, or another --swarm name if it watches another swarm", folder, settings.Swarm)
	}
	s.opened.add(func() { _ = lock.Close() }) // the lock ends with the process anyway
	if s.record, err = local.OpenRecord(folder, settings.Swarm); err != nil {
		return "", fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)
	}
	s.opened.add(s.record.Close)
	return folder, nil
}

func lockPath(folder, swarm string) string { return filepath.Join(folder, swarm+".lock") }

// hintAtEarlierData tells an operator who has moved an unnamed swarm into the list, under a new name, where its history is.
func (a *App) hintAtEarlierData(listed []*config.Settings) {
	if slices.ContainsFunc(listed, func(s *config.Settings) bool { return s.Swarm == "default" }) {
		return
	}
	for _, s := range listed {
		folder, _ := s.Folder() // opening the swarm reports that
		_, ownErr := os.Stat(lockPath(folder, s.Swarm))
		if _, err := os.Stat(lockPath(folder, "default")); err == nil && ownErr != nil {
			a.options.Log.Info("this swarm is new to the data folder; if it ran here before without a name, "+
				"add 'swarm: default' to its entry to go on with that history", "swarm", s.Name)
		}
	}
}

func (s *swarm) openHistory(ctx context.Context, settings *config.Settings, folder string) (err error) {
	s.history, err = history.Open(ctx, history.Options{
		Location: settings.History, DataDir: folder, RanBefore: folder != "" && hasSnapshots(folder), InMemory: s.options.demo != nil,
		Swarm: settings.Swarm, Retention: settings.Retention, Leadership: &s.leadership, Pools: &s.pools,
		OnChange: s.refresh, Log: s.log,
	})
	if errors.Is(err, history.ErrNewer) {
		return Failure{err}
	} else if err != nil {
		return err
	}
	s.opened.add(func() { _ = s.history.Close() }) // Run has reported any write that failed
	return nil
}

func (s *swarm) openSnapshots(settings *config.Settings, localFolder string) error {
	open := func(location string) (store.Store, error) {
		opened, err := store.Open(location, settings.Swarm)
		if err == nil {
			s.opened.add(func() { _ = opened.Close() }) // every write has been confirmed by then
		}
		return opened, err
	}
	snapshots := &snapshot.Storage{Logger: s.log, StateJSON: func(r *judge.Report, period time.Duration) ([]byte, error) {
		return web.StateJSON(s.parts.Load().settings.Redaction().Report(r), period)
	}}
	var err error
	if snapshots.Store, err = open(cmp.Or(settings.Store, localFolder)); err != nil {
		return err
	}
	if settings.Store != "" {
		if snapshots.LocalCopy, err = open(localFolder); err != nil {
			return err
		}
	}
	if s.redis = store.RedisClient(snapshots.Store); settings.HasSwarm() || settings.Follow {
		s.snapshots = snapshots
	}
	return nil
}
