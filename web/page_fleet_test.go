package web

import (
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

func TestFleetPagesShowLoadTrialsAndWhatIsDown(t *testing.T) {
	now := time.Now()
	working := fleet.Backend{
		Hash: "a1", Hashes: []string{"a1", "a2"}, Name: "gpu1", Kind: fleet.LiteLLM, State: fleet.Online, CheckedAt: now,
		Models: []fleet.Model{{ID: "chat"}}, Load: fleet.Load{Running: new(3.0), CacheUse: new(0.5)},
		Trial: fleet.Trial{Period: time.Minute, Check: judge.Check{Outcome: judge.Passed}, Model: "chat", FirstToken: 250 * time.Millisecond},
	}
	stalled := fleet.Backend{Hash: "b1", Name: "gpu2", State: fleet.Stalled, Code: finding.BackendStalled, Reason: "it makes no token", CheckedAt: now}
	s := emptySite(t, Options{NoSwarm: true, Fleet: demoFleet(t)})
	s.PublishFleet(&fleet.Report{Backends: []fleet.Backend{working, stalled}})
	s.get("/fleet").is(200).says("backends", "LiteLLM", "3 running", "cache 50%", "250 ms", "Stalled").says("findings", "restart it", "backend_stalled")
	s.get("/fleet/backends/a2").is(200).says("main", "gpu1 is online").says("facts", "50%", "250 ms").lacks("backend_stalled")
	s.get("/fleet/backends/b1").is(200).says("main", "gpu2 is stalled").says("findings", "it makes no token").says("facts", "Trial requests are off")
	s.get("/fleet/backends/none").is(404)

	down := fleet.Endpoint{ID: "e1", Name: "embed", Replica: "embed-1", LastUpdate: now, DownSince: now}
	s.PublishFleet(&fleet.Report{Backends: []fleet.Backend{working}, Serving: true, ContainersKnown: true, Down: []fleet.Endpoint{down}})
	s.get("/fleet").says("main", "gpu1 is online, but an endpoint is down").says("endpoints", "embed", "Down").says("findings", "endpoint_down")
	s.get("/fleet/e1").is(200).says("main", "embed is down")
	s.get("/metrics").is(200, `swarmvitals_endpoint_instances{endpoint="e1",name="embed",model=""} 0`)
}
