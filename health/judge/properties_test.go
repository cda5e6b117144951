package judge_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

const seeds = 1500

func random(t *testing.T, seed uint64) *seen.Observation {
	t.Helper()
	o := healthtest.Random(epoch, seed)
	if err := o.Validate(); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return o
}

func TestEveryVerdictIsEarned(t *testing.T) {
	counts := map[judge.Verdict]int{}
	for seed := range uint64(seeds) {
		o := random(t, seed)
		r := judge.Assess(o)
		m := r.Model("m")
		counts[m.Verdict]++
		if (m.Cause == nil) != m.Verdict.Sound() {
			t.Errorf("seed %d: the model is %s, for the cause %+v", seed, m.Verdict, m.Cause)
		}
		for block := range m.NumBlocks {
			served := slices.ContainsFunc(m.Servers, func(s judge.Server) bool { return s.Serves(block) })
			if m.Verdict.Up() && !served {
				t.Errorf("seed %d: the model is %s, and nobody serves block %d", seed, m.Verdict, block)
			}
		}
		if m.Verdict == judge.Healthy && !wentThroughProvenServers(m, o) {
			t.Errorf("seed %d: the model is healthy by %+v", seed, m.Inference)
		}
		if _, headline := r.Headline(); headline == "" {
			t.Errorf("seed %d: there is no headline", seed)
		}
		for f := range r.AllFindings() {
			if words := f.Summary() + f.Advice(); f.Summary() == "" || f.Advice() == "" || strings.Contains(words, "no blocks") {
				t.Errorf("seed %d: %s says %q", seed, f.Case, words)
			}
		}
	}
	for _, verdict := range judge.Verdicts() {
		if counts[verdict] < seeds/50 {
			t.Errorf("the cases are too one-sided: %v", counts)
		}
	}
}

func wentThroughProvenServers(m *judge.Model, o *seen.Observation) bool {
	route := o.Reading.Trials.Model(m.Prefix).Route
	if route == nil || route.Error != nil || o.Time.Sub(route.Time) > 3*o.Reading.Trials.Period {
		return false
	}
	for block := range m.NumBlocks {
		if !slices.ContainsFunc(route.Hops, func(hop seen.Hop) bool {
			return hop.Has(block) && m.Server(hop.PeerID).StandingOn(block) == judge.Proven
		}) {
			return false
		}
	}
	return true
}

func TestLessEvidenceNeverImprovesAVerdict(t *testing.T) {
	// Each takes away something that speaks for the model, and nothing that speaks against it.
	removals := map[string]func(o *seen.Observation, peerID string){
		"the route's trial": func(o *seen.Observation, _ string) {
			if m := o.Reading.Trials.Model("m"); m.Route != nil {
				m.Route = nil
				o.Reading.Trials.Models["m"] = m
			}
		},
		"a passed trial": func(o *seen.Observation, id string) {
			servers := o.Reading.Trials.Model("m").Servers
			compared := slices.ContainsFunc(o.Reading.Trials.Model("m").Questions, func(q seen.Question) bool { return q.AnswerOf(servers[id].Tag) >= 0 })
			if servers[id].Answered() && !servers[id].Amiss() && !compared {
				delete(servers, id)
			}
		},
		"an answered probe": func(o *seen.Observation, id string) {
			for i := range o.Reading.Peers {
				if p := &o.Reading.Peers[i]; p.ID == id && p.Probe.Reached() {
					p.Probe, p.LastAnswer, p.WasCapped = &seen.Probe{Errors: healthtest.Spoiled()}, time.Time{}, p.Capped()
				}
			}
		},
		"the passing of time": func(o *seen.Observation, _ string) { o.Time = o.Time.Add(time.Hour) },
	}
	worsened := map[string]int{}
	for seed := range uint64(seeds) {
		before := judge.Assess(random(t, seed)).Model("m").Verdict
		for name, remove := range removals {
			o := random(t, seed)
			remove(o, healthtest.PeerID(fmt.Sprint(seed%3)))
			switch after := judge.Assess(o).Model("m").Verdict; {
			case after.Compare(before) > 0:
				t.Errorf("seed %d: %s turns %s into %s", seed, name, before, after)
			case after != before:
				worsened[name]++
			}
		}
	}
	if len(worsened) != len(removals) {
		t.Errorf("only these ever made a difference: %v", worsened)
	}
}

func TestAPeerHasTheSameSpansAsItsModel(t *testing.T) {
	for seed := range uint64(seeds / 5) {
		r := judge.Assess(random(t, seed))
		for _, s := range r.Model("m").Servers {
			if !reflect.DeepEqual(r.Peer(s.PeerID).Servers, []judge.Server{s}) {
				t.Fatalf("seed %d: the model has %+v, and the peer %+v", seed, s, r.Peer(s.PeerID).Servers)
			}
		}
	}
}
