package demo

import (
	"io"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

type backend struct {
	fleet.BackendConfig
	story story
	// replies maps each path to its body.
	replies map[string]string
}

var backends = []backend{
	{
		fleet.BackendConfig{Name: "rack-a", Priority: 1, Size: 70e9, Aliases: map[string]string{"chat": "demo-lab/chat-70b"}},
		steady,
		map[string]string{"/health": "", "/v1/models": `{"object":"list","data":[{"id":"demo-lab/chat-70b","owned_by":"vllm"}]}`},
	},
	{
		fleet.BackendConfig{Name: "rack-b", Priority: 1, Aliases: map[string]string{"chat": "chat-70b-q4.gguf"}},
		restart(60*time.Second, 90*time.Second, 130*time.Second),
		map[string]string{
			"/health":    `{"status":"ok"}`,
			"/v1/models": `{"object":"list","data":[{"id":"chat-70b-q4.gguf","owned_by":"llamacpp","meta":{"n_params":70553706560}}]}`,
		},
	},
	{
		fleet.BackendConfig{Name: "workstation", Priority: 5},
		steady,
		map[string]string{"/api/tags": `{"models":[{"name":"coder:latest","details":{"parameter_size":"7.6B"}},` +
			`{"name":"tiny:latest","details":{"parameter_size":"494.03M"}}]}`},
	},
	{
		fleet.BackendConfig{Name: "spare", Priority: 10, Size: 8e9},
		restart(0, 180*time.Second, 180*time.Second),
		map[string]string{"/health": "", "/v1/models": `{"object":"list","data":[{"id":"demo-lab/chat-8b","owned_by":"sglang"}]}`},
	},
}

func (b backend) handler(started time.Time) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, known := b.replies[r.URL.Path]
		switch now := b.story(time.Since(started) % cycle); {
		case now == loading:
			w.WriteHeader(http.StatusServiceUnavailable)
			body = `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`
		case now == stopped && r.URL.Path == "/health":
			w.WriteHeader(http.StatusServiceUnavailable)
			body = ""
		case !known:
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, body) // the poller has gone
	})
}
