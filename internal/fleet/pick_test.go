package fleet

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// polled returns a Fleet whose backends, which are named, have been seen in the states given.
func polled(t *testing.T, bySize bool, backends ...Backend) *Fleet {
	config := Config{PrioritizeBySize: bySize}
	for _, b := range backends {
		config.Backends = append(config.Backends, BackendConfig{URL: "http://" + b.Name + ".example.org", Name: b.Name, Priority: b.Priority})
	}
	f, err := New(config, Options{})
	if err != nil {
		t.Fatal(err)
	}
	f.publish(func(r *Report) {
		for i, b := range backends {
			list := modelList{kind: b.Kind, models: b.Models}
			f.backends[i] = f.backends[i].afterPoll(outcome{condition: condition{state: Online}, modelList: list}, b.Size, time.Now())
			f.backends[i] = f.backends[i].afterPoll(outcome{condition: condition{state: b.State, reason: b.Reason}, modelList: list}, b.Size, time.Now())
		}
		r.Backends = f.listing()
	})
	return f
}

func models(ids ...string) []Model {
	var list []Model
	for _, id := range ids {
		list = append(list, Model{ID: id})
	}
	return list
}

func TestListingOrder(t *testing.T) {
	backends := []Backend{
		{Name: "down", Priority: 2, State: Offline, Size: 400e9},
		{Name: "loading", Priority: 0, State: Loading},
		{Name: "large", Priority: 10, State: Online, Models: []Model{{Size: 1e9}, {Size: 70e9}}},
		{Name: "unknown", Priority: 1, State: Online, Models: models("chat")},
		{Name: "told", Priority: 5, State: Online, Models: []Model{{Size: 100e9}}, Size: 7e9},
		{Name: "tied", Priority: 5, State: Online},
	}
	for bySize, want := range map[bool]string{false: "unknown told tied large loading down", true: "large told unknown tied loading down"} {
		f := polled(t, bySize, backends...)
		var got []string
		for _, b := range f.Report().Backends {
			got = append(got, b.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("by size %t: %v, want %s", bySize, got, want)
		}
		for range 2 {
			if choice, err := f.Pick(t.Context(), "", ""); err != nil || choice.Backend.Name != got[0] {
				t.Errorf("by size %t, with no model: picked %q, %v; want %s", bySize, choice.Backend.Name, err, got[0])
			}
		}
	}
}

func TestPick(t *testing.T) {
	const refused = "connection refused"
	backends := []Backend{
		{Name: "first", Priority: -1, State: Online, Models: models("other")},
		{Name: "dead", Priority: 0, State: Offline, Reason: refused, Models: []Model{{ID: "/m/chat.gguf", Aliases: []string{"chat"}}}},
		{Name: "b", Priority: 1, State: Online, Models: []Model{{ID: "acme/chat", Aliases: []string{"chat"}}}},
		{Name: "a", Priority: 1, State: Online, Models: models("chat", "sql")},
		{Name: "spare", Priority: 2, State: Online, Models: models("chat")},
		{Name: "rare", Priority: 3, State: Loading, Models: models("vision")},
		{Name: "both", Priority: 4, State: Offline, Reason: refused, Models: models("sql", "chat")},
		{Name: "mixed", Priority: 5, State: Offline, Reason: refused, Models: models("sql", "other")},
		{Name: "never", Priority: 6, State: Offline, Reason: refused},
	}
	for _, test := range []struct{ model, current, want string }{
		{"chat", "", "a=chat b=acme/chat a=chat"},
		{" CHAT ", "", "a=chat b=acme/chat a=chat"},
		{"acme/chat", "", "b=acme/chat b=acme/chat b=acme/chat"},
		{"chat", "http://spare.example.org", "spare=chat spare=chat spare=chat"},
		{"", "http://SPARE.example.org/v1/", "spare= spare= spare="},
		{"", shortHash("http://spare.example.org"), "spare= spare= spare="},
		{"sql", "spare", "a=sql a=sql a=sql"},
		{"chat", "dead", "a=chat b=acme/chat a=chat"},
		{"", "http://dead.example.org", "a=chat b=acme/chat a=chat"},
		{"", "both", "a= a= a="},
		{"other", "http://removed.example.org", "first=other first=other first=other"},
	} {
		f := polled(t, false, backends...)
		var got []string
		for range 3 {
			choice, err := f.Pick(t.Context(), test.model, test.current)
			if err != nil {
				t.Fatalf("Pick(%q, %q): %v", test.model, test.current, err)
			}
			got = append(got, choice.Backend.Name+"="+choice.Model)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("Pick(%q, %q) gave %v, want %s", test.model, test.current, got, test.want)
		}
	}

	f := polled(t, false, backends...)
	for _, test := range []struct {
		fleet                *Fleet
		model, current, says string
		want                 error
	}{
		{f, "vision", "", `for model "vision": rare is loading`, ErrUnavailable},
		{f, "nonesuch", "a", "no online backend serves it, and dead is offline (connection refused)", ErrUnavailable},
		{f, "", "rare", `no online backend serves its model "vision"`, ErrUnavailable},
		{f, "", "mixed", "serves all its models; pass model", ErrUnavailable},
		{f, "", "never", "what it served is unknown", ErrUnavailable},
		{f, "", "http://removed.example.org", "pass model", ErrUnknownBackend},
		{polled(t, false, backends[5:]...), "", "", "rare is loading, both is offline", ErrUnavailable},
		{polled(t, false), "", "", "none is configured", ErrUnavailable},
	} {
		_, err := test.fleet.Pick(t.Context(), test.model, test.current)
		if !errors.Is(err, test.want) || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "example.org") {
			t.Errorf("Pick(%q, %q) error = %v, want one that says %q and holds no address", test.model, test.current, err, test.says)
		}
	}
}

func TestPickPrefersALoadedModel(t *testing.T) {
	backend := func(name string, kind Kind, priority int, state ModelState) Backend {
		return Backend{Name: name, Kind: kind, Priority: priority, State: Online, Models: []Model{{ID: "chat", State: state}}}
	}
	for want, backends := range map[string][]Backend{
		"loaded loaded":     {backend("cold", LlamaCpp, 0, ModelUnloaded), backend("loaded", LlamaCpp, 1, ModelLoaded)},
		"vllm vllm":         {backend("cold", LlamaCpp, 0, ModelUnloaded), backend("vllm", VLLM, 1, "")},
		"cold cold":         {backend("cold", LlamaCpp, 0, ModelUnloaded), backend("paid", LiteLLM, 1, "")},
		"gateway gateway":   {backend("cold", LlamaCpp, 0, ModelUnloaded), backend("gateway", LiteLLM, 0, "")},
		"warm warm":         {backend("idle", Ollama, 0, ModelIdle), backend("warm", Ollama, 0, ModelLoaded)},
		"idle idle":         {backend("idle", Ollama, 0, ModelIdle), backend("spare", VLLM, 1, "")},
		"also-cold so-cold": {backend("so-cold", LlamaCpp, 0, ModelUnloaded), backend("also-cold", LlamaCpp, 0, ModelUnloaded)},
	} {
		f := polled(t, false, backends...)
		first, _ := f.Pick(t.Context(), "chat", "")
		second, _ := f.Pick(t.Context(), "chat", "")
		if got := first.Backend.Name + " " + second.Backend.Name; got != want {
			t.Errorf("picked %s, want %s", got, want)
		}
	}
}

func TestPickPassesOverABackendWithNoModel(t *testing.T) {
	empty, full := Backend{Name: "empty", State: Online}, Backend{Name: "full", Priority: 1, State: Online, Models: models("chat")}
	if choice, err := polled(t, false, empty, full).Pick(t.Context(), "", ""); err != nil || choice.Backend.Name != "full" {
		t.Errorf("picked %q, %v; want full", choice.Backend.Name, err)
	}
	if _, err := polled(t, false, empty).Pick(t.Context(), "", ""); err == nil || !strings.Contains(err.Error(), "empty lists no model") {
		t.Errorf("error = %v, want one that says that it lists no model", err)
	}
}

func threeEquals(t *testing.T) Config {
	var config Config
	for _, name := range []string{"a", "b", "c"} {
		config.Backends = append(config.Backends, BackendConfig{Name: name, URL: listen(t, servesChat())})
	}
	return config
}

func (r *running) waitForAll() {
	for _, b := range r.config.Backends {
		r.waitFor(b.Name, Online)
	}
}

func TestConcurrentPicksSpreadEvenly(t *testing.T) {
	f := start(t, threeEquals(t), Options{})
	f.waitForAll()
	if got := countPicks(t, 1000, f); !slices.Equal(got, []int{333, 333, 334}) {
		t.Errorf("1,000 picks fell %v", got)
	}
}
