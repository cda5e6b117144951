package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

// past is how long the containers have run before the demo starts.
const past = 3 * time.Hour

type container struct {
	id, endpoint, model string
	// rate is the usual number of requests a minute, and latency the usual milliseconds for one.
	rate, latency float64
	story         story
}

var containers = []container{
	{"summarise-1", "summarise", "demo-lab/summariser-3b", 42, 640, steady},
	{"summarise-2", "summarise", "demo-lab/summariser-3b", 35, 710, steady},
	{"embed-1", "embed", "demo-lab/embedder", 310, 24, steady},
	{"transcribe-1", "transcribe", "demo-lab/speech", 6, 2300, restart(0, 0, 150*time.Second)},
	{"translate-1", "translate", "demo-lab/translator", 18, 380, restart(100*time.Second, 120*time.Second, 220*time.Second)},
}

func (c container) url() string { return "http://" + c.endpoint + ".example.org:8080/serve" }

// values gives the container's figures at a time since the demo's start. Its load follows a slow wave.
func (c container) values(at time.Duration) map[sample.Metric]float64 {
	const swing, waveMinutes = 0.35, 11
	minutes := (at + past).Minutes()
	phase := minutes/waveMinutes + c.rate
	load := 1 + swing*math.Sin(phase) + 0.05*math.Sin(minutes*1.7+c.latency)
	return map[sample.Metric]float64{
		sample.Requests:    math.Floor(c.rate * (minutes + swing*waveMinutes*(1-math.Cos(phase)))),
		sample.RequestsMin: math.Round(c.rate * load),
		sample.LatencyMS:   math.Round(c.latency * math.Sqrt(load)),
		sample.CPUCount:    1,
		sample.GPUCount:    1,
		sample.CPUUtil:     22 * load,
		sample.GPUUtil:     58 * load,
		sample.GPURAMUsed:  11 + 2*load,
	}
}

func (d *Fleet) addPast(history sample.History) {
	for at := -past; at < 0; at += time.Minute {
		for _, c := range containers {
			if c.story(0) == working {
				history.AddSample(sample.Sample{
					Time: d.started.Add(at), Tenant: d.credential.Tenant, Endpoint: clearml.EndpointID(d.credential.Tenant, c.url()),
					Container: c.id, Values: c.values(at),
				})
			}
		}
	}
}

// advance makes the call that a container's story asks for now, and returns the stage that the monitor knows of.
func (d *Fleet) advance(ctx context.Context, c container, was stage) stage {
	at := time.Since(d.started)
	now := c.story(at % cycle)
	call, fields := "", map[string]any{"container_id": c.id, "endpoint_name": c.endpoint, "model_name": c.model}
	switch now {
	case working:
		values := c.values(at)
		call = "container_status_report"
		fields["endpoint_url"] = c.url()
		fields["uptime_sec"] = (at + past).Seconds()
		fields["requests_num"] = values[sample.Requests]
		fields["requests_min"] = values[sample.RequestsMin]
		fields["latency_ms"] = values[sample.LatencyMS]
		fields["machine_stats"] = map[string][]float64{
			"cpu_usage":       {values[sample.CPUUtil]},
			"gpu_usage":       {values[sample.GPUUtil]},
			"gpu_memory_used": {values[sample.GPURAMUsed] * 1024},
		}
	case was:
		return was
	case loading:
		call = "register_container"
	default:
		call = "unregister_container"
	}
	if !d.send(ctx, call, fields) {
		return was
	}
	return now
}

// send reports whether the monitor accepted the call.
func (d *Fleet) send(ctx context.Context, call string, fields map[string]any) bool {
	body, err := json.Marshal(fields)
	if err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.calls.Addr().String()+"/serving."+call, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Close = true
	request.SetBasicAuth(d.credential.Key, d.credential.Secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
