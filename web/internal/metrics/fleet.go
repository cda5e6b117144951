package metrics

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

func (e exposition) fleet(r *fleet.Report) {
	for _, b := range r.Backends {
		if b.Current() {
			e.backend(b)
		}
	}
	var findings []finding.Finding
	for _, f := range r.Findings() {
		findings = append(findings, f.Finding)
	}
	e.findings("fleet_findings", "Findings about whole-model servers.", findings)
	if !r.Serving || !r.ContainersKnown || r.ContainersStale {
		return
	}
	e.gauge("loading_instances", "Containers of public tenants that have no URL yet.", float64(len(r.Loading)))
	for _, endpoint := range slices.Concat(r.Endpoints, r.Down) {
		labels := []string{"endpoint", endpoint.ID, "name", clip(endpoint.Name), "model", clip(endpoint.Model)}
		e.gauge("endpoint_instances", "Live containers of a public tenant's endpoint.", float64(len(endpoint.Instances)), labels...)
		if endpoint.RequestsPerMin != nil {
			e.gauge("endpoint_request_rate", "Requests a second, as the sum of what its containers report.", *endpoint.RequestsPerMin/60, labels...)
		}
		if endpoint.LatencyMS != nil {
			e.gauge("endpoint_latency_seconds", "The mean of the latencies that its containers report.", float64(*endpoint.LatencyMS)/1000, labels...)
		}
	}
}

func (e exposition) backend(b fleet.Backend) {
	labels := []string{"backend", b.Hash, "name", b.Name}
	known := func(name, help string, value *float64) {
		if value != nil {
			e.gauge(name, help, *value, labels...)
		}
	}
	e.gauge("backend_online", "Whether the backend can take requests.", oneIf(b.State == fleet.Online), labels...)
	e.gauge("backend_loading", "Whether the backend is loading its model.", oneIf(b.State == fleet.Loading), labels...)
	e.gauge("backend_stalled", "Whether the backend passes its health check and makes no tokens.", oneIf(b.State == fleet.Stalled), labels...)
	e.gauge("backend_asleep", "Whether the backend has been put to sleep.", oneIf(b.State == fleet.Asleep), labels...)
	e.gauge("backend_worse", "Whether the backend is online and far worse than usual.", oneIf(len(b.Declines) > 0), labels...)
	if b.Kind != "" {
		e.gauge("backend_info", "Always 1, with the software that the backend runs.", 1, append(labels, "kind", string(b.Kind))...)
	}
	if b.State == fleet.Online {
		e.gauge("backend_latency_seconds", "Time that the last health check took, or SGLang's model list.", b.Latency.Seconds(), labels...)
	}
	known("backend_requests_running", "Requests that the backend says it is working on.", b.Load.Running)
	known("backend_requests_waiting", "Requests that the backend says it has queued.", b.Load.Waiting)
	known("backend_tokens_per_second", "Tokens that the backend generated between the last two polls, over that time.", b.Load.TokensPerSec)
	known("backend_cache_use_ratio", "The share of the backend's KV cache in use.", b.Load.CacheUse)
	if b.Trial.Outcome != judge.NotChecked {
		e.gauge("backend_trial_passed", "Whether the last trial request got a sound answer.", oneIf(b.Trial.Outcome == judge.Passed), labels...)
	}
	if b.Trial.Outcome == judge.Passed {
		e.gauge("backend_first_token_seconds", "Time that the last trial request's first token took.", b.Trial.FirstToken.Seconds(), labels...)
	}
}
