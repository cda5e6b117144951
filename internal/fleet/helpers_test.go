package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// replies is a backend that answers each path with "STATUS BODY". The path "*" stands for all others, else they are 404.
type replies map[string]string

func (rs replies) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, status := "404 ", 0
	for _, path := range []string{"*", r.URL.Path} {
		if own, found := rs[path]; found {
			reply = own
		}
	}
	_, _ = fmt.Sscan(reply, &status)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply[4:])
}

func servesChat() replies {
	return replies{"/health": "200 ", "/v1/models": `200 {"object":"list","data":[{"id":"chat"}]}`}
}

func listen(t testing.TB, backend http.Handler) string {
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	return server.URL
}

// running is a Fleet that runs until the test ends, and what it has passed to OnChange.
type running struct {
	*Fleet
	t        testing.TB
	mu       sync.Mutex
	calls    int
	events   []subject.Event
	baseline subject.Baseline
}

func start(t testing.TB, config Config, options Options) *running {
	t.Helper()
	r := &running{t: t}
	options.OnChange = func(*Report) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls++
	}
	options.OnLists = func(lists subject.Lists) {
		r.mu.Lock()
		defer r.mu.Unlock()
		changes := lists.Compare(r.baseline)
		r.baseline, r.events = changes.Baseline, append(r.events, changes.Events...)
	}
	var err error
	if r.Fleet, err = New(config, options); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var stopped sync.WaitGroup
	stopped.Go(func() { r.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		stopped.Wait()
	})
	return r
}

func (r *running) summaries() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var summaries []string
	for _, e := range r.events {
		wording := Wordings[slices.IndexFunc(Wordings, func(w subject.Wording) bool { return w.Kind == e.Kind })]
		summaries = append(summaries, string(e.Kind)+": "+wording.Sentence(e))
	}
	return summaries
}

func (r *running) waitFor(name string, state State) {
	r.t.Helper()
	testenv.WaitFor(r.t, name+" to be "+string(state), func() bool {
		return slices.ContainsFunc(r.Report().Backends, func(b Backend) bool { return b.Name == name && b.Polled() && b.State == state })
	})
}

var twoTenants = clearml.Config{Credentials: []clearml.Credential{
	{Key: "open", Secret: "s", Tenant: "open", Public: true},
	{Key: "closed", Secret: "s", Tenant: "closed"},
}}

func noAddress(*http.Request) netip.Addr { return netip.Addr{} }

// call makes a serving call for a container with further fields, and returns its status.
// The endpoint is named "e", and some control characters that no Report may show.
func (r *running) call(tenant, name, id, fields string) int {
	body := fmt.Sprintf(`{%s"container_id":%q,"endpoint_name":"e\u0000\r\n","model_name":"m"}`, fields, id)
	request := httptest.NewRequest(http.MethodPost, "/serving."+name, strings.NewReader(body))
	request.SetBasicAuth(tenant, "s")
	w := httptest.NewRecorder()
	r.Handler(noAddress).ServeHTTP(w, request)
	return w.Code
}

func (r *running) must(tenant, name, id, fields string) {
	r.t.Helper()
	if status := r.call(tenant, name, id, fields); status != http.StatusOK {
		r.t.Fatalf("%s for %s answered %d", name, id, status)
	}
}

// countPicks makes n picks at once, by turns on each fleet, and returns how often each backend was picked, in rising order.
func countPicks(t *testing.T, n int, fleets ...*running) []int {
	picked := make([]string, n)
	var picks sync.WaitGroup
	for i := range n {
		picks.Go(func() {
			choice, err := fleets[i%len(fleets)].Pick(t.Context(), "chat", "")
			if err != nil {
				t.Error(err)
			}
			picked[i] = choice.Backend.URL
		})
	}
	picks.Wait()
	byURL := map[string]int{}
	for _, url := range picked {
		byURL[url]++
	}
	var counts []int
	for _, count := range byURL {
		counts = append(counts, count)
	}
	slices.Sort(counts)
	return counts
}
