package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// remoteSwarm is the part of /api/v2/swarm that status prints.
type remoteSwarm struct {
	Nodes       []nodeStatus `json:"nodes_without_blocks"`
	Verdict     judge.Verdict
	Headline    string
	Source      string
	UpdatedAt   *time.Time `json:"updated_at"`
	StaleReason string     `json:"stale_reason"`
	Bootstrap   []judge.Bootstrap
	Models      []struct{ Prefix string }
	Findings    []finding.Finding
	Crawl       struct {
		Seconds        float64
		Nodes, Entries int
	}
}

// statusVia prints what a running monitor last saw, from its own network.
func statusVia(ctx context.Context, monitor *remoteMonitor, asJSON bool) error {
	progress("asking the monitor")
	view, err := fetchStatus(ctx, monitor)
	var state json.RawMessage
	if err == nil && asJSON && view.HasData() {
		err = monitor.call(ctx, http.MethodGet, "api/v1/state", nil, &state)
	}
	if err == nil && !view.HasData() && isAbsent(monitor.call(ctx, http.MethodGet, "api/v1/state", nil, &state)) {
		err = errFleetOnly
	}
	progress("")
	switch {
	case err != nil:
		return exitError{exitUnknown, fmt.Errorf("the monitor at %s gave no status: %w", monitor.base.Host, err)}
	case !view.HasData() && !view.Stale():
		return exitError{exitUnknown, fmt.Errorf("the monitor at %s has not read the swarm yet", monitor.base.Host)}
	case !view.HasData():
	case asJSON:
		fmt.Println(string(state))
	default:
		p := newPrinter(os.Stdout)
		p.line("%s\n", p.paint(yellow, "As the monitor at %s saw it at %s%s.", monitor.base.Host, view.UpdatedAt.UTC().Format("2006-01-02 15:04:05 MST"), view.source))
		p.report(view)
	}
	return statusExit(view)
}

func fetchStatus(ctx context.Context, monitor *remoteMonitor) (statusView, error) {
	const maxModels = 256
	var swarm remoteSwarm
	if err := monitor.call(ctx, http.MethodGet, "api/v2/swarm", nil, &swarm); err != nil {
		return statusView{}, err
	}
	if swarm.Verdict == "" || len(swarm.Models) > maxModels {
		return statusView{}, errNotAMonitor
	}
	view := statusView{verdict: swarm.Verdict, headline: swarm.Headline, findings: swarm.Findings, nodes: swarm.Nodes, Report: &judge.Report{
		StaleReason: swarm.StaleReason, Bootstrap: swarm.Bootstrap,
		Cost: seen.Cost{Duration: time.Duration(swarm.Crawl.Seconds * float64(time.Second)), Nodes: swarm.Crawl.Nodes, Entries: swarm.Crawl.Entries},
	}}
	if swarm.UpdatedAt != nil {
		view.UpdatedAt = *swarm.UpdatedAt
	}
	if swarm.Source != "live" {
		view.source = fmt.Sprintf(" (%.20s data)", swarm.Source)
	}
	for _, listed := range swarm.Models {
		var m modelStatus
		err := monitor.call(ctx, http.MethodGet, "api/v2/model?model="+url.QueryEscape(listed.Prefix), nil, &m)
		if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusNotFound {
			continue // a crawl has dropped it meanwhile
		} else if err != nil {
			return view, err
		}
		view.models = append(view.models, m)
	}
	return view, nil
}
