package clearml

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
	"github.com/swarmvitals/swarmvitals/internal/testing/sampletest"
)

var (
	lab   = Credential{Key: "lab-key", Secret: "lab-secret", Tenant: "lab"}
	other = Credential{Key: "other-key", Secret: "other-secret", Tenant: "other"}
)

func basic(key, secret string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(key+":"+secret))
}

// caller makes calls without a network.
type caller struct {
	t             testing.TB
	service       *Service
	history       *sampletest.History
	authorization string
	from          netip.Addr
}

func newCaller(t testing.TB, config Config) caller {
	history := &sampletest.History{}
	c := newCallerWith(t, config, history)
	c.history = history
	return c
}

func newCallerWith(t testing.TB, config Config, history sample.History) caller {
	if config.Credentials == nil {
		config.Credentials = []Credential{lab, other}
	}
	service := New(config, Options{Log: slog.New(slog.DiscardHandler), History: history, Moved: func(string) {}})
	return caller{t: t, service: service, authorization: basic(lab.Key, lab.Secret), from: netip.MustParseAddr("192.0.2.1")}
}

func (c caller) as(authorization string) caller {
	c.authorization = authorization
	return c
}

type answer struct {
	Meta   map[string]any  `json:"meta"`
	Data   json.RawMessage `json:"data"`
	header http.Header
}

func (a answer) code() string {
	return fmt.Sprint(a.Meta["result_code"], "/", a.Meta["result_subcode"])
}

// send fails the test unless the reply is a whole envelope.
func (c caller) send(r *http.Request) answer {
	c.t.Helper()
	r.Header.Set("Authorization", c.authorization)
	w := httptest.NewRecorder()
	c.service.Handler(func(*http.Request) netip.Addr { return c.from }).ServeHTTP(w, r)
	a := answer{header: w.Header()}
	if err := json.Unmarshal(w.Body.Bytes(), &a); err != nil {
		c.t.Fatalf("%s answered %q: %v", r.URL, w.Body, err)
	}
	endpoint, _ := a.Meta["endpoint"].(map[string]any)
	if len(a.Meta) != 8 || len(endpoint) != 3 || a.Meta["result_code"] != float64(w.Code) || w.Code != http.StatusOK && string(a.Data) != "{}" {
		c.t.Fatalf("%s answered %d with a broken envelope: %s", r.URL, w.Code, w.Body)
	}
	return a
}

// call sends GET with a body, as ClearML's client does.
func (c caller) call(name, body string) answer {
	c.t.Helper()
	if !strings.Contains(name, ".") {
		name = "serving." + name
	}
	return c.send(httptest.NewRequest(http.MethodGet, "/"+name, strings.NewReader(body)))
}

func (c caller) wantCode(name, body, code string) answer {
	c.t.Helper()
	a := c.call(name, body)
	if a.code() != code {
		c.t.Errorf("%s %.200s = %s (%s), want %s", name, body, a.code(), a.Meta["result_msg"], code)
	}
	return a
}

func (c caller) must(name, body string) json.RawMessage {
	c.t.Helper()
	return c.wantCode(name, body, "200/0").Data
}

func (c caller) wantData(name, body, want string) {
	c.t.Helper()
	if diff := cmp.Diff(parse[any](c.t, []byte(want)), parse[any](c.t, c.must(name, body))); diff != "" {
		c.t.Errorf("%s %s (-want +got):\n%s", name, body, diff)
	}
}

// report sends a status report for a container of the endpoint http://e, with further fields.
func (c caller) report(id, fields string) {
	c.t.Helper()
	c.must("container_status_report", container(id, `"endpoint_url":"http://e",`+fields))
}

// live returns the IDs of the lab's containers.
func (c caller) live() string {
	c.t.Helper()
	containers, _, err := c.service.Containers(c.t.Context(), lab.Tenant)
	if err != nil {
		c.t.Fatal(err)
	}
	return ids(containers)
}

func ids(containers []Container) string {
	Group(containers)
	var ids []string
	for _, c := range containers {
		ids = append(ids, c.ID)
	}
	return strings.Join(ids, " ")
}

func container(id, fields string) string {
	return strings.TrimSuffix(fmt.Sprintf(`{"container_id":%q,"endpoint_name":"e","model_name":"m",%s`, id, fields), ",") + "}"
}

func parse[T any](t testing.TB, data []byte) T {
	t.Helper()
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return value
}

// sdkReport has the form of a report from ClearML's EndpointTelemetry.
const sdkReport = `{"container_id":"%s","endpoint_name":"chat","endpoint_url":"http://192.0.2.7:8080/serve/%s","model_name":"chat",` +
	`"model_source":null,"model_version":null,"preprocess_artifact":null,"input_type":"str","input_size":"None","tags":null,` +
	`"system_tags":null,"reference":[{"type":"task","value":"5f1c0a"}],"uptime_sec":3600,"requests_num":1200,"requests_min":12.5,` +
	`"latency_ms":12.9,"machine_stats":{"cpu_usage":[31.5],"gpu_usage":[80,60],"gpu_memory_free":[1024,3072],"gpu_memory_used":[7168,5120],` +
	`"gpu_temperature":[61,63],"memory_used":3072,"memory_free":1024,"network_rx":0.25,"network_tx":1.5,"disk_free_home":71.2,"disk_read":0}}`
