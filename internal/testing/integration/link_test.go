package integration

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// swarmView is the part of /api/v2/swarm that these tests read.
type swarmView struct {
	AttemptedAt time.Time `json:"attempted_at"`
	Stale       bool
	Findings    []finding.Finding
	Models      []struct {
		Prefix  string
		Verdict judge.Verdict
		Missing []blocks.Range
	}
	Crawl struct {
		Seconds       float64
		BytesReceived float64 `json:"bytes_received"`
	}
}

func (v swarmView) has(code finding.Code) bool {
	return slices.ContainsFunc(v.Findings, func(f finding.Finding) bool { return f.Code == code })
}

func (w watched) decode(t testing.TB, path string, into any) {
	t.Helper()
	if err := json.Unmarshal(w.mustRead(t, path), into); err != nil {
		t.Fatal(err)
	}
}

// nextView waits for the end of a crawl after that of last, good or not.
func (w watched) nextView(t testing.TB, last swarmView) swarmView {
	t.Helper()
	for giveUp, poll := time.After(5*time.Minute), time.Tick(100*time.Millisecond); ; {
		var view swarmView
		if body, err := w.read("/api/v2/swarm"); err == nil && json.Unmarshal(body, &view) == nil && view.AttemptedAt.After(last.AttemptedAt) {
			return view
		}
		select {
		case <-poll:
		case <-giveUp:
			t.Fatal("no crawl ends")
		}
	}
}

// expectNoFalseStatement fails if the monitor says anything against a swarm in which every node but the first is a sound server.
func (w watched) expectNoFalseStatement(t testing.TB, swarm *simswarm.Swarm, view swarmView) {
	t.Helper()
	truthful := []finding.Code{finding.MonitorLinkSlow, finding.CrawlFailed, finding.NotChecked, finding.BlocksMissing, finding.BlocksSingleServer}
	for _, f := range view.Findings {
		if !slices.Contains(truthful, f.Code) {
			t.Errorf("a false finding: %+v", f)
		}
	}
	if (view.Stale || view.has(finding.NotChecked)) && !view.has(finding.MonitorLinkSlow) {
		t.Errorf("the monitor's link is not named: %+v", view.Findings)
	}
	for _, m := range view.Models {
		for _, r := range m.Missing {
			for block := r.Start; block < r.End; block++ {
				if key := announce.BlockKey(m.Prefix, block); len(swarm.Entries(key)) > 0 {
					t.Errorf("%s is served, and called missing", key)
				}
			}
		}
	}
	// Without data v1 refuses to answer, which makes no client restart its server.
	if state, err := w.read("/api/v1/state"); err == nil || !view.Stale {
		if online, servers := countOnline(t, state), len(swarm.Nodes())-1; online != servers {
			t.Errorf("v1 has %d of %d servers online", online, servers)
		}
	}
	var log struct {
		Events []struct{ Kind, Summary string }
	}
	w.decode(t, "/api/v2/events", &log)
	for _, e := range log.Events {
		if e.Kind != "crawl_failed" && e.Kind != "crawl_resumed" {
			t.Errorf("a false event: %s", e.Summary)
		}
	}
}

// The link and the time-out are scaled down together, so that the first crawl takes several time-outs.
func TestANarrowLinkCausesNoFalseStatement(t *testing.T) {
	t.Parallel()
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	defer swarm.Close()
	if err := swarm.Load(simswarm.Generate(30, 100, 1)); err != nil {
		t.Fatal(err)
	}
	swarm.SetBandwidth(2e6)
	w := watchSwarm(t, swarm.InitialPeers(), "--update-period", "1s", "--probe-timeout", "3s")
	view := w.nextView(t, swarmView{})
	if w.expectNoFalseStatement(t, swarm, view); view.Stale || !view.has(finding.MonitorLinkSlow) {
		t.Errorf("the first crawl should be whole, and name the link: %+v", view)
	}
	swarm.SetBandwidth(1e6)
	for range 2 {
		view = w.nextView(t, view)
		w.expectNoFalseStatement(t, swarm, view)
	}
}
