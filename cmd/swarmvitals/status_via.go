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

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// remoteSwarm is the part of /api/v2/swarm that status prints.
type remoteSwarm struct {
	Verdict     health.Verdict
	Headline    string
	Source      string
	UpdatedAt   *time.Time `json:"updated_at"`
	StaleReason string     `json:"stale_reason"`
	Bootstrap   []health.Bootstrap
	Models      []struct{ Prefix string }
	Findings    []finding.Finding
	Crawl       struct {
		Seconds        float64
		Nodes, Entries int
	}
}

// remoteModel is the part of /api/v2/model that status prints.
type remoteModel struct {
	Prefix, Name    string
	Watched         bool
	Disputed        bool
	Verdict         health.Verdict
	TokensPerSecond *float64 `json:"tokens_per_second"`
	Inference       struct {
		State, Summary  string
		TokensPerSecond float64 `json:"tokens_per_second"`
		FirstToken      float64 `json:"first_token_seconds"`
	}
	Capacity *struct {
		Sessions int
		AtLeast  bool           `json:"at_least"`
		Limit    []health.Range `json:"limited_by"`
	}
	Missing, Unanswered []health.Range
	Blocks              []health.Block
	Servers             []struct {
		PeerID string `json:"peer_id"`
		health.Range
		State     health.State
		Works     *bool // an older release does not say
		Announced struct {
			Throughput float64
			PublicName *string `json:"public_name"`
			UsingRelay *bool   `json:"using_relay"`
		}
	}
}

// statusVia prints what a running monitor last saw, from its own network.
func statusVia(ctx context.Context, address string, asJSON bool) error {
	monitor, err := newRemoteMonitor(address, "")
	if err != nil {
		return err
	}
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
		p.line("%s\n", p.paint(yellow, "As the monitor at %s saw it at %s%s.", monitor.base.Host, view.UpdatedAt.Format("2006-01-02 15:04:05 MST"), view.source))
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
	view := statusView{verdict: swarm.Verdict, headline: swarm.Headline, findings: swarm.Findings, Report: &health.Report{
		StaleReason: swarm.StaleReason, Bootstrap: swarm.Bootstrap,
		Cost: health.Cost{Duration: time.Duration(swarm.Crawl.Seconds * float64(time.Second)), Nodes: swarm.Crawl.Nodes, Entries: swarm.Crawl.Entries},
	}}
	if swarm.UpdatedAt != nil {
		view.UpdatedAt = *swarm.UpdatedAt
	}
	if swarm.Source != "live" {
		view.source = fmt.Sprintf(" (%.20s data)", swarm.Source)
	}
	for _, listed := range swarm.Models {
		var m remoteModel
		err := monitor.call(ctx, http.MethodGet, "api/v2/model?model="+url.QueryEscape(listed.Prefix), nil, &m)
		if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusNotFound {
			continue // a crawl has dropped it meanwhile
		} else if err != nil {
			return view, err
		}
		view.Models = append(view.Models, m.model())
	}
	return view, nil
}

func (m remoteModel) model() health.Model {
	model := health.Model{Prefix: m.Prefix, Name: m.Name, NumBlocks: len(m.Blocks), Watched: m.Watched, Disputed: m.Disputed, Verdict: m.Verdict, Blocks: m.Blocks}
	model.Missing, model.Unanswered, model.Capacity = m.Missing, m.Unanswered, (*health.Capacity)(m.Capacity)
	if model.Inference.Summary = m.Inference.Summary; m.Inference.State == health.Passed.String() {
		model.Inference.Outcome, model.Inference.TokensPerSecond = health.Passed, m.Inference.TokensPerSecond
		model.Inference.FirstToken = time.Duration(m.Inference.FirstToken * float64(time.Second))
	}
	if m.TokensPerSecond != nil {
		model.FastestRoute = &health.Route{TokensPerSecond: *m.TokensPerSecond}
	}
	for _, s := range m.Servers {
		info := &announce.Server{Throughput: s.Announced.Throughput, PublicName: s.Announced.PublicName, UsingRelay: s.Announced.UsingRelay}
		server := health.Server{PeerID: s.PeerID, Range: s.Range, State: s.State, Info: info}
		if s.State == health.Online && s.Works != nil && !*s.Works {
			server.Fault = &finding.Finding{} // the findings are printed apart
		}
		model.Servers = append(model.Servers, server)
	}
	return model
}
