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
	"sync"
	"syscall"

	"github.com/swarmvitals/swarmvitals/internal/config"
)

// Options are what the application needs besides its settings.
type Options struct {
	Version string
	Log     *slog.Logger

	// demo is nil unless the swarm is simulated.
	demo *demo
}

// Failure is an error of the machine, such as a port that is taken. Any other error is one of the settings.
type Failure struct{ error }

func (f Failure) Unwrap() error { return f.error }

// App is one run of the monitor.
type App struct {
	options  Options
	listener net.Listener
	swarm    *swarm
}

// Open takes the port and the data folder, and starts nothing. Run must follow, since it releases them.
func Open(ctx context.Context, settings *config.Settings, options Options) (*App, error) {
	listener, err := listen(settings.Listen)
	if err != nil {
		return nil, err
	}
	s, err := openSwarm(ctx, settings, options)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &App{options: options, listener: listener, swarm: s}, nil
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
	defer a.swarm.close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { a.swarm.Run(ctx) })
	site := a.swarm.parts.Load().site
	a.options.Log.Info("serving", "url", "http://"+a.Addr().String()+site.BasePath()+"/")
	if err := site.Serve(ctx, a.listener); err != nil {
		return Failure{err}
	}
	return nil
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
