package fleet

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func TestContainersAreComparedAcrossARestart(t *testing.T) {
	report := func(warming bool, containers ...string) *Report {
		r := &Report{Serving: true, ContainersKnown: true, Warming: warming}
		for _, id := range containers {
			r.Endpoints = append(r.Endpoints, Endpoint{ID: id, Name: id, Instances: []Instance{{ID: id, Endpoint: id}}})
		}
		return r
	}
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	stored, err := json.Marshal(Lists(report(false, "stays", "goes"), start, time.Minute).Compare(subject.Baseline{}).Baseline.Facts)
	if err != nil {
		t.Fatal(err)
	}
	baseline := subject.Baseline{SeenAt: start, Interrupted: true, Facts: json.RawMessage(stored)}
	for i, step := range []struct {
		report *Report
		want   string
	}{
		{report(true), "[]"},
		{report(true, "stays", "new"), "[container_joined new false endpoint_up new false]"},
		{report(false, "stays", "new"), "[container_left goes true endpoint_down goes true]"},
		{report(false, "new"), "[container_left stays false endpoint_down stays false]"},
	} {
		changes := Lists(step.report, start.Add(time.Duration(10+i)*time.Minute), time.Minute).Compare(baseline)
		var got []any
		for _, e := range changes.Events {
			got = append(got, e.Kind, e.Name, e.GapStart.Equal(start))
		}
		if baseline = changes.Baseline; fmt.Sprint(got) != step.want {
			t.Errorf("step %d gave %v, want %s, each with whether it is dated within the gap", i, got, step.want)
		}
	}
}
