package clearml

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"time"
)

// Container is one live entry of the registry.
type Container struct {
	Registration
	Status
}

// Registration is the part of an entry that a status report leaves alone. Its JSON form is stored in Redis.
type Registration struct {
	RegisteredAt time.Time     `json:"registered_at"`
	Timeout      time.Duration `json:"timeout_ns"`
	// Automatic is true if the container's first call was a status report.
	Automatic bool `json:"automatic,omitzero"`
}

// Status is what a container last said. Its JSON form is stored in Redis.
type Status struct {
	ID           string `json:"id"`
	EndpointName string `json:"endpoint_name"`
	ModelName    string `json:"model_name"`
	// URL is empty while the container is loading.
	URL string `json:"url,omitzero"`
	Details
	Reference []Reference `json:"reference,omitzero"`
	Stats
	CPUs       int       `json:"cpus,omitzero"`
	GPUs       int       `json:"gpus,omitzero"`
	LastUpdate time.Time `json:"last_update"`
}

// Details describes a container's model. Nil means not reported.
type Details struct {
	ModelSource        *string `json:"model_source"`
	ModelVersion       *string `json:"model_version"`
	PreprocessArtifact *string `json:"preprocess_artifact"`
	InputType          *string `json:"input_type"`
	InputSize          *string `json:"input_size"`
}

// Reference points to something in ClearML.
type Reference struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// Stats is what containers say about their work. Nil means not reported.
type Stats struct {
	UptimeSec      *int64   `json:"uptime_sec"`
	Requests       *int64   `json:"requests"`
	RequestsPerMin *float64 `json:"requests_min"`
	LatencyMS      *int64   `json:"latency_ms"`
}

// ExpiresAt is when the entry is dropped unless the container reports again.
func (c Container) ExpiresAt() time.Time { return c.LastUpdate.Add(c.Timeout) }

// Endpoint is containers that report the same URL, sorted by ID. The first speaks for all.
type Endpoint []Container

// Group sorts containers, in place, into those still loading and endpoints in order of URL.
func Group(containers []Container) (loading []Container, endpoints []Endpoint) {
	slices.SortFunc(containers, func(a, b Container) int {
		return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.ID, b.ID))
	})
	for len(containers) > 0 {
		end := 1
		for end < len(containers) && containers[end].URL == containers[0].URL {
			end++
		}
		if containers[0].URL == "" {
			loading = containers[:end]
		} else {
			endpoints = append(endpoints, containers[:end])
		}
		containers = containers[end:]
	}
	return loading, endpoints
}

// Stats gives the longest uptime, the sum of requests, and the means of the rate and the latency.
func (e Endpoint) Stats() Stats {
	var uptime, requests, rate, latency tally
	for _, c := range e {
		addReported(&uptime, c.UptimeSec)
		addReported(&requests, c.Requests)
		addReported(&rate, c.RequestsPerMin)
		addReported(&latency, c.LatencyMS)
	}
	var stats Stats
	if uptime.count > 0 {
		stats.UptimeSec = new(int64(uptime.max))
	}
	if requests.count > 0 {
		stats.Requests = new(int64(requests.sum))
	}
	if rate.count > 0 {
		stats.RequestsPerMin = new(twoDecimals(rate.mean()))
	}
	if latency.count > 0 {
		stats.LatencyMS = new(int64(math.RoundToEven(latency.mean())))
	}
	return stats
}

// LastUpdate is when any of the containers last called.
func (e Endpoint) LastUpdate() time.Time {
	return slices.MaxFunc(e, func(a, b Container) int { return a.LastUpdate.Compare(b.LastUpdate) }).LastUpdate
}

// EndpointID is the digest under which an endpoint's samples are stored.
func EndpointID(tenant, url string) string {
	sum := sha256.Sum256([]byte(tenant + "\x00" + url))
	return hex.EncodeToString(sum[:8])
}

type tally struct {
	count    int
	sum, max float64
}

func (t *tally) add(value float64) {
	if t.count == 0 || value > t.max {
		t.max = value
	}
	t.count++
	t.sum += value
}

func (t *tally) mean() float64 { return t.sum / float64(max(t.count, 1)) }

func addReported[N int64 | float64](t *tally, value *N) {
	if value != nil {
		t.add(float64(*value))
	}
}

// twoDecimals rounds as Python does, by the exact binary value.
func twoDecimals(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', 2, 64), 64) // it reads its own output
	return rounded
}
