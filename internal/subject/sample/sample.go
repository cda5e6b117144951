// Package sample holds what the history keeps of a container's status reports.
package sample

import (
	"context"
	"time"
)

// Metric is one of ClearML's metric types. The values are part of its API and of stored history.
type Metric string

// The metrics. Utilisation is in per cent, memory in GB and network throughput in MB/s.
const (
	Requests    Metric = "requests"
	RequestsMin Metric = "requests_min"
	LatencyMS   Metric = "latency_ms"
	CPUCount    Metric = "cpu_count"
	GPUCount    Metric = "gpu_count"
	CPUUtil     Metric = "cpu_util"
	GPUUtil     Metric = "gpu_util"
	RAMTotal    Metric = "ram_total"
	RAMUsed     Metric = "ram_used"
	RAMFree     Metric = "ram_free"
	GPURAMTotal Metric = "gpu_ram_total"
	GPURAMUsed  Metric = "gpu_ram_used"
	GPURAMFree  Metric = "gpu_ram_free"
	NetworkRX   Metric = "network_rx"
	NetworkTX   Metric = "network_tx"

	// GPURAMCards is our own. ClearML's GPU memory is the mean of a container's cards, and this is how many there were.
	GPURAMCards Metric = "gpu_ram_cards"
)

// Sample is one status report.
type Sample struct {
	// Time is when the monitor received it.
	Time   time.Time
	Tenant string
	// Endpoint is a digest of the tenant and the endpoint's URL, which can hold a password.
	Endpoint  string
	Container string
	// Values has only the metrics that were reported. All are finite.
	Values map[Metric]float64
}

// History is what the fleet needs of the history database.
type History interface {
	// AddSample queues a sample and never waits for the database.
	AddSample(Sample)
	// EachSample calls visit, oldest first, with an endpoint's samples for which from <= Time < to.
	// It stops at visit's first error and returns it.
	EachSample(ctx context.Context, tenant, endpoint string, from, to time.Time, visit func(Sample) error) error
}
