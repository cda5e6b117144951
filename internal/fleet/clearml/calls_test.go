package clearml

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// This is the scenario of ClearML's own server test, with its numbers.
func TestClearMLScenario(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		const references = `[{"type":"app_id","value":"a"},{"type":"app_instance","value":"b"},{"type":"model","value":"c"},{"type":"model","value":"d"}]`
		for i, reference := range []string{references, "null"} {
			n := i + 1
			common := `"endpoint_url":"http://test_url","input_size":9000000,"tags":["x","y"],"system_tags":null,"reference":` + reference
			id := fmt.Sprint("container_", n)
			c.wantData("register_container", container(id, common+`,"timeout":100`), `{}`)
			c.wantData("container_status_report", container(id, common+fmt.Sprintf(
				`,"uptime_sec":%d,"requests_num":%[1]d,"requests_min":%d,"latency_ms":%d,"machine_stats":{"cpu_usage":[10,20],"memory_used":51200}`,
				1000*n, 5*n, 100*n)), `{}`)
		}
		const updated = `"last_update":"2000-01-01T00:00:00.000000+00:00"`
		c.wantData("get_endpoints", "", `{"endpoints":[{"endpoint":"e","model":"m","url":"http://test_url","instances":2,
			"uptime_sec":2000,"requests":3000,"requests_min":7.5,"latency_ms":150,`+updated+`}]}`)
		for range 2 {
			c.wantData("get_endpoint_details", `{"endpoint_url":"http://test_url"}`, `{"endpoint":"e","model":"m","url":"http://test_url",
				"preprocess_artifact":null,"input_type":null,"input_size":"9000000","model_source":null,"model_version":null,"uptime_sec":2000,`+updated+`,
				"instances":[
				{"id":"container_1","uptime_sec":1000,"requests":1000,"requests_min":5,"latency_ms":100,"cpu_count":2,"gpu_count":0,"reference":`+references+`,`+updated+`},
				{"id":"container_2","uptime_sec":2000,"requests":2000,"requests_min":10,"latency_ms":200,"cpu_count":2,"gpu_count":0,"reference":[],`+updated+`}]}`)
		}

		time.Sleep(5 * time.Second)
		to := time.Now().Unix() + 40
		for metric, want := range map[string]struct {
			title string
			total float64
		}{
			`null`: {"Number of Requests", 3000}, `"requests_min"`: {"Requests per Minute", 15}, `"latency_ms"`: {"Average Latency (ms)", 150},
			`"cpu_count"`: {"CPU Count", 4}, `"cpu_util"`: {"Average CPU Load (%)", 15}, `"ram_used"`: {"RAM Used (GB)", 100},
		} {
			got := parse[metricsReply](t, c.must("get_endpoint_metrics_history", fmt.Sprintf(
				`{"endpoint_url":"http://test_url","from_date":%d,"to_date":%d,"interval":1,"metric_type":%s}`, to-100, to, metric)))
			if got.Interval != 40 || got.Total.Title != want.title || len(got.Total.Dates) > 3 || !slices.Contains(got.Total.Values, want.total) {
				t.Errorf("history of %s = %+v, want %+v", metric, got, want)
			}
			for _, id := range []string{"container_1", "container_2"} {
				if line := got.Instances[id]; line.Title != id || !slices.Equal(line.Dates, got.Total.Dates) {
					t.Errorf("history of %s for %s = %+v, want the total's dates", metric, id, line)
				}
			}
		}

		c.must("unregister_container", `{"container_id":"container_1"}`)
		c.must("unregister_container", `{"container_id":"container_2"}`)
		c.wantData("get_endpoints", "", `{"endpoints":[]}`)
		c.wantCode("get_endpoint_details", `{"endpoint_url":"http://test_url"}`, "400/1052")
	})
}

func TestLifeOfAContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		c.must("register_container", container("a", `"timeout":"100","model_version":"3"`))
		time.Sleep(99500 * time.Millisecond)
		c.wantData("get_endpoints", "", `{"endpoints":[]}`)
		c.wantData("get_loading_instances", "", `{"instances":[{"id":"a","endpoint":"e","url":null,"model":"m","model_source":null,
			"model_version":"3","preprocess_artifact":null,"input_type":null,"input_size":null,"uptime_sec":null,"age_sec":99,
			"last_update":"2000-01-01T00:00:00.000000+00:00"}]}`)

		c.report("a", "")
		c.report("unannounced", "")
		c.wantData("get_loading_instances", "", `{"instances":[]}`)
		for _, step := range []struct {
			wait time.Duration
			live string
		}{{99 * time.Second, "a unannounced"}, {time.Second, "unannounced"}, {499 * time.Second, "unannounced"}, {time.Second, ""}} {
			if time.Sleep(step.wait); c.live() != step.live {
				t.Errorf("at %s, live = %q, want %q", time.Now().Format(time.TimeOnly), c.live(), step.live)
			}
		}
		if n := len(c.history.Samples()); n != 2 {
			t.Errorf("%d samples outlived their containers, want 2", n)
		}
	})
}

func TestSummarySkipsWhatWasNotReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, Config{})
		want := func(instances int, stats string) {
			t.Helper()
			c.wantData("get_endpoints", "", fmt.Sprintf(`{"endpoints":[{"endpoint":"e","model":"m","url":"http://e","instances":%d,%s,
				"last_update":"2000-01-01T00:00:00.000000+00:00"}]}`, instances, stats))
		}
		c.report("a", `"uptime_sec":5,"requests_num":9`)
		c.must("register_container", container("a", `"endpoint_url":"http://e"`))
		want(1, `"uptime_sec":null,"requests":0,"requests_min":null,"latency_ms":null`)
		c.report("b", `"uptime_sec":"7","requests_num":3.9,"requests_min":0.333,"latency_ms":12.9`)
		c.report("c", `"latency_ms":13`)
		want(3, `"uptime_sec":7,"requests":3,"requests_min":0.33,"latency_ms":12`)
		c.must("get_endpoint_details", `{"endpoint_url":"http://e"}`)
	})
}

func TestAutomaticRegistrationCanBeTurnedOff(t *testing.T) {
	report, unregister := container("a", `"endpoint_url":"http://e"`), `{"container_id":"a"}`
	newCaller(t, Config{}).must("unregister_container", unregister)

	c := newCaller(t, Config{AutoRegister: new(false), AutoUnregister: new(false)})
	c.wantCode("container_status_report", report, "400/1051")
	c.wantCode("unregister_container", unregister, "400/1051")
	c.must("register_container", container("a", ""))
	c.must("container_status_report", report)
	c.must("unregister_container", unregister)
}

func TestRefusalsChangeNothing(t *testing.T) {
	c := newCaller(t, Config{MaxContainers: 1})
	c.report("a", `"requests_num":1`)
	before := string(c.must("get_endpoint_details", `{"endpoint_url":"http://e"}`))
	const report, history = "container_status_report", "get_endpoint_metrics_history"
	with := func(fields string) string { return container("a", `"endpoint_url":"http://new",`+fields) }
	for _, test := range []struct{ call, body, code, says string }{
		{"vx/serving.get_endpoints", "", "400/0", "path"},
		{"tasks.get_by_id", "", "404/0", "tasks.get_by_id"},
		{report, `{"container_id":`, "400/0", "not JSON"},
		{report, `[]`, "400/0", "object"},
		{report, with(`"tags":` + strings.Repeat("[", 20000)), "400/0", "depth"},
		{report, with(`"padding":"` + strings.Repeat("x", maxBody) + `"`), "413/0", "1 MiB"},
		{report, "", "400/12", "container_id"},
		{report, container("a", ""), "400/12", "endpoint_url"},
		{report, `{"container_id":"a","model_name":""}`, "400/12", "endpoint_name"},
		{report, `{"container_id":"a","endpoint_name":"","model_name":null}`, "400/12", "model_name"},
		{report, `{"container_id":7}`, "400/12", "container_id must be a string"},
		{report, `{"container_id":"a\u0000"}`, "400/12", "control"},
		{report, with(`"uptime_sec":"soon"`), "400/12", "uptime_sec must be a number"},
		{report, with(`"requests_min":"NaN"`), "400/12", "requests_min"},
		{report, with(`"requests_num":1e300`), "400/12", "requests_num"},
		{report, with(`"input_size":[1]`), "400/12", "input_size"},
		{report, with(`"tags":"x"`), "400/12", "tags must be a list"},
		{report, with(`"machine_stats":{"cpu_usage":[true]}`), "400/12", "cpu_usage"},
		{report, with(`"reference":[{"type":"disk","value":"x"}]`), "400/12", "app_id"},
		{report, with(`"reference":[{"type":"task"}]`), "400/12", "value"},
		{report, with(`"model_source":"` + strings.Repeat("x", maxText) + `"`), "400/12", "8192 bytes"},
		{report, container(strings.Repeat("a", maxName+1), ""), "400/12", "512 bytes"},
		{report, container("b", `"endpoint_url":"http://e"`), "403/0", "max_containers"},
		{"register_container", with(`"timeout":0.5`), "400/12", "timeout"},
		{"unregister_container", "", "400/12", "container_id"},
		{"get_endpoint_details", "", "400/12", "endpoint_url"},
		{"get_endpoint_details", `{"endpoint_url":""}`, "400/1052", "endpoint_url"},
		{history, `{"from_date":1,"to_date":2,"interval":1}`, "400/12", "endpoint_url"},
		{history, `{"endpoint_url":"e","from_date":-1,"to_date":2,"interval":1}`, "400/12", "from_date"},
		{history, `{"endpoint_url":"e","from_date":1,"to_date":2,"interval":0}`, "400/12", "interval"},
		{history, `{"endpoint_url":"e","from_date":1,"to_date":2,"interval":1,"metric_type":"heat"}`, "400/12", "gpu_util"},
		{history, `{"endpoint_url":"e","from_date":2.1,"to_date":2.9,"interval":1}`, "400/16", "from_date"},
		{history, `{"endpoint_url":"http://e","from_date":0,"to_date":1e14,"interval":1,"metric_type":"cpu_util"}`, "400/12", "shorter range"},
	} {
		if message := c.wantCode(test.call, test.body, test.code).Meta["result_msg"].(string); !strings.Contains(message, test.says) {
			t.Errorf("%s %.200s says %q, want it to name %q", test.call, test.body, message, test.says)
		}
	}
	compressed := httptest.NewRequest(http.MethodPost, "/serving."+report, strings.NewReader(with("")))
	compressed.Header.Set("Content-Encoding", "gzip")
	if code := c.send(compressed).code(); code != "415/0" {
		t.Errorf("a compressed report = %s, want 415/0", code)
	}
	c.as(basic(lab.Key, "wrong")).wantCode(report, with(""), "401/22")
	c.as(basic(lab.Key, "wrong")).wantCode("unregister_container", `{"container_id":"a"}`, "401/22")

	c.wantData("get_endpoint_details", `{"endpoint_url":"http://e"}`, before)
	if n := len(c.history.Samples()); n != 1 {
		t.Errorf("%d samples, want only that of the accepted report", n)
	}
}

func TestTenantsSeeOnlyTheirOwn(t *testing.T) {
	c := newCaller(t, Config{})
	c.report("a", `"requests_num":1`)
	c.must("register_container", container("loading", ""))
	before := string(c.must("get_endpoints", ""))

	stranger := c.as(basic(other.Key, other.Secret))
	stranger.wantData("get_endpoints", "", `{"endpoints":[]}`)
	stranger.wantData("get_loading_instances", "", `{"instances":[]}`)
	stranger.wantCode("get_endpoint_details", `{"endpoint_url":"http://e"}`, "400/1052")
	stranger.wantData("get_endpoint_metrics_history", `{"endpoint_url":"http://e","from_date":0,"to_date":1e12,"interval":1}`,
		`{"computed_interval":40,"total":{"title":"Number of Requests","dates":[],"values":[]},"instances":{}}`)
	stranger.report("a", `"requests_num":500`)
	stranger.must("unregister_container", `{"container_id":"a"}`)
	c.wantData("get_endpoints", "", before)
}

func TestEveryFormOfACall(t *testing.T) {
	c := newCaller(t, Config{})
	seen := map[any]bool{}
	for path, version := range map[string]string{
		"/serving.get_endpoints": "2.34", "/serving.get_endpoints/": "2.34", "/api/serving.get_endpoints": "2.34",
		"/v2.31/serving.get_endpoints": "2.31", "/api/v999.0/serving.get_endpoints/": "999.0",
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
			meta := c.send(httptest.NewRequest(method, path, strings.NewReader("\ufeff {\"unknown\": 1}\r\n"))).Meta
			want := map[string]any{
				"id": meta["id"], "trx": meta["id"], "result_code": 200.0, "result_subcode": 0.0, "result_msg": "OK", "error_stack": nil,
				"error_data": map[string]any{},
				"endpoint":   map[string]any{"name": "serving.get_endpoints", "requested_version": version, "actual_version": "1.0"},
			}
			if diff := cmp.Diff(want, meta); diff != "" || seen[meta["id"]] || !IsCall(path) {
				t.Errorf("%s %s: repeated ID or (-want +got):\n%s", method, path, diff)
			}
			seen[meta["id"]] = true
		}
	}
	unknown := c.as("").wantCode("v2.23/tasks.get_by_id", "", "404/0").Meta["endpoint"]
	if diff := cmp.Diff(map[string]any{"name": "tasks.get_by_id", "requested_version": "2.23", "actual_version": nil}, unknown); diff != "" {
		t.Errorf("an unknown call (-want +got):\n%s", diff)
	}
	w := httptest.NewRecorder()
	c.service.Handler(nil).ServeHTTP(w, httptest.NewRequest(http.MethodOptions, "/serving.get_endpoints", nil))
	if w.Code != http.StatusOK || w.Body.Len() != 0 {
		t.Errorf("OPTIONS = %d %q, want an empty 200", w.Code, w.Body)
	}
	for _, path := range []string{"/", "/fleet", "/api/v1/state", "/static/app.js", "/models/a.b"} {
		if IsCall(path) {
			t.Errorf("IsCall(%q) = true", path)
		}
	}
}

// Whatever is sent, the reply is an envelope, a refusal changes nothing, and what was accepted can be read back.
func FuzzServingRequest(f *testing.F) {
	f.Add("/serving.container_status_report", "", fmt.Sprintf(sdkReport, "c", "chat"))
	f.Add("/serving.container_status_report", "", container("a", `"endpoint_url":"http://e","requests_min":-1e15,"machine_stats":{"cpu_usage":[1e15,null]}`))
	f.Add("/v2.31/serving.register_container/", "", container("c", `"timeout":"1e15","input_size":-9e9,"reference":[{"type":"url","value":""}]`))
	f.Add("/api/serving.unregister_container", "", `{"container_id":"a"}`)
	f.Add("/serving.get_endpoint_details", "", `{"endpoint_url":"http://e"}`)
	f.Add("/serving.get_endpoint_metrics_history", "", `{"endpoint_url":"http://e","from_date":0,"to_date":1e15,"interval":1e15,"metric_type":"cpu_util"}`)
	f.Add("/auth.login", "", `{"expiration_sec":1e15}`)
	f.Add("/auth.login", "Bearer eyJhbGciOiJub25lIn0.eyJzdWIiOiJsYWIta2V5In0.", "null")
	f.Add("/serving.get_endpoints", "Basic =", "\ufeff")
	f.Fuzz(func(t *testing.T, path, authorization, body string) {
		c := newCaller(t, Config{})
		c.report("a", `"requests_num":1`)
		before := string(c.must("get_endpoints", ""))
		sender := c
		if authorization != "" {
			sender = c.as(authorization)
		}
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.URL.Path = path
		a := sender.send(r)
		after := string(c.must("get_endpoints", ""))
		if a.code() == "500/0" || a.code() != "200/0" && (after != before || c.live() != "a" || len(c.history.Samples()) != 1) {
			t.Errorf("answered %s (%s), and the endpoints went from %s to %s", a.code(), a.Meta["result_msg"], before, after)
		}
		c.must("get_loading_instances", "")
		c.must("get_endpoint_metrics_history", `{"endpoint_url":"http://e","from_date":0,"to_date":1e12,"interval":1}`)
	})
}
