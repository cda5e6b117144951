package fleet

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// The replies are those that each project documents.
const (
	vllmModels   = `200 {"object":"list","data":[{"id":"chat","object":"model","created":1800000000,"owned_by":"vllm","root":"acme/chat-8b","parent":null,"max_model_len":8192},{"id":"sql","owned_by":"vllm","parent":"chat"}]}`
	llamaModels  = `200 {"object":"list","data":[{"id":"/models/chat.gguf","object":"model","owned_by":"llamacpp","meta":{"n_params":7000000000,"size":4100000000,"n_ctx_train":32768}}]}`
	llamaLoading = `503 {"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`
	llamaRouter  = `200 {"object":"list","data":[{"id":"a","aliases":["a","z"],"owned_by":"llamacpp","meta":null,"status":{"value":"loaded"}},{"id":"b","status":{"value":"loading"}},
		{"id":"c","status":{"value":"unloaded"}},{"id":"d","status":{"value":"sleeping"}},{"id":"e","status":{"value":"downloading"}},
		{"id":"f","status":{"value":"unloaded","failed":true,"exit_code":1}}]}`
	ollamaTags   = `200 {"models":[{"name":"chat:latest","model":"chat:latest","size":4100000000,"digest":"ab12","details":{"family":"llama","parameter_size":"7.2B","quantization_level":"Q4_K_M"}},{"name":"tiny:1","details":{"parameter_size":""}}]}`
	tgiModels    = `200 {"object":"list","data":[{"id":"acme/chat","object":"model","created":0,"owned_by":"acme/chat"}]}`
	sglangModels = `200 {"object":"list","data":[{"id":"acme/chat","object":"model","owned_by":"sglang","root":"acme/chat","max_model_len":8192}]}`
)

func (o outcome) String() string {
	text := fmt.Sprintf("%s %s", o.state, o.kind)
	for _, m := range o.models {
		text += fmt.Sprintf(" %s%v%s%s", m.ID, m.Aliases, m.Size, m.State)
	}
	return strings.Join(strings.Fields(text+" "+o.reason), " ")
}

func pollOnce(t *testing.T, config BackendConfig) string {
	return newPoller(config, time.Minute, &blame.Watch{}).poll(t.Context()).String()
}

func TestPollRecognisesEachKind(t *testing.T) {
	healthy := func(models string) replies { return replies{"/health": "200 ", "/v1/models": models} }
	const unparsable = "offline /v1/models did not answer with a model list"
	for name, test := range map[string]struct {
		backend replies
		want    string
	}{
		"vLLM":               {healthy(vllmModels), "online vllm chat[] sql[]"},
		"vLLM, engine dead":  {replies{"/health": "503 ", "/v1/models": vllmModels}, "offline vllm /health answered 503 Service Unavailable"},
		"vLLM, wrong key":    {healthy("401 {}"), "offline credentials refused (/v1/models answered 401 Unauthorized); check api_key"},
		"llama.cpp":          {healthy(llamaModels), "online llama.cpp /models/chat.gguf[]7B"},
		"llama.cpp, loading": {replies{"*": llamaLoading}, "loading loading its model"},
		"llama.cpp's router": {healthy(llamaRouter), "online llama.cpp a[z]loaded b[]loading c[]unloaded d[]idle e[]loading f[]failed"},
		"an early router":    {healthy(`200 {"data":[{"id":"a","owned_by":"llamacpp","status":{"value":"failed"}}]}`), "online llama.cpp a[]failed"},
		"Ollama":             {replies{"/api/tags": ollamaTags}, "online ollama chat:latest[chat]7.2B tiny:1[]"},
		"Ollama, empty":      {replies{"/api/tags": `200 {"models":[]}`, "/v1/models": `200 {"object":"list","data":null}`}, "online ollama"},
		"Ollama, failing":    {replies{"/api/tags": "500 ", "/v1/models": "500 "}, "offline /v1/models answered 500 Internal Server Error"},
		"Ollama, in use": {
			replies{"/api/tags": ollamaTags, "/api/ps": `200 {"models":[{"name":"tiny:1"}]}`, "/v1/models": `200 {"data":[{"id":"tiny:1","owned_by":"library"}]}`},
			"online ollama chat:latest[chat]7.2Bidle tiny:1[]loaded",
		},
		"Ollama, wrong Host": {
			replies{"*": "403 "},
			"offline access refused (/v1/models answered 403 Forbidden); check the Host header that reaches it, any proxy in between, and api_key",
		},
		"LiteLLM":              {liteLLM(nil), "online litellm gpt[]"},
		"LiteLLM, no database": {liteLLM(replies{"/health/readiness": "503 "}), "offline litellm /health/readiness answered 503 Service Unavailable"},
		"TGI":                  {healthy(tgiModels), "online tgi acme/chat[]"},
		"TGI, old":             {replies{"/health": "200 ", "/info": `200 {"model_id":"acme/chat"}`}, "online tgi acme/chat[]"},
		"TGI, unhealthy": {
			replies{"/health": `503 {"error":"unhealthy","error_type":"healthcheck"}`, "/v1/models": tgiModels},
			"offline tgi /health answered 503 Service Unavailable",
		},
		"SGLang":                {healthy(sglangModels), "online sglang acme/chat[]"},
		"SGLang, warming up":    {replies{"/health": "503 ", "/v1/models": sglangModels}, "offline sglang /health answered 503 Service Unavailable"},
		"SGLang, paused":        {replies{"*": "200 ", "/ready": "503 ", "/v1/models": sglangModels}, "offline sglang /ready answered 503 Service Unavailable"},
		"only a model list":     {replies{"/v1/models": `200 {"data":[{"id":"a","status":"ready","meta":7}]}`}, "online openai a[]"},
		"a page on all paths":   {replies{"/health": "404 ", "/v1/models": `200 {"data":null}`, "*": "200 <html>"}, "online openai"},
		"some other server":     {replies{}, "offline /v1/models answered 404 Not Found"},
		"a web page":            {replies{"*": "200 <html>"}, unparsable},
		"other JSON":            {healthy(`200 {"status":"ok"}`), unparsable},
		"no list":               {healthy(`200 {"data":"chat"}`), unparsable},
		"no IDs":                {healthy(`200 {"data":[{"name":"chat"}]}`), unparsable},
		"an ID that is no text": {healthy(`200 {"data":[{"id":"a\u001b"}]}`), unparsable},
		"cut short":             {healthy(vllmModels[:80]), unparsable},
		"too many models":       {healthy(`200 {"data":[` + strings.Repeat(`{"id":"a"},`, maxModels) + `{"id":"a"}]}`), "offline /v1/models lists more than 1000 models"},
	} {
		if got := pollOnce(t, BackendConfig{URL: listen(t, test.backend)}); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestPollTakesAURLAsPeopleWriteIt(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/team/", http.StripPrefix("/team", servesChat()))
	root := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "p@ss" || r.Header.Get("Authorization") == "Bearer key" {
			mux.ServeHTTP(w, r)
		}
	})) + "/team"
	for _, config := range []BackendConfig{
		{URL: root, APIKey: "key"},
		{URL: " " + root + "/ ", APIKey: "key\r\n"},
		{URL: root + "/v1", APIKey: "key"},
		{URL: strings.Replace(root, "http://", "HTTP://user:p%40ss@", 1) + "/v1/"},
	} {
		if got := pollOnce(t, config); got != "online openai chat[]" || config.validate() != nil {
			t.Errorf("%+v is %s", config, got)
		}
	}
}

func TestPollExplainsTransportFaultsWithoutAddresses(t *testing.T) {
	secure := httptest.NewUnstartedServer(servesChat())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	hangUp := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	plain := strings.Replace(listen(t, servesChat()), "http:", "https:", 1)
	for url, want := range map[string]string{
		secure.URL: "offline its TLS certificate is untrusted, expired or for another name",
		plain:      "offline it does not speak TLS; try http in its url",
		hangUp:     "offline connection closed before the reply was complete",
	} {
		if got := pollOnce(t, BackendConfig{URL: url}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	lookup := &url.Error{URL: "http://gpu1.example.org", Err: &net.DNSError{Name: "gpu1.example.org"}}
	if got := describeTransportError(lookup); got != "its host name could not be resolved" {
		t.Errorf("a failed lookup is %q", got)
	}
}

// slowHealth is a transport whose health check takes a while.
type slowHealth struct {
	models string
	takes  time.Duration
}

func (s slowHealth) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/health" && !sleep(r.Context(), s.takes) {
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	replies{"/health": "200 ", "/v1/models": s.models, "/metrics": "200 sglang:num_running_reqs 0"}.ServeHTTP(w, r)
	return w.Result(), nil
}

func TestSGLangGetsLongerUnlessATimeoutIsSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			backend     slowHealth
			own, common time.Duration
			want        string
		}{
			{slowHealth{vllmModels, 11 * time.Second}, 0, 0, "offline vllm timed out after 10s"},
			{slowHealth{sglangModels, 20 * time.Second}, 0, 0, "online sglang acme/chat[]"},
			{slowHealth{sglangModels, 26 * time.Second}, 0, 0, "offline sglang timed out after 25s"},
			{slowHealth{sglangModels, 20 * time.Second}, 0, time.Second, "offline sglang timed out after 1s"},
			{slowHealth{servesChat()["/v1/models"], time.Second}, 0, 0, "online sglang chat[]"},
			{slowHealth{tgiModels, 20 * time.Second}, time.Minute, time.Second, "online tgi acme/chat[]"},
		} {
			p := newPoller(BackendConfig{URL: "http://gpu1.example.org", Timeout: test.own}, test.common, &blame.Watch{})
			p.http.Transport = test.backend
			got, latency := p.poll(t.Context()), test.backend.takes
			if got.kind == SGLang { // its health check's wait is no latency
				latency = 0
			}
			if got.String() != test.want || got.state == Online && got.latency != latency {
				t.Errorf("got %s with latency %s, want %s", got, got.latency, test.want)
			}
		}
	})
}
