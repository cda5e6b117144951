package fleet

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// wantFindings compares a Report's headline, then each finding.
func wantFindings(t *testing.T, r *Report, want ...string) {
	t.Helper()
	verdict, headline := r.Headline()
	got := []string{string(verdict) + ": " + headline}
	for _, f := range r.Findings() {
		got = append(got, fmt.Sprintf("%s %s: %s", f.Severity, f.Code, f.Summary()))
		aboutTheMonitor := f.Code == finding.BackendsUnchecked
		if f.Advice() == "" || aboutTheMonitor != (f.Backend+f.Endpoint == "") {
			t.Errorf("%s lacks its advice or its subject", f.Code)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings (-want +got):\n%s", diff)
	}
}

func TestEachFaultOfABackendHasItsCode(t *testing.T) {
	router := func(status, props string) replies {
		return replies{"/health": "200 ", "/props": props, "/v1/models": `200 {"data":[{"id":"a","owned_by":"llamacpp","status":` + status + `}]}`}
	}
	for _, test := range []struct {
		config  BackendConfig
		backend replies
		want    string
	}{
		{BackendConfig{}, servesChat(), "healthy"},
		{BackendConfig{}, replies{"*": "502 "}, "broken backend_unhealthy"},
		{BackendConfig{}, replies{"*": "401 "}, "broken backend_unauthorized"},
		{BackendConfig{}, replies{"*": "403 "}, "broken backend_forbidden"},
		{BackendConfig{}, replies{"*": "200 <html>"}, "broken backend_reply_invalid"},
		{BackendConfig{}, replies{"*": llamaLoading}, "starting backend_loading"},
		{BackendConfig{}, replies{"/api/tags": `200 {"models":[]}`}, "broken backend_no_model"},
		{BackendConfig{}, router(`{"value":"loading"}`, "200 {}"), "starting backend_loading"},
		{BackendConfig{}, router(`{"value":"unloaded","failed":true}`, "200 {}"), "broken backend_no_model backend_model_failed"},
		{BackendConfig{}, router(`{"value":"unloaded"}`, `200 {"models_autoload":false}`), "broken backend_no_model"},
		{BackendConfig{}, router(`{"value":"unloaded"}`, "401 "), "healthy"},
		{BackendConfig{APIKey: "wrong"}, router(`{"value":"loaded"}`, "401 "), "broken backend_unauthorized"},
		{BackendConfig{Aliases: map[string]string{"chat": "talk"}}, servesChat(), "healthy alias_unmatched"},
		{BackendConfig{TrialPeriod: time.Hour}, servesChat(), "healthy backend_untried"},
		{BackendConfig{TrialPeriod: time.Hour, TrialModel: "typo"}, servesChat(), "healthy backend_untried"},
		{BackendConfig{TrialPeriod: time.Hour}, liteLLM(replies{chatPath: "500 "}), "broken backend_trial_failed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := step(t, test.config, test.backend)
			s.polls(1)
			verdict, _ := s.fleet.Report().Headline()
			got := string(verdict)
			for _, f := range s.fleet.Report().Findings() {
				got += " " + string(f.Code)
			}
			if got != test.want {
				t.Errorf("%+v with %v is %q, want %q", test.config, test.backend, got, test.want)
			}
		})
	}
}

func TestALostModelIsAFindingIfNobodyElseServesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": `200 {"data":[{"id":"a"},{"id":"f"},{"id":"sql"}]}`})
		s.polls(1)
		s.replies["/v1/models"] = `200 {"data":[{"id":"a"},{"id":"f","status":{"value":"unloaded","failed":true,"exit_code":1}}]}`
		s.polls(1)
		const failed = " backend_model_failed: Model f does not work on backend gpu1: its server failed with exit code 1."
		wantFindings(t, s.fleet.Report(), "degraded: gpu1 is online, but a model has failed", "error"+failed,
			"error model_no_backend: Model sql has gone from backend gpu1, and no other serves it.")
		if _, err := s.fleet.Pick(t.Context(), "sql", ""); err == nil || !strings.Contains(err.Error(), "on gpu1, it is no longer listed") {
			t.Errorf("a pick failed with %v, want the cause", err)
		}

		spare := Backend{Name: "spare", State: Online, CheckedAt: time.Now(), Models: []Model{{ID: "F"}, {ID: "other", Aliases: []string{"sql"}}}}
		wantFindings(t, &Report{Backends: []Backend{s.fleet.Report().Backends[0], spare}},
			"degraded: All 2 backends are online, but a model has failed", "warning"+failed)

		s.replies["/v1/models"] = `200 {"data":[{"id":"a"},{"id":"f"}]}`
		time.Sleep(listedFor)
		s.polls(1)
		wantFindings(t, s.fleet.Report(), "healthy: gpu1 is online")
	})
}

func TestAnEndpointWithoutAContainerStaysListedAsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Serving: twoTenants}, Options{})
		call := func(name, id string) *Report {
			f.must("open", name, id, `"endpoint_url":"http://`+id+`.example.org","requests_min":10,`)
			time.Sleep(2 * changePause)
			return f.Report()
		}
		call("container_status_report", "a")
		wantFindings(t, call("container_status_report", "b"), "healthy: 2 endpoints are reporting")
		wantFindings(t, call("unregister_container", "a"), "degraded: 1 endpoint is reporting, but a replica is down",
			"warning replica_down: Replica a of endpoint e is down, which leaves 1 replica up.")
		wantFindings(t, call("container_status_report", "c"), "healthy: 2 endpoints are reporting")
		call("unregister_container", "b")
		r := call("unregister_container", "c")
		wantFindings(t, r, "broken: No endpoint is reporting", "error endpoint_down: Endpoint e is down: it has no container left.")
		if e, found := r.Endpoint(r.Down[0].ID); len(r.Down) != 3 || !found || e.Replica != "c" || e.RequestsPerMin != nil {
			t.Errorf("down = %+v, want c first, without figures", r.Down)
		}
		time.Sleep(listedFor + refreshPeriod)
		wantFindings(t, f.Report(), "unknown: No endpoint is reporting")
	})
}

func TestAnEndpointsRateIsTheSumOfItsInstances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Serving: twoTenants}, Options{})
		f.must("open", "container_status_report", "a", atE+`"requests_min":10,`)
		f.must("open", "container_status_report", "b", atE+`"requests_min":10,`)
		f.must("open", "container_status_report", "mute", atE)
		time.Sleep(2 * changePause)
		if rate := *f.Report().Endpoints[0].RequestsPerMin; rate != 20 {
			t.Errorf("the rate is %v, want 20", rate)
		}
	})
}
