package health_test

import (
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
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
		verdict health.Verdict
		want    string
	}{
		{nil, health.Unknown, "No model is being served"},
		{[]healthtest.Model{a}, health.Healthy, "a is usable"},
		{[]healthtest.Model{a, b}, health.Healthy, "Both models are usable"},
		{[]healthtest.Model{a, b, capped}, health.Degraded, "2 of 3 models are usable and 1 is degraded; c is whole only thanks to capped relays"},
		{[]healthtest.Model{a, capped, short}, health.Broken, "1 of 3 models is usable and 1 is degraded; x lacks blocks 40–47"},
		{[]healthtest.Model{capped, short}, health.Broken, "1 of 2 models is degraded; x lacks blocks 40–47"},
		{[]healthtest.Model{official, short}, health.Healthy, "o is usable"},
		{[]healthtest.Model{served("/models/local/", 48)}, health.Healthy, "local is usable"},
		{[]healthtest.Model{official, unserved, a}, health.Broken, "1 of 2 official models is usable; u has no online server"},
	} {
		if verdict, got := healthtest.Report(time.Unix(1e9, 0), c.models...).Headline(); verdict != c.verdict || got != c.want {
			t.Errorf("Headline() = %s, %q; want %s, %q", verdict, got, c.verdict, c.want)
		}
	}

	o := healthtest.Observation(time.Unix(1e9, 0), a, short)
	o.Reading.Models[1].Unanswered = []health.Range{{Start: 40, End: 48}}
	const want = "1 of 2 models is known to be usable; no node answered for blocks 40–47 of x"
	if verdict, got := health.Assess(o).Headline(); verdict != health.Unknown || got != want {
		t.Errorf("Headline() = %s, %q; want unknown, %q", verdict, got, want)
	}
}
