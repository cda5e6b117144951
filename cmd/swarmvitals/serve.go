package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/lease"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/web"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Crawl the swarm periodically and serve the dashboard and the API",
		Long: `Crawls the swarm periodically, and serves the dashboard, the API and metrics until SIGINT or SIGTERM.
It keeps running while the swarm cannot be read, and marks its data stale.

Alerts, backends and self-reporting containers are set in the --config file.`,
		Example: `  swarmvitals serve --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/12D3Koo…
  swarmvitals serve --config swarmvitals.yaml --listen :5000`,
	}
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Serving, config.Keeping, []string{"replay"})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		if err := checkRoles(settings); err != nil {
			return err
		}
		s := newService(settings, monitor.Live)
		defer s.close()
		if settings.Replay != "" {
			return s.replay(cmd.Context())
		}
		for _, step := range []func() error{s.listen, s.joinSwarm, func() error { return s.openData(cmd) }, s.watchFleet} {
			if err := step(); err != nil {
				return err
			}
		}
		return s.run(cmd.Context())
	}
	return cmd
}

// checkRoles refuses settings that do not go together.
func checkRoles(s *config.Settings) error {
	shared := strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.History)), "postgres")
	scheme, _, isURL := strings.Cut(strings.ToLower(strings.TrimSpace(s.Store)), "://")
	inRedis := isURL && strings.HasPrefix(scheme, "redis")
	switch {
	case s.Replay != "" && (s.Follow || s.Elect):
		return errors.New("--replay shows a file, and cannot go with --follow or --elect")
	case s.Replay != "":
		return nil
	case s.Follow && s.Elect:
		return errors.New("--follow never crawls and --elect may; give one of them")
	case s.Follow && s.Store == "":
		return errors.New("--follow needs the --store that the crawling instance publishes to")
	case !s.Follow && !s.HasSwarm() && !s.Fleet.Enabled():
		return config.ErrNoSwarm
	case s.Elect && (!shared || (s.Store == "" && s.HasSwarm())):
		return errors.New("--elect needs a --store and a --history postgres://… that all instances share")
	case s.Elect && s.Fleet.Serving.Enabled() && !inRedis:
		return errors.New("--elect with serving.credentials needs a --store redis://…, or a new leader would not know the containers that report to the others")
	}
	return nil
}

// openData opens what outlives the process: the data folder, the history, the alerts' state, the store and the lease.
func (s *service) openData(cmd *cobra.Command) error {
	settings := s.settings
	folder, err := s.lockFolder()
	if err != nil {
		return exitError{exitNo, err}
	}
	var alertState alert.Store = alert.File(filepath.Join(folder, settings.Swarm+".alerts.json"))
	if !history.Off(settings.History) {
		if err := s.openHistory(cmd.Context(), history.Options{Location: settings.History, DataDir: folder}); err != nil {
			return err
		}
		alertState = s.history
	}
	if s.alerts, err = alert.New(settings.Alerts, settings.Swarm, settings.UpdatePeriod, alertState, s.log); err != nil {
		return err
	}
	s.loop.Duties, s.workers = append(s.loop.Duties, s.alerts), append(s.workers, s.alerts.Run)

	if settings.Elect {
		held, err := lease.Open(settings.History, settings.Swarm)
		if err != nil {
			return err
		}
		s.loop.Lease = held
		s.atClose(held.Close)
	}
	s.loop.Follow = settings.Follow
	return s.openSnapshots(filepath.Join(folder, "snapshots"))
}

// lockFolder takes this swarm's part of the data folder, until the service closes.
func (s *service) lockFolder() (string, error) {
	folder, err := s.settings.Folder()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(folder, s.settings.Swarm+".lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return "", fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)
	case !locked:
		return "", fmt.Errorf("the data folder %s is in use by another swarmvitals; give this one its own --data-dir", folder)
	}
	s.atClose(func() { _ = lock.Close() }) // the lock ends with the process anyway
	return folder, nil
}

func (s *service) openSnapshots(localFolder string) error {
	open := func(location string) (store.Store, error) {
		opened, err := store.Open(location, s.settings.Swarm)
		if err == nil {
			s.atClose(func() { _ = opened.Close() }) // every write has been confirmed by then
		}
		return opened, err
	}
	keeper := &snapshot.Keeper{Logger: s.log, StateJSON: func(r *health.Report, period time.Duration) ([]byte, error) {
		return web.StateJSON(r, web.StateOptions{UpdatePeriod: period, HideAddresses: s.settings.HideAddresses})
	}}
	var err error
	if keeper.Store, err = open(cmp.Or(s.settings.Store, localFolder)); err != nil {
		return err
	}
	if s.settings.Store != "" {
		if keeper.LocalCopy, err = open(localFolder); err != nil {
			return err
		}
	}
	if s.redis = store.RedisClient(keeper.Store); s.settings.HasSwarm() || s.settings.Follow {
		s.loop.Snapshots = keeper
	}
	return nil
}
