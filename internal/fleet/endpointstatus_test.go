package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func TestAnEndpointIsDownOnlyWithoutAReplica(t *testing.T) {
	a, b := Endpoint{ID: "a", Name: "chat"}, Endpoint{ID: "b", Name: "chat"}
	spared := func(e Endpoint) []Endpoint {
		e.LiveReplicas = 1
		return []Endpoint{e}
	}
	var baseline subject.Baseline
	for i, step := range []struct {
		up, down []Endpoint
		want     string
	}{
		{[]Endpoint{a, b}, nil, "[a 1 b 1]"},
		{[]Endpoint{b}, spared(a), "[b 1]"},
		{[]Endpoint{b}, spared(a), "[b 1]"},
		{nil, []Endpoint{b}, "[b 2]"},
		{[]Endpoint{a}, spared(b), "[a 1 b 1]"},
		{[]Endpoint{a}, spared(b), "[a 1]"},
	} {
		lists := Lists(&Report{Serving: true, ContainersKnown: true, Endpoints: step.up, Down: step.down}, time.Unix(int64(i+1), 0), time.Minute)
		changes := lists.Compare(baseline)
		baseline = changes.Baseline
		var got []any
		for _, s := range slices.Concat(lists.Statuses, changes.Statuses) {
			got = append(got, s.Subject.ID, s.State)
		}
		if fmt.Sprint(got) != step.want {
			t.Errorf("step %d gives the states %v, want %s", i, got, step.want)
		}
	}
}

func TestABackendsEventsAreUnderEachOfItsModels(t *testing.T) {
	two := Backend{Models: []Model{{ID: "chat"}, {ID: "embed"}}}
	for name, e := range map[string]subject.Event{
		"listed": backendEvent(two, knownBackend{}), "remembered": backendEvent(Backend{}, knownBackend{Models: []string{"chat", "embed"}}),
	} {
		if e.Model != "" || !slices.Equal(e.Models, []string{"chat", "embed"}) {
			t.Errorf("with its models %s, the event is %+v", name, e)
		}
	}
}
