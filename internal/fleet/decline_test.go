package fleet

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func reasons(b Backend) string {
	var all []string
	for _, d := range b.Declines {
		all = append(all, d.Reason())
	}
	return strings.Join(all, "; ")
}

// work is what an engine adds to its counters between two polls, or for a gauge its value, by series.
type work map[string]float64

// works polls an engine n times while it does this work. Totals has its counters.
func (s *stepped) works(n int, totals, each work) Backend {
	for range n {
		s.replies["/metrics"] = "200 "
		for name, value := range each {
			if totals[name] += value; strings.Contains(name, "num_") || strings.Contains(name, "processing") {
				totals[name] = value
			}
			s.replies["/metrics"] += fmt.Sprintln(name, totals[name])
		}
		s.polls(1)
	}
	return s.polls(0)
}

func TestWhatMetricsShowOfADecline(t *testing.T) {
	const running, waiting, tokens = "vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:generation_tokens_total"
	paced := func(requests, seconds, n float64) work {
		return work{running: requests, tokens: n, "vllm:inter_token_latency_seconds_sum": seconds, "vllm:inter_token_latency_seconds_count": n}
	}
	llama := func(n float64) work {
		return work{"llamacpp:requests_processing": 1, "llamacpp:tokens_predicted_seconds_total": 10, "llamacpp:tokens_predicted_total": n}
	}
	waits := func(seconds float64) work {
		return work{"sglang:time_to_first_token_seconds_sum": 10 * seconds, "sglang:time_to_first_token_seconds_count": 10}
	}
	fails := func(status string, n float64) work {
		return work{`http_requests_total{method="POST",status="2xx"}`: 10 - n, `http_requests_total{method="POST",status="` + status + `"}`: n}
	}
	for name, test := range map[string]struct {
		models       string
		usual, later work
		want         string
	}{
		"slower tokens":     {vllmModels, paced(2, 30, 1500), paced(2, 30, 100), "a token takes 300 ms, against the usual 20 ms"},
		"a little slower":   {vllmModels, paced(2, 30, 1500), paced(2, 30, 600), ""},
		"only busier":       {vllmModels, paced(2, 30, 1500), paced(200, 3000, 15000), ""},
		"only idler":        {vllmModels, paced(200, 3000, 30000), paced(1, 1, 50), ""},
		"untimed tokens":    {vllmModels, work{running: 4, tokens: 3000}, work{running: 4, tokens: 60}, "a token takes 1.0 s, against the usual 20 ms"},
		"untimed, and idle": {vllmModels, work{running: 4, tokens: 3000}, work{running: 0, tokens: 60}, ""},
		"llama.cpp on CPU":  {llamaModels, llama(500), llama(40), "a token takes 250 ms, against the usual 20 ms"},
		"a queue":           {vllmModels, work{waiting: 1, tokens: 9}, work{waiting: 80, tokens: 9}, "80 requests are waiting, against the usual 1"},
		"a usual queue":     {vllmModels, work{waiting: 50, tokens: 9}, work{waiting: 90, tokens: 9}, ""},
		"a long wait":       {sglangModels, waits(0.3), waits(40), "requests wait 40.0 s to start, against the usual 300 ms"},
		"errors":            {vllmModels, fails("5xx", 0), fails("5xx", 6), "60% of its requests fail, against the usual 0%"},
		"callers' errors":   {vllmModels, fails("4xx", 0), fails("4xx", 9), ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, totals := step(t, BackendConfig{}, replies{"/health": "200 ", "/v1/models": test.models}), work{}
			s.works(20, totals, test.usual)
			if b := s.works(4, totals, test.later); len(b.Declines) > 0 {
				t.Errorf("%s: one minute is enough for %q", name, reasons(b))
			}
			if b := s.works(100, totals, test.later); reasons(b) != test.want || b.State != Online {
				t.Errorf("%s: it is %s with %q, want %q", name, b.State, reasons(b), test.want)
			}
			if b := s.works(14, totals, test.usual); len(b.Declines) > 0 {
				t.Errorf("%s: back at its usual work, it has %q", name, reasons(b))
			}
		})
	}
}

func ollamaWith(gpuBytes int) replies {
	return replies{"/api/tags": ollamaTags, "/api/ps": fmt.Sprintf(`200 {"models":[{"name":"chat:latest","size":100,"size_vram":%d}]}`, gpuBytes)}
}

func TestAModelThatLeavesItsGPUIsNamedUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{}, nil), &record{}
		want := func(rs replies, polls int, reason string, events ...string) {
			t.Helper()
			s.replies = rs
			if b := s.polls(polls); reasons(b) != reason {
				t.Fatalf("it has %q, want %q", reasons(b), reason)
			}
			past.want(t, s.fleet.Report(), events...)
		}
		const lost = "100% of the model is on the CPU, against the usual 0%"
		const worse, usual = "Backend gpu1 is far worse than usual: " + lost + ".", "Backend gpu1 no longer counts as worse than usual."
		want(ollamaWith(0), 100, "")
		want(ollamaWith(100), 20, "")
		want(ollamaWith(95), 5, "")
		want(ollamaWith(0), 2, lost, worse)
		if c := declineCondition(s.polls(0)); c.State != subject.Down || c.Model != "chat:latest" {
			t.Errorf("its condition is %+v", c)
		}
		wantFindings(t, s.fleet.Report(), "degraded: gpu1 is online, but a backend is far worse than usual",
			"warning backend_worse: Backend gpu1 is far worse than usual: for chat:latest, "+lost+".")
		s.restart(past)
		want(ollamaWith(0), 1, lost)
		want(ollamaWith(0), 1000, lost)
		want(ollamaWith(100), 2, "", usual)
		s.restart(past)
		want(ollamaWith(0), 2, lost, worse)
		unloaded := replies{"/api/tags": ollamaTags, "/api/ps": `200 {"models":[]}`}
		want(unloaded, 200, lost)
		want(unloaded, 50, "", usual)
		want(ollamaWith(0), 2, lost, worse)
		time.Sleep(declineSettles)
		want(ollamaWith(0), 20, "", usual)
	})
}

func TestSlowAnswersAreADeclineUnlessTheyLoadAModel(t *testing.T) {
	idle := replies{"/api/tags": ollamaTags, "/api/ps": `200 {"models":[]}`}
	for _, test := range []struct {
		backend    replies
		slow, want string
	}{
		{ollamaWith(100), chatPath, "a trial request takes 3.2 s, against the usual 250 ms"},
		{idle, chatPath, ""},
		{replies{"/health": "200 ", "/v1/models": vllmModels}, "/health", "its health check takes 3.0 s, against the usual 0 ms"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := step(t, BackendConfig{TrialPeriod: 10 * time.Second}, test.backend)
			s.replies[chatPath] = completion
			s.polls(5)
			serve := s.poller.http.Transport.(inProcess)
			s.poller.http.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == test.slow {
					time.Sleep(3 * time.Second)
				}
				serve(w, r)
			})
			if b := s.polls(6); reasons(b) != test.want {
				t.Errorf("with a slow %s it has %q, want %q", test.slow, reasons(b), test.want)
			}
		})
	}
}

func TestACreepingDeclineIsNotTakenForTheUsual(t *testing.T) {
	g, now, value := gauge{measure: TokenTime}, time.Now(), 0.02
	for poll := 0; g.worseSince.IsZero(); poll++ {
		if poll > 8*240 {
			t.Fatalf("a token takes %.2f s, and the usual is %.2f", value, median(g.past).Value)
		}
		now, value = now.Add(defaultPollPeriod), value*1.001
		g = g.next(reading{Value: value}, now)
	}
}

func TestABackendInDeclineGivesWayToASoundTwin(t *testing.T) {
	backend := func(name string, kind Kind, priority int, worseAt ...string) Backend {
		b := Backend{Name: name, URL: name, Kind: kind, State: Online, Priority: priority, Models: []Model{{ID: "a"}, {ID: "b"}}}
		for _, model := range worseAt {
			b.Declines = append(b.Declines, Decline{Measure: CPUShare, Model: model})
		}
		return b
	}
	worse, offline := backend("worse", Ollama, 0, "a"), backend("twin", Ollama, 1)
	offline.State = Offline
	for _, test := range []struct {
		other       Backend
		model, want string
	}{
		{backend("twin", Ollama, 1), "a", "twin"},
		{backend("twin", Ollama, 1), "", "twin"},
		{backend("twin", Ollama, 1), "b", "worse"},
		{backend("twin", VLLM, 1, ""), "a", "worse"},
		{backend("gateway", LiteLLM, 1), "a", "worse"},
		{backend("gateway", LiteLLM, 0), "a", "gateway"},
		{offline, "a", "worse"},
	} {
		f, _ := New(Config{}, Options{})
		f.report.Store(&Report{Backends: []Backend{worse, test.other}})
		for _, current := range []string{"", "worse"} {
			if choice, err := f.Pick(t.Context(), test.model, current); err != nil || choice.Backend.Name != test.want {
				t.Errorf("beside %+v, a pick of %q from %q gave %q, %v", test.other, test.model, current, choice.Backend.Name, err)
			}
		}
	}
}
