package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/sampletest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestBackendsStartOfflineAndUnobserved(t *testing.T) {
	f, err := New(Config{Backends: []BackendConfig{{URL: "http://10.0.0.5:8000"}}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if b := f.Report().Backends[0]; b.State != Offline || b.Polled() || b.Label() != "b1b6c237-d1a39701" {
		t.Errorf("before the first poll: %+v", b)
	}
	if f.Handler(noAddress) != nil {
		t.Error("the serving calls are on without credentials")
	}
}

func TestMisbehavingBackendsDelayNoOtherAndAreNotPicked(t *testing.T) {
	var polls, followed atomic.Int32
	good := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" {
			polls.Add(1)
		}
		servesChat().ServeHTTP(w, r)
	}))
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Add(1) }))
	hang := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	stream := func(chunk int, pause time.Duration) string {
		return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for sleep(r.Context(), pause) {
				_, _ = w.Write(bytes.Repeat([]byte(" "), chunk))
				w.(http.Flusher).Flush()
			}
		}))
	}
	f := start(t, Config{PollPeriod: minPollPeriod, Timeout: time.Hour, Backends: []BackendConfig{
		{Name: "hangs", URL: listen(t, hang)},
		{Name: "hangs briefly", URL: listen(t, hang), Timeout: 50 * time.Millisecond},
		{Name: "drips", URL: stream(1, time.Millisecond), Timeout: 50 * time.Millisecond},
		{Name: "floods", URL: stream(1<<16, 0)},
		{Name: "redirects", URL: listen(t, http.RedirectHandler(elsewhere, http.StatusFound))},
		{Name: "good", URL: good, Priority: 9},
	}}, Options{})
	for _, name := range []string{"hangs briefly", "drips", "floods", "redirects"} {
		f.waitFor(name, Offline)
	}
	testenv.WaitFor(t, "further polls while one backend hangs", func() bool { return polls.Load() >= 3 })

	reasons := map[string]string{}
	for _, b := range f.Report().Backends {
		reasons[b.Name] = b.Reason
	}
	if diff := cmp.Diff(map[string]string{
		"hangs": "not polled yet", "hangs briefly": "timed out after 50ms", "drips": "timed out after 50ms", "good": "",
		"floods":    "/v1/models sent more than 2 MiB",
		"redirects": "/v1/models answered 302 Found; redirects are not followed, so configure the final url",
	}, reasons); diff != "" || followed.Load() > 0 {
		t.Errorf("%d redirects followed; reasons (-want +got):\n%s", followed.Load(), diff)
	}
	for _, model := range []string{"", "chat"} {
		if choice, err := f.Pick(t.Context(), model, ""); err != nil || choice.Backend.URL != good {
			t.Errorf("Pick(%q) = %s, %v; want good", model, choice.Backend.Name, err)
		}
	}
}

func TestBackendChangesAreEventsButTheFirstPollIsNot(t *testing.T) {
	var now atomic.Value
	now.Store(servesChat())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { now.Load().(replies).ServeHTTP(w, r) }))
	defer server.Close()
	var log bytes.Buffer
	t.Cleanup(func() {
		if lines := log.String(); strings.Count(lines, "\n") != 2 || strings.Contains(lines, "hunter2") {
			t.Errorf("want one line for the stray alias, one for the fault, and no password:\n%s", lines)
		}
	})
	f := start(t, Config{PollPeriod: minPollPeriod, Timeout: time.Hour, Backends: []BackendConfig{{
		Name: "gpu1", URL: strings.Replace(server.URL, "//", "//user:hunter2@", 1), Aliases: map[string]string{"talk": "chat", "chat": "stray"},
	}}}, Options{Log: slog.New(slog.NewTextHandler(&log, nil))})

	f.waitFor("gpu1", Online)
	if choice, err := f.Pick(t.Context(), "talk", ""); err != nil || choice.Model != "chat" || choice.Backend.URL != server.URL {
		t.Errorf("Pick by alias = %+v, %v; want chat at %s", choice, err, server.URL)
	}
	testenv.WaitFor(t, "the first poll to be passed on", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(subject.Facts[facts](f.baseline).Backends) == 1
	})
	now.Store(replies{"*": llamaLoading})
	testenv.WaitFor(t, "an event", func() bool { return len(f.summaries()) >= 1 })
	now.Store(servesChat())
	testenv.WaitFor(t, "two events", func() bool { return len(f.summaries()) >= 2 })
	now.Store(replies{"/health": "500 ", "/v1/models": servesChat()["/v1/models"]})
	testenv.WaitFor(t, "three events", func() bool { return len(f.summaries()) >= 3 })
	if diff := cmp.Diff([]string{
		"backend_loading: Backend gpu1 is loading its model.",
		"backend_online: Backend gpu1 is online.",
		"backend_offline: Backend gpu1 is offline: /health answered 500 Internal Server Error.",
	}, f.summaries()); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

const atE = `"endpoint_url":"http://user:hunter2@e.example.org/serve?key=hunter2",`

func TestContainersOfPublicTenantsAreShownAndMakeEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Serving: twoTenants}, Options{History: &sampletest.History{}})
		f.must("open", "register_container", "a", `"timeout":60,`)
		f.must("closed", "register_container", "secret", "")
		time.Sleep(2 * changePause)
		if loading := f.Report().Loading; len(loading) != 1 || loading[0].ID != "a" {
			t.Fatalf("loading = %+v, want a", loading)
		}

		f.must("open", "container_status_report", "a", atE+`"requests_num":1,"uptime_sec":900,`)
		time.Sleep(2 * changePause)
		f.must("open", "container_status_report", "b", atE+`"requests_num":2,`)
		f.must("closed", "container_status_report", "secret", atE+`"requests_num":100,`)
		time.Sleep(2 * changePause)
		endpoints := f.Report().Endpoints
		if len(endpoints) != 1 || endpoints[0].URL != "http://e.example.org/serve" || len(endpoints[0].Instances) != 2 || *endpoints[0].Requests != 3 {
			t.Fatalf("endpoints = %+v, want one with a and b, and no credentials", endpoints)
		}
		if charts, err := f.Charts(t.Context(), endpoints[0].ID, time.Hour); err != nil || len(charts) != 1 || charts[0].Points[0].Value != 3 {
			t.Errorf("Charts() = %+v, %v; want 3 requests", charts, err)
		}

		quiet := f.Report()
		f.must("closed", "unregister_container", "secret", "")
		if time.Sleep(30 * time.Second); f.Report() != quiet {
			t.Error("the Report changed although no public container did")
		}
		f.must("open", "unregister_container", "b", "")
		time.Sleep(time.Minute)
		if diff := cmp.Diff([]string{
			"container_joined: Container a joined endpoint e.",
			"endpoint_up: Endpoint e is up.",
			"container_joined: Container b joined endpoint e.",
			"container_left: Container b left endpoint e.",
			"container_left: Container a left endpoint e.",
			"endpoint_down: Endpoint e is down: it has no container left.",
		}, f.summaries()); diff != "" {
			t.Errorf("events (-want +got):\n%s", diff)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if e := f.events; len(e) == 6 && (e[0].Subject != e[4].Subject || e[1].Subject != e[5].Subject || e[0].Subject == e[2].Subject) {
			t.Errorf("the events do not tell their members apart: %+v", e)
		}
		if charts, err := f.Charts(t.Context(), endpoints[0].ID, time.Hour); err != nil || len(charts) != 1 {
			t.Errorf("Charts() of an endpoint that is down = %+v, %v; want its past", charts, err)
		}
		if _, err := f.Charts(t.Context(), "nonesuch", time.Hour); !errors.Is(err, ErrUnknownEndpoint) {
			t.Errorf("Charts() of an unknown endpoint: %v, want ErrUnknownEndpoint", err)
		}
	})
}

func TestContainersThatOutlivedARestartAreNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Serving: twoTenants}, Options{})
		time.Sleep(20 * time.Second)
		f.must("open", "container_status_report", "old", atE+`"uptime_sec":5000,`)
		f.must("open", "container_status_report", "young", atE+`"uptime_sec":10,`)
		time.Sleep(warmUp)
		f.must("open", "container_status_report", "returning", atE+`"uptime_sec":5000,`)
		time.Sleep(refreshPeriod)
		if diff := cmp.Diff([]string{
			"container_joined: Container young joined endpoint e.",
			"container_joined: Container returning joined endpoint e.",
		}, f.summaries()); diff != "" || f.Report().Warming {
			t.Errorf("warming = %t; events (-want +got):\n%s", f.Report().Warming, diff)
		}
	})
}

func TestAStartWarmsUpWithRedisToo(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: testenv.FreeAddr(t)})
	defer client.Close()
	f, err := New(Config{Serving: twoTenants}, Options{Redis: client})
	if err != nil {
		t.Fatal(err)
	}
	if r := f.Report(); !r.Warming || r.ContainersKnown {
		t.Errorf("before the registry is read: %+v", r)
	}
}

func TestManyReportsMakeFewChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Serving: twoTenants}, Options{})
		round := func() int {
			f.mu.Lock()
			f.calls = 0
			f.mu.Unlock()
			for i := range 1000 {
				f.must("open", "container_status_report", fmt.Sprint(i), atE)
				time.Sleep(30 * time.Millisecond)
			}
			time.Sleep(3 * changePause)
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.calls
		}
		if joining, steady := round(), round(); joining > 34 || steady > 7 || steady == 0 {
			t.Errorf("33 s made %d changes while containers joined and %d afterwards; want one a second, then one in 5 s", joining, steady)
		}
		if n := len(f.summaries()); n != 1001 {
			t.Errorf("%d events, want one for each container and one for the endpoint", n)
		}
	})
}

func TestVisitorsShareOneChartQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newChartCache()
		queries := 0
		for range 60 {
			if _, err := cache.share(chartKey{}, func() ([]Chart, error) { queries++; return nil, nil })(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if queries != 2 {
			t.Errorf("%d queries in a minute, want 2", queries)
		}
	})
}
