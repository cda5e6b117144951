package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
)

// diagnoseVia has a running monitor make the check.
func diagnoseVia(ctx context.Context, address string, settings *config.Settings, target string, onStep func(doctor.Step)) (d doctor.Diagnosis, err error) {
	monitor, err := newRemoteMonitor(address, settings)
	if err != nil {
		return d, err
	}
	if _, addr, _ := probe.ParseTarget(target); addr != nil {
		monitor.needToken(settings)
	}
	progress("waiting for the monitor's check")
	err = monitor.call(ctx, http.MethodPost, "api/v2/diagnose", map[string]string{"target": target}, &d)
	progress("")
	if errors.Is(err, errNotAMonitor) || err == nil && len(d.Steps) == 0 {
		err = errors.New("its reply is not a diagnosis; " + askIfMonitor)
	}
	if refused, ok := errors.AsType[refusal](err); ok && (refused.status == http.StatusConflict || refused.status == http.StatusBadRequest) {
		return d, errors.New(refused.detail) // the target names no peer, or several
	}
	if err != nil {
		return d, exitError{exitUnknown, fmt.Errorf("the monitor at %s made no check: %w", monitor.base.Host, err)}
	}
	d.From = "the monitor at " + monitor.base.Host
	for _, step := range d.Steps {
		onStep(step)
	}
	return d, nil
}
