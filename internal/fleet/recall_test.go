package fleet

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// record stands in for the history: it keeps a baseline as JSON, and the sentences of the events.
type record struct {
	baseline  subject.Baseline
	observed  map[string]time.Time
	names     map[string]string
	sentences []string
}

func (r *record) Baseline(context.Context, subject.Source) (subject.Baseline, error) {
	return r.baseline, nil
}

func (r *record) LastObserved(_ context.Context, s subject.Subject) (time.Time, error) {
	return r.observed[s.ID], nil
}

func (r *record) IDsOf(_ context.Context, _ subject.Kind, name string) ([]string, error) {
	return filter(slices.Sorted(maps.Keys(r.names)), func(id string) bool { return id == name || strings.EqualFold(r.names[id], name) }), nil
}

// want compares a Report with the baseline, and the events that follow with these sentences.
func (r *record) want(t *testing.T, report *Report, sentences ...string) {
	t.Helper()
	changes := compare(r.baseline, report, time.Now())
	stored, err := json.Marshal(changes.Baseline.Facts)
	if err != nil {
		t.Fatal(err)
	}
	r.baseline, r.sentences = subject.Baseline{SeenAt: time.Now(), Facts: json.RawMessage(stored)}, nil
	for _, e := range changes.Events {
		for _, wording := range Wordings {
			if wording.Kind == e.Kind && e.Subject.Kind != subject.ContainerKind {
				r.sentences = append(r.sentences, wording.Sentence(e))
			}
		}
	}
	if diff := cmp.Diff(sentences, r.sentences); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

// restart replaces the fleet by a new one that knows only the record.
func (s *stepped) restart(past *record) {
	f, err := New(s.fleet.config, Options{Past: past})
	if err != nil {
		s.t.Fatal(err)
	}
	s.fleet = f
}

func TestABackendKeepsItsHashUnderEverySpelling(t *testing.T) {
	const root = "http://10.0.0.5:8000"
	spellings := []string{root, root + "/", root + "/v1", root + "/v1/"}
	backend := func(url string, past Past) *Report {
		f, err := New(Config{Backends: []BackendConfig{{URL: url}}}, Options{Past: past})
		if err != nil {
			t.Fatal(err)
		}
		return f.Report()
	}
	if got := backend(root+"/", nil).Backends[0].Hash; got != "b1b6c237-d1a39701" {
		t.Errorf("a trailing slash changed the hash to %s", got)
	}
	for _, before := range spellings {
		released := shortHash(before)
		past := &record{observed: map[string]time.Time{shortHash(root): time.Unix(1, 0), released: time.Unix(2, 0)}}
		for _, now := range spellings {
			if got := backend(now, past).Backends[0].Hash; got != released {
				t.Errorf("recorded as %s and configured as %s, it has the hash %s, want %s", before, now, got, released)
			}
			if _, found := backend(now, nil).find(released); !found {
				t.Errorf("without a history, the hash of %s does not find %s", before, now)
			}
		}
	}
}

func TestModelsThatComeAndGoAreEventsAcrossARestartToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{}, replies{"/health": "200 "}), &record{}
		lists := func(models string, sentences ...string) {
			t.Helper()
			s.replies["/v1/models"] = `200 {"data":[` + models + `]}`
			s.polls(1)
			past.want(t, s.fleet.Report(), sentences...)
		}
		lists(`{"id":"a"},{"id":"b"},{"id":"c"}`)
		lists(`{"id":"c"},{"id":"b","status":{"value":"loading"}},{"id":"a"}`)
		lists(`{"id":"a"},{"id":"b","status":{"failed":true,"exit_code":9}}`,
			"Backend gpu1 lost model b: its server failed with exit code 9.", "Backend gpu1 lost model c: it is no longer listed.")
		s.restart(past)
		lists(`{"id":"b"}`, "Backend gpu1 lost model a: it is no longer listed.", "Backend gpu1 now serves model b.")
		wantFindings(t, s.fleet.Report(), "degraded: gpu1 is online, but a model has no backend left",
			"error model_no_backend: Model a has gone from backend gpu1, and no other serves it.",
			"error model_no_backend: Model c has gone from backend gpu1, and no other serves it.")
		var alerts []string
		for _, c := range conditions(s.fleet.Report(), subject.Query{}).List {
			if c.State == subject.Down {
				alerts = append(alerts, c.Title+". "+c.Cause)
			}
		}
		if diff := cmp.Diff([]string{
			"Model a has no online backend. Backend gpu1 lost it: it is no longer listed.",
			"Model c has no online backend. Backend gpu1 lost it: it is no longer listed.",
		}, alerts); diff != "" {
			t.Errorf("alerts (-want +got):\n%s", diff)
		}
	})
}

func TestAStallOutlastsARestartOfTheMonitor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": vllmModels, "/metrics": vllmMetrics(3, 5, 5)}), &record{}
		if figures := s.polls(2).Status().Figures; !cmp.Equal(figures, map[subject.Figure]float64{RequestsRunning: 3, TokensPerSec: 0, Latency: 0}) {
			t.Errorf("figures = %v", figures)
		}
		past.want(t, s.fleet.Report())
		s.polls(stallPolls)
		past.want(t, s.fleet.Report(), "Backend gpu1 is stalled: it holds requests, and has made no token for 20 polls or more.")
		s.restart(past)
		s.polls(1)
		past.want(t, s.fleet.Report())
		s.restart(past)
		s.replies["/metrics"] = vllmMetrics(3, 5, 6)
		s.polls(1)
		past.want(t, s.fleet.Report(), "Backend gpu1 is online.")
	})
}

func TestAFailedTrialOutlastsARestartOfTheMonitor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{TrialPeriod: time.Hour}, liteLLM(replies{chatPath: "500 "})), &record{}
		s.polls(1)
		past.want(t, s.fleet.Report())
		s.restart(past)
		s.replies[chatPath] = completion
		if s.poll(t.Context()); s.picks("gpt") {
			t.Error("it is picked before its new trial has passed")
		}
		if s.endTrial(<-s.trialEnded, true); !s.picks("gpt") {
			t.Error("it is not picked after its new trial has passed")
		}
	})
}

func TestEndpointsThatAreDownOutlastARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, past := start(t, Config{Serving: twoTenants}, Options{}), &record{}
		call := func(name, id string, sentences ...string) {
			t.Helper()
			f.must("open", name, id, `"endpoint_url":"http://`+id+`.example.org",`)
			time.Sleep(2 * changePause)
			past.want(t, f.Report(), sentences...)
		}
		past.want(t, f.Report())
		call("container_status_report", "a", "Endpoint e is up.")
		call("container_status_report", "b", "Replica b of endpoint e is up.")
		call("unregister_container", "a", "Replica a of endpoint e is down, which leaves 1 replica up.")

		f = start(t, Config{Serving: twoTenants}, Options{Past: past})
		call("container_status_report", "b")
		wantFindings(t, f.Report(), "degraded: 1 endpoint is reporting, but a replica is down",
			"warning replica_down: Replica a of endpoint e is down, which leaves 1 replica up.")

		f = start(t, Config{Serving: twoTenants}, Options{Past: past})
		time.Sleep(refreshPeriod)
		if r := f.Report(); len(r.Down) != 1 || r.Down[0].Replica != "a" {
			t.Errorf("just after the restart, down = %+v, want a", r.Down)
		}
		if _, found := f.Report().Endpoint(clearml.EndpointID("open", "http://b.example.org")); !found {
			t.Error("an endpoint that is awaited has no page")
		}
		wantFindings(t, f.Report(), "starting: Waiting for containers to report")
		time.Sleep(warmUp + refreshPeriod)
		wantFindings(t, f.Report(), "broken: No endpoint is reporting", "error endpoint_down: Endpoint e is down: it has no container left.")
		past.want(t, f.Report(), "Endpoint e is down: it has no container left.")
	})
}
