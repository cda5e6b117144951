// Package app is the application that serve and demo run, and the only place that wires the other packages together.
//
// An App holds what its swarms share. Each swarm has its storage, which stays open while it runs,
// and its parts, which are built from the settings and can be built again from new ones.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/postgres"
	"github.com/swarmvitals/swarmvitals/internal/ratelimit"
	"github.com/swarmvitals/swarmvitals/web"
)

// Options are what the application needs besides its settings.
type Options struct {
	Version string
	Log     *slog.Logger
	// Level, if set, is that of Log, and follows the settings.
	Level *slog.LevelVar
	// ShowSignIn, if set, gets the sign-in link at the start. It must not write to a log.
	ShowSignIn func(link string)

	// demo is nil unless the swarm is simulated.
	demo *demo
}

// Failure is an error of the machine, such as a port that is taken. Any other error is one of the settings.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// shared is what all swarms have in common.
type shared struct {
	options  Options
	inFlight *ratelimit.InFlight
	pools    postgres.Pools
	// list is the site in front of the swarms, and nil unless the settings list them.
	list atomic.Pointer[web.Server]
}

// App is one run of the monitor.
type App struct {
	shared
	listener net.Listener
	reloads  chan struct{}
	// front gets every request: the list, or else the only swarm's site.
	front atomic.Pointer[web.Server]

	// Only Run's goroutine touches the rest.
	first    *plan
	settings *config.Settings
	swarms   []*swarm
	// passingToken is empty unless the monitor has made a token, and has no data folder to keep it in.
	passingToken string
	// refused and waiting have a finding while the file's last version was refused, or needs a restart.
	refused, waiting []finding.Finding
}

// Open takes the port and the data folder, and starts nothing. Run must follow, since it releases them.
func Open(ctx context.Context, settings *config.Settings, options Options) (*App, error) {
	listener, err := listen(settings.Listen)
	if err != nil {
		return nil, err
	}
	a := &App{listener: listener, reloads: make(chan struct{}, 1)}
	a.options, a.inFlight = options, ratelimit.NewInFlight(ratelimit.OpenFiles())
	if a.first, err = a.prepare(ctx, settings, make([]*swarm, len(settings.Each()))); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return a, nil
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, Failure{fmt.Errorf("cannot listen on %s: the address is already in use; choose another with --listen", address)}
	case err != nil:
		return nil, Failure{fmt.Errorf("cannot listen on %s: %w", address, err)}
	}
	return listener, nil
}

// Addr returns the address that the application listens on.
func (a *App) Addr() net.Addr { return a.listener.Addr() }

// Run serves until ctx ends, and returns once everything has stopped and is closed.
func (a *App) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		stopAll(a.swarms)
	}()
	a.commit(ctx, a.first)
	a.first = nil
	a.options.Log.Info("serving", "url", "http://"+a.Addr().String()+a.front.Load().BasePath()+"/")
	a.offerSignIn()
	served := make(chan error)
	go func() { served <- web.Serve(ctx, a.listener, a.front.Load) }()
	for {
		select {
		case <-a.reloads:
			a.reload(ctx)
		case err := <-served:
			if err != nil {
				return Failure{err}
			}
			return nil
		}
	}
}

// closers release what was opened, the last first.
type closers []func()

func (c *closers) add(release func()) { *c = append(*c, release) }

func (c *closers) close() {
	for _, release := range slices.Backward(*c) {
		release()
	}
	*c = nil
}
