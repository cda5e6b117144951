// Package demo runs a made-up fleet on loopback: backends that answer as the real ones do, and containers that report.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

const (
	// cycle is how often the demo's story repeats.
	cycle  = 4 * time.Minute
	period = 5 * time.Second
	// backendsPast is how long the backends have run before the demo starts.
	backendsPast = 24 * time.Hour
	firstToken   = 180 * time.Millisecond
)

// Fleet is the made-up fleet.
type Fleet struct {
	started    time.Time
	credential clearml.Credential
	backends   []fleet.BackendConfig
	// calls is where the containers reach the monitor.
	calls   net.Listener
	servers []*http.Server
}

// Start starts the backends. They stop when Run returns, or on Close.
func Start() (*Fleet, error) {
	d := &Fleet{started: time.Now(), credential: clearml.Credential{Key: "demo", Secret: rand.Text(), Tenant: "demo-lab", Public: true}}
	var err error
	if d.calls, err = listen(); err != nil {
		return nil, err
	}
	for _, b := range backends {
		listener, err := listen()
		if err != nil {
			return nil, errors.Join(err, d.Close())
		}
		d.servers = append(d.servers, serve(listener, b.handler(d.started)))
		b.URL = "http://" + listener.Addr().String()
		d.backends = append(d.backends, b.BackendConfig)
	}
	return d, nil
}

func listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the demo fleet: %w", err)
	}
	return listener, nil
}

func serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: period}
	go server.Serve(listener) //nolint:errcheck // it ends when the server is closed
	return server
}

// Config returns the settings that make a monitor watch this fleet.
func (d *Fleet) Config() fleet.Config {
	return fleet.Config{
		Backends: d.backends, PollPeriod: period,
		Serving: clearml.Config{Credentials: []clearml.Credential{d.credential}},
	}
}

// Run has the containers report to f until ctx ends. It first gives history, unless that is nil, a past to chart.
func (d *Fleet) Run(ctx context.Context, f *fleet.Fleet, history sample.History) {
	defer d.Close()
	defer serve(d.calls, f.Handler(func(*http.Request) netip.Addr { return netip.Addr{} })).Close()
	if history != nil {
		d.addPast(history)
	}
	stages := make([]stage, len(containers))
	for ticks := time.Tick(period); ; {
		for i, c := range containers {
			stages[i] = d.advance(ctx, c, stages[i])
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Close stops the fleet. It can be called more than once.
func (d *Fleet) Close() error {
	var failures []error
	for _, server := range d.servers {
		failures = append(failures, server.Close())
	}
	if err := d.calls.Close(); !errors.Is(err, net.ErrClosed) {
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// stage is what a backend or a container is doing.
type stage int

const (
	stopped stage = iota
	loading
	working
	// hung holds requests and makes no tokens.
	hung
)

// story gives the stage at a time into the cycle.
type story func(time.Duration) stage

func steady(time.Duration) stage { return working }

// hang is the story of a backend that goes on answering its health check while it does no work.
func hang(from, until time.Duration) story {
	return func(at time.Duration) stage {
		if at >= from && at < until {
			return hung
		}
		return working
	}
}

// restart is the story of something that stops, loads and works again.
func restart(stops, loads, works time.Duration) story {
	return func(at time.Duration) stage {
		switch {
		case at < stops || at >= works:
			return working
		case at < loads:
			return stopped
		}
		return loading
	}
}
