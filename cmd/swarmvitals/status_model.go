package main

import (
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// modelStatus is what status prints of a model, in the form that /api/v2/model has.
type modelStatus struct {
	Prefix, Name      string
	Watched, Disputed bool
	Verdict           judge.Verdict
	// Estimate is in tokens a second, and nil without a route.
	Estimate  *float64 `json:"tokens_per_second"`
	Inference struct {
		Summary    string
		Tried      string
		Measured   float64 `json:"tokens_per_second"`
		FirstToken float64 `json:"first_token_seconds"`
	}
	Capacity *capacityStatus
	Blocks   []blockStatus
	Servers  []serverStatus
}

type capacityStatus struct {
	Sessions int
	AtLeast  bool           `json:"at_least"`
	Limit    []blocks.Range `json:"limited_by"`
}

type blockStatus struct {
	Standing        string
	Online, Joining int
}

type serverStatus struct {
	PeerID string `json:"peer_id"`
	blocks.Range
	Works       bool
	Condition   judge.Condition
	Placeholder bool `json:"placeholder_throughput"`
	Announced   struct {
		Throughput float64
		PublicName string `json:"public_name"`
		UsingRelay bool   `json:"using_relay"`
	}
}

// nodeStatus is what status prints of a node without blocks, in the form that /api/v2/swarm has.
type nodeStatus struct {
	PeerID      string `json:"peer_id"`
	Name        string
	State       judge.Condition
	WholeModels []string `json:"whole_models"`
}

func newModelStatus(m *judge.Model) modelStatus {
	status := modelStatus{Prefix: m.Prefix, Name: m.Name, Watched: m.Watched, Disputed: m.Disputed, Verdict: m.Verdict}
	status.Inference.Summary, status.Inference.Tried = m.Inference.Summary, m.DescribeTrials()
	status.Inference.Measured, status.Inference.FirstToken = m.Inference.TokensPerSecond, m.Inference.FirstToken.Seconds()
	status.Estimate = m.Estimate()
	if c := m.Capacity; c != nil {
		status.Capacity = &capacityStatus{Sessions: c.Sessions, AtLeast: c.AtLeast, Limit: c.Limit}
	}
	for _, b := range m.Blocks {
		status.Blocks = append(status.Blocks, blockStatus{b.Standing.String(), b.Online, b.Joining})
	}
	for i := range m.Servers {
		s := &m.Servers[i]
		server := serverStatus{PeerID: s.PeerID, Range: s.Range, Works: s.Works(), Condition: s.Condition(), Placeholder: s.Claims.Placeholder}
		server.Announced.Throughput, server.Announced.PublicName, server.Announced.UsingRelay = s.Info.Throughput, s.Info.Name(), s.UsesRelay()
		status.Servers = append(status.Servers, server)
	}
	return status
}
