package judge_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestHeadline(t *testing.T) {
	served := func(prefix string, end int) healthtest.Model {
		return healthtest.Model{Prefix: prefix, Blocks: 48, Servers: []healthtest.Server{{Name: prefix, End: end}}}
	}
	a, b, short, capped, official := served("a", 48), served("b", 48), served("x", 40), served("c", 48), served("o", 48)
	capped.Servers[0].Capped, official.Official = true, true
	unserved := healthtest.Model{Prefix: "u", Blocks: 8, Official: true}
	for _, c := range []struct {
		models  []healthtest.Model
		verdict judge.Verdict
		want    string
	}{
		{nil, judge.Unknown, "No model is being served"},
		{[]healthtest.Model{a}, judge.Healthy, "a is usable"},
		{[]healthtest.Model{a, b}, judge.Healthy, "Both models are usable"},
		{[]healthtest.Model{a, b, capped}, judge.Degraded, "2 of 3 models are usable and 1 is degraded; c is whole only thanks to capped relays"},
		{[]healthtest.Model{a, capped, short}, judge.Broken, "1 of 3 models is usable and 1 is degraded; x lacks blocks 40–47"},
		{[]healthtest.Model{capped, short}, judge.Broken, "1 of 2 models is degraded; x lacks blocks 40–47"},
		{[]healthtest.Model{official, short}, judge.Healthy, "o is usable"},
		{[]healthtest.Model{served("/models/local/", 48)}, judge.Healthy, "local is usable"},
		{[]healthtest.Model{official, unserved, a}, judge.Broken, "1 of 2 official models is usable; u has no online server"},
	} {
		if verdict, got := judge.Assess(healthtest.Tried(healthtest.Observation(epoch, c.models...), time.Millisecond, nil)).Headline(); verdict != c.verdict || got != c.want {
			t.Errorf("Headline() = %s, %q; want %s, %q", verdict, got, c.verdict, c.want)
		}
	}

	const untried = "2 of 3 models are whole but unconfirmed and 1 is degraded; c is whole only thanks to capped relays"
	if verdict, got := healthtest.Report(epoch, a, b, capped).Headline(); verdict != judge.Degraded || got != untried {
		t.Errorf("Headline() = %s, %q; want degraded, %q", verdict, got, untried)
	}

	o := healthtest.Tried(healthtest.Observation(epoch, a, short), time.Millisecond, nil)
	o.Reading.Models[1].Unanswered = []blocks.Range{{Start: 40, End: 48}}
	const want = "1 of 2 models is known to be usable; x is unknown, since no node answered for blocks 40–47"
	if verdict, got := judge.Assess(o).Headline(); verdict != judge.Unknown || got != want {
		t.Errorf("Headline() = %s, %q; want unknown, %q", verdict, got, want)
	}
}

func TestVersionsAndPrecisions(t *testing.T) {
	model := healthtest.Model{Prefix: "m", Blocks: 8, Servers: []healthtest.Server{
		{Name: "a", End: 4}, {Name: "b", Start: 2, End: 6}, {Name: "c", Start: 6, End: 8, State: judge.Joining},
		{Name: "old", End: 8, Fields: map[string]any{"version": "2.2.0", "quant_type": "none"}},
		{Name: "left", End: 8, State: judge.Offline, Fields: map[string]any{"version": "1.0"}},
	}}
	m := healthtest.Report(epoch, model).Model("m")
	want := []judge.Variant{{Value: "2.3.0", Servers: 3, Working: 2, Blocks: 6}, {Value: "2.2.0", Servers: 1, Working: 1, Blocks: 8}}
	if diff := cmp.Diff(want, m.Versions()); diff != "" {
		t.Error(diff)
	}
	want[0].Value, want[1].Value = "bfloat16 nf4", "bfloat16"
	if diff := cmp.Diff(want, m.Precisions()); diff != "" {
		t.Error(diff)
	}
	for i := range 20 {
		model.Servers = append(model.Servers, healthtest.Server{Name: fmt.Sprint(i), End: 1, Fields: map[string]any{"version": fmt.Sprint("0.", i)}})
	}
	if versions := healthtest.Report(epoch, model).Model("m").Versions(); len(versions) != 13 || versions[12] != (judge.Variant{Others: true, Servers: 10, Working: 10, Blocks: 1}) {
		t.Errorf("22 versions are told as %+v", versions)
	}
}
