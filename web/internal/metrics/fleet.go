package metrics

import "github.com/swarmvitals/swarmvitals/internal/fleet"

func (e exposition) fleet(r *fleet.Report) {
	for _, b := range r.Backends {
		if !b.Polled() {
			continue
		}
		e.gauge("backend_online", "Whether the backend can take requests.", oneIf(b.State == fleet.Online), "backend", b.Hash, "name", b.Name)
		e.gauge("backend_loading", "Whether the backend is loading its model.", oneIf(b.State == fleet.Loading), "backend", b.Hash, "name", b.Name)
		if b.State == fleet.Online {
			e.gauge("backend_latency_seconds", "Time that the last health check took.", b.Latency.Seconds(), "backend", b.Hash, "name", b.Name)
		}
	}
	if !r.Serving || !r.ContainersKnown || r.ContainersStale {
		return
	}
	e.gauge("loading_instances", "Containers of public tenants that have no URL yet.", float64(len(r.Loading)))
	for _, endpoint := range r.Endpoints {
		labels := []string{"endpoint", endpoint.ID, "name", clip(endpoint.Name), "model", clip(endpoint.Model)}
		e.gauge("endpoint_instances", "Live containers of a public tenant's endpoint.", float64(len(endpoint.Instances)), labels...)
		if endpoint.RequestsPerMin != nil {
			e.gauge("endpoint_request_rate", "Requests a second, as the mean of what its containers report.", *endpoint.RequestsPerMin/60, labels...)
		}
		if endpoint.LatencyMS != nil {
			e.gauge("endpoint_latency_seconds", "The mean of the latencies that its containers report.", float64(*endpoint.LatencyMS)/1000, labels...)
		}
	}
}
