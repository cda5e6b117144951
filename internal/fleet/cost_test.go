package fleet

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// liteLLM has the replies of a real LiteLLM proxy, with some changed.
func liteLLM(changed replies) replies {
	rs := replies{
		"/v1/models":         `200 {"data":[{"id":"gpt","object":"model","created":1677610602,"owned_by":"openai"}],"object":"list"}`,
		"/health/liveliness": `200 "I'm alive!"`,
		"/health/readiness":  `200 {"status":"healthy","db":"Not connected"}`,
		"/health":            `200 {"healthy_endpoints":[]}`,
	}
	maps.Copy(rs, changed)
	return rs
}

func TestLiteLLMsHealthRouteIsNeverAsked(t *testing.T) {
	const unowned = `200 {"data":[{"id":"gpt"}]}`
	vllm := replies{"/health": "200 ", "/v1/models": vllmModels}
	variants := []replies{
		nil,
		{"/v1/models": unowned},
		{"/v1/models": `200 {"data":[{"id":"openai","owned_by":"openai"}]}`},
		{"/v1/models": `200 {"data":[]}`, "/health/liveliness": "404 ", "/health/readiness": "404 "},
		{"/health/liveliness": "404 ", "/health/readiness": "404 "},
	}
	for _, trouble := range []string{"200 <html>", "302 ", "401 ", "403 ", "429 ", "500 ", "502 ", "503 "} {
		variants = append(variants, replies{"/v1/models": trouble}, replies{"/health/readiness": trouble},
			replies{"/health/liveliness": trouble}, replies{"/health/liveliness": trouble, "/v1/models": unowned})
	}
	variants = append(variants, replies{"/v1/models": "404 "})
	for _, kind := range []Kind{"", LiteLLM, OpenAI, VLLM, TGI, Ollama} {
		for _, changed := range variants {
			for _, before := range []replies{nil, vllm, liteLLM(nil)} {
				p := newPoller(BackendConfig{URL: "http://gateway.example.org", APIKey: "key", Kind: kind}, time.Minute, &blame.Watch{})
				if before != nil {
					pathsOfAPoll(t, p, before)
				}
				for range 2 {
					if paths := pathsOfAPoll(t, p, liteLLM(changed)); strings.Contains(paths+" ", "/health ") {
						t.Fatalf("with kind %q and %v, after %v, a poll asked %s", kind, changed, before, paths)
					}
				}
			}
		}
	}
}

// pathsOfAPoll returns what one poll asks of a backend.
func pathsOfAPoll(t *testing.T, p *poller, backend replies) string {
	var paths []string
	p.http.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("a poll sent %s %s", r.Method, r.URL)
		}
		paths = append(paths, r.URL.RequestURI())
		backend.ServeHTTP(w, r)
	})
	p.poll(t.Context())
	return strings.Join(paths, " ")
}

func TestEachKindIsAskedOnlyWhatItNeeds(t *testing.T) {
	llama := func(props string) replies {
		return replies{"/health": "200 ", "/v1/models": llamaModels, "/props": "200 " + props}
	}
	const router = `200 {"data":[{"id":"a b","owned_by":"llamacpp","status":{"value":"loaded","args":["--metrics"]}},
		{"id":"naps","status":{"value":"loaded","args":["--metrics","--sleep-idle-seconds","60"]}},
		{"id":"mute","status":{"value":"loaded"}},{"id":"cold","status":{"value":"unloaded","args":["--metrics"]}}]}`
	ollama := replies{"/api/tags": ollamaTags}
	for name, test := range map[string]struct {
		config       BackendConfig
		first, later replies
		want         string
	}{
		"vLLM":              {first: replies{"/health": "200 ", "/v1/models": vllmModels}, want: "/v1/models /health /metrics"},
		"vLLM, no load":     {BackendConfig{ReadLoad: new(false)}, replies{"/health": "200 ", "/v1/models": vllmModels}, nil, "/v1/models /health"},
		"Ollama":            {first: ollama, want: "/api/tags /api/ps"},
		"no longer Ollama":  {first: ollama, later: liteLLM(nil), want: "/api/tags /v1/models /health/liveliness /health/readiness"},
		"LiteLLM":           {first: liteLLM(nil), want: "/v1/models /health/readiness"},
		"a hosted API":      {BackendConfig{Kind: OpenAI}, servesChat(), nil, "/v1/models"},
		"named as vLLM":     {BackendConfig{Kind: VLLM}, servesChat(), nil, "/v1/models /health/liveliness /health /metrics"},
		"llama.cpp":         {first: llama(`{"endpoint_metrics":true}`), want: "/v1/models /health /props /metrics"},
		"llama.cpp, mute":   {first: llama(`{"endpoint_metrics":false}`), want: "/v1/models /health /props"},
		"llama.cpp, asleep": {first: llama(`{"endpoint_metrics":true,"is_sleeping":true}`), want: "/v1/models /health /props"},
		"SGLang":            {first: replies{"*": "200 ", "/v1/models": sglangModels}, want: "/v1/models /ready /server_info /metrics"},
		"an older SGLang": {
			first: replies{"/health": "200 ", "/v1/models": sglangModels}, want: "/v1/models /ready /server_info /get_server_info /metrics",
		},
		"its router": {first: replies{"/health": "200 ", "/v1/models": router}, want: "/v1/models /health /props /metrics?autoload=false&model=a+b"},
	} {
		test.config.URL = "http://gpu1.example.org"
		p := newPoller(test.config, time.Minute, &blame.Watch{})
		pathsOfAPoll(t, p, test.first)
		if test.later == nil {
			test.later = test.first
		}
		if got := pathsOfAPoll(t, p, test.later); got != test.want {
			t.Errorf("%s: the second poll asked %s, want %s", name, got, test.want)
		}
	}
}
