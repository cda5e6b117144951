package demo

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/testing/sampletest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestDemoShowsAFewOfEach(t *testing.T) {
	d, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	var history sampletest.History
	f, err := fleet.New(d.Config(), fleet.Options{History: &history})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { f.Run(ctx) })
	running.Go(func() { d.Run(ctx, f, &history) })

	testenv.WaitFor(t, "the whole fleet", func() bool {
		r := f.Report()
		return len(r.Endpoints) == 3 && len(r.Loading) == 1 && !slices.ContainsFunc(r.Backends, func(b fleet.Backend) bool { return !b.Polled() })
	})
	var got []string
	for _, b := range f.Report().Backends {
		got = append(got, b.Name+" "+string(b.Kind)+" "+string(b.State))
	}
	want := []string{
		"rack-a vllm online", "rack-b llama.cpp online", "rack-c vllm online", "workstation ollama online", "bench llama.cpp online",
		"gateway litellm online", "spare sglang offline",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("backends (-want +got):\n%s", diff)
	}
	for _, e := range f.Report().Endpoints {
		charts, err := f.Charts(ctx, e.ID, time.Hour)
		if err != nil || len(charts) == 0 || len(charts[0].Points) < 59 {
			t.Errorf("charts of %s = %v, %v; want an hour of points", e.Name, charts, err)
		}
	}
}
