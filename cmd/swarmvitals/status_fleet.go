package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web"
)

// fleetStatus is the part of /api/v2/fleet that status prints, whether it polled the backends itself or asked a monitor.
type fleetStatus struct {
	Verdict  fleet.Verdict
	Headline string
	Findings []finding.Finding
	Backends []struct {
		Name, Hash string
		State      fleet.State
		Kind       fleet.Kind
		Models     []string
		Load       *struct {
			Running *float64 `json:"requests_running"`
			Waiting *float64 `json:"requests_waiting"`
		}
		Trial *struct {
			FirstToken *float64 `json:"first_token_seconds"`
		}
	}
	Endpoints []struct {
		ID, Name, Model, Replica string
		Instances                int
	}
}

var (
	errNoBackends = errors.New("the config file lists no backends; containers report to a running monitor, so ask that with --via URL")
	errFleetOnly  = errors.New("it watches no swarm")
)

// pollFleet polls the configured backends once, and returns what /api/v2/fleet would say of them.
func pollFleet(ctx context.Context, settings *config.Settings, withTrials bool) (json.RawMessage, error) {
	configured, err := settings.ReadFleet()
	if err != nil {
		return nil, err
	}
	if len(configured.Backends) == 0 {
		return nil, errNoBackends
	}
	polled := fleet.Config{Backends: configured.Backends, PrioritizeBySize: configured.PrioritizeBySize, Timeout: configured.Timeout}
	for i := range polled.Backends {
		if b := &polled.Backends[i]; !withTrials { // a command that cron runs must not spend more than trial_period allows
			b.TrialPeriod, b.TrialModel, b.TrialTimeout = 0, "", 0
		}
	}
	f, err := fleet.New(polled, fleet.Options{})
	if err != nil {
		return nil, err
	}
	progress("polling the backends")
	defer progress("")
	return web.FleetJSON(settings.Redaction().Fleet(f.CheckBackends(ctx)))
}

// askFleet returns a running monitor's /api/v2/fleet.
func askFleet(ctx context.Context, monitor *remoteMonitor) (body json.RawMessage, err error) {
	if err := monitor.call(ctx, http.MethodGet, "api/v2/fleet", nil, &body); err != nil {
		return nil, exitError{exitUnknown, fmt.Errorf("the monitor at %s gave no fleet: %w", monitor.base.Host, err)}
	}
	return body, nil
}

// isAbsent reports whether an error only says that there is no such swarm or fleet.
func isAbsent(err error) bool {
	if exit, ok := errors.AsType[exitError](err); ok {
		err = exit.cause
	}
	refused, _ := errors.AsType[refusal](err)
	return refused.status == http.StatusNotFound || errors.Is(err, errNoBackends) || errors.Is(err, errFleetOnly) || errors.Is(err, config.ErrNoSwarm)
}

// swarmThenFleet shows whichever of the two there are. The JSON of a swarm has no room for a fleet, and leaves it out.
func swarmThenFleet(showSwarm func() error, readFleet func() (json.RawMessage, error), asJSON bool) error {
	swarmErr := showSwarm()
	exit, judged := errors.AsType[exitError](swarmErr)
	hasSwarm := !isAbsent(swarmErr)
	if hasSwarm && (asJSON || swarmErr != nil && !judged) {
		return swarmErr
	}
	body, err := readFleet()
	switch {
	case isAbsent(err):
		return swarmErr
	case !hasSwarm && err != nil:
		return err
	case !hasSwarm:
		return showFleet(body, asJSON)
	case err != nil:
		if exit.cause == nil { // or one line tells why nothing could be read
			fmt.Fprintln(os.Stderr, "The fleet is left out:", err)
		}
		return swarmErr
	}
	fmt.Println()
	return cmp.Or(swarmErr, showFleet(body, false))
}

// showFleet returns the exit code as its error.
func showFleet(body json.RawMessage, asJSON bool) error {
	var status fleetStatus
	if json.Unmarshal(body, &status) != nil || status.Verdict == "" {
		return exitError{exitUnknown, errNotAMonitor}
	}
	if asJSON {
		fmt.Println(string(body))
	} else {
		newPrinter(os.Stdout).fleet(status)
	}
	switch {
	case slices.ContainsFunc(status.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error }), status.Verdict == fleet.Broken:
		return exitError{code: exitNo}
	case status.Verdict == fleet.Starting, status.Verdict == fleet.Unknown:
		return exitError{code: exitUnknown}
	}
	return nil
}

var (
	fleetColours   = map[fleet.Verdict]colour{fleet.Healthy: green, fleet.Broken: red}
	backendColours = map[fleet.State]colour{fleet.Online: green, fleet.Loading: yellow, fleet.Asleep: yellow, fleet.Unchecked: yellow}
)

func (p *printer) fleet(status fleetStatus) {
	const mostModels = 3
	p.colouredProse(bold+";"+cmp.Or(fleetColours[status.Verdict], yellow), "%s.", status.Headline)
	p.line("")
	for _, b := range status.Backends {
		notes := slices.Clone(b.Models[:min(len(b.Models), mostModels)])
		if len(b.Models) > mostModels {
			notes = append(notes, fmt.Sprintf("%d more", len(b.Models)-mostModels))
		}
		if l := b.Load; l != nil && l.Running != nil && l.Waiting != nil {
			notes = append(notes, fmt.Sprintf("%.0f running, %.0f waiting", *l.Running, *l.Waiting))
		}
		if b.Trial != nil && b.Trial.FirstToken != nil {
			notes = append(notes, fmt.Sprintf("first token in %.0f ms", *b.Trial.FirstToken*1000))
		}
		p.line("  %-17.40s  %s  %-12s  %s", cmp.Or(b.Name, b.Hash), p.paint(cmp.Or(backendColours[b.State], red), "%-7s", b.State), b.Kind.Title(), strings.Join(notes, ", "))
	}
	for _, e := range status.Endpoints {
		state, containers := p.paint(green, "%-7s", "up"), fmt.Sprint("containers: ", e.Instances)
		if e.Instances == 0 {
			state, containers = p.paint(red, "%-7s", "down"), "last container: "+e.Replica
		}
		p.line("  %-17.40s  %s  %-12s  %s", cmp.Or(e.Name, e.ID), state, "endpoint", strings.TrimPrefix(e.Model+", "+containers, ", "))
	}
	if len(status.Findings) > 0 {
		p.line("\n%s", p.paint(bold, "Findings"))
	}
	advised := map[string]bool{}
	for _, f := range status.Findings {
		p.finding(f, "", !advised[f.Advice()])
		advised[f.Advice()] = true
	}
}
