package demo

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

type backend struct {
	fleet.BackendConfig
	story story
	// replies maps each path to its body.
	replies map[string]string
	// metrics is the body of /metrics, with verbs for the requests running and waiting, the tokens so far and the cache's use.
	metrics string
	// requests is how many it usually runs at once.
	requests float64
}

const (
	vllmMetrics = "vllm:num_requests_running %v\nvllm:num_requests_waiting %v\nvllm:generation_tokens_total %v\nvllm:kv_cache_usage_perc %v\n"
	chat70B     = `{"object":"list","data":[{"id":"demo-lab/chat-70b","owned_by":"vllm"}]}`
	// tokenRate is the tokens a second that one request gets.
	tokenRate = 28
)

var backends = []backend{{
	BackendConfig: fleet.BackendConfig{
		Name: "rack-a", Priority: 1, Size: 70e9, Aliases: map[string]string{"chat": "demo-lab/chat-70b"}, TrialPeriod: 30 * time.Second,
	},
	story: steady, metrics: vllmMetrics, requests: 12,
	replies: map[string]string{"/health": "", "/v1/models": chat70B, "/v1/chat/completions": `{"choices":[{"message":{"content":"Hello"}}]}`},
}, {
	BackendConfig: fleet.BackendConfig{Name: "rack-b", Priority: 1, Aliases: map[string]string{"chat": "chat-70b-q4.gguf"}},
	story:         restart(60*time.Second, 90*time.Second, 130*time.Second), requests: 3,
	metrics: "llamacpp:requests_processing %[1]v\nllamacpp:requests_deferred %[2]v\nllamacpp:tokens_predicted_total %[3]v\n",
	replies: map[string]string{
		"/health":    `{"status":"ok"}`,
		"/v1/models": `{"object":"list","data":[{"id":"chat-70b-q4.gguf","owned_by":"llamacpp","meta":{"n_params":70553706560}}]}`,
	},
}, {
	BackendConfig: fleet.BackendConfig{Name: "rack-c", Priority: 2, Size: 70e9, Aliases: map[string]string{"chat": "demo-lab/chat-70b"}},
	story:         hang(10*time.Second, 200*time.Second), metrics: vllmMetrics, requests: 6,
	replies: map[string]string{"/health": "", "/v1/models": chat70B},
}, {
	BackendConfig: fleet.BackendConfig{Name: "workstation", Priority: 5},
	story:         steady,
	replies: map[string]string{
		"/api/tags": `{"models":[{"name":"coder:latest","details":{"parameter_size":"7.6B"}},{"name":"tiny:latest","details":{"parameter_size":"494.03M"}}]}`,
		"/api/ps":   `{"models":[{"name":"coder:latest"}]}`,
	},
}, {
	BackendConfig: fleet.BackendConfig{Name: "bench", Priority: 5},
	story:         steady,
	replies: map[string]string{
		"/health": `{"status":"ok"}`,
		"/v1/models": `{"data":[{"id":"maths","owned_by":"llamacpp","status":{"value":"loaded"}},{"id":"poet","status":{"value":"unloaded"}},` +
			`{"id":"vision","status":{"value":"unloaded","failed":true,"exit_code":1}}]}`,
	},
}, {
	BackendConfig: fleet.BackendConfig{Name: "spare", Priority: 10, Size: 8e9},
	story:         restart(0, 180*time.Second, 180*time.Second),
	replies:       map[string]string{"/health": "", "/v1/models": `{"object":"list","data":[{"id":"demo-lab/chat-8b","owned_by":"sglang"}]}`},
}, {
	BackendConfig: fleet.BackendConfig{Name: "gateway", Priority: 20},
	story:         steady,
	replies: map[string]string{
		"/health/liveliness": `"I'm alive!"`, "/health/readiness": `{"status":"healthy"}`, "/v1/models": `{"data":[{"id":"chat","owned_by":"openai"}]}`,
	},
}}

// work gives the backend's figures at a time since the demo's start. Its load follows a slow wave.
func (b backend) work(at time.Duration) (running, waiting, tokens, cacheUse float64) {
	const swing, waveSeconds = 0.5, 4000
	seconds := (at + backendsPast).Seconds()
	phase := seconds/waveSeconds + b.requests
	load := 1 + swing*math.Sin(phase)
	tokens = tokenRate * b.requests * (seconds + swing*waveSeconds*(1-math.Cos(phase)))
	return math.Round(b.requests * load), math.Round(b.requests * max(load-1.25, 0)), math.Floor(tokens), 0.55 * load
}

func (b backend) handler(started time.Time) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, known := b.replies[r.URL.Path]
		at := time.Since(started)
		switch now := b.story(at % cycle); {
		case now == loading:
			w.WriteHeader(http.StatusServiceUnavailable)
			body = `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`
		case now == stopped && (r.URL.Path == "/health" || r.URL.Path == "/ready"):
			w.WriteHeader(http.StatusServiceUnavailable)
			body = ""
		case r.URL.Path == "/metrics" && b.metrics != "":
			if now == hung {
				at = at.Truncate(cycle)
			}
			running, waiting, tokens, cacheUse := b.work(at)
			body = fmt.Sprintf(b.metrics, running, waiting, tokens, cacheUse)
		case !known:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodPost:
			time.Sleep(firstToken)
		}
		_, _ = io.WriteString(w, body) // the poller has gone
	})
}
