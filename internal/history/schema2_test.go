package history

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// Schema 1 kept each reading in all three tiers, and dropped the finer ones by age. No moment may be lost or count twice.
func testUpgradeToSchema2(t *testing.T, opts Options) {
	ctx, db := t.Context(), must(openDatabase(t.Context(), opts))
	defer func() { must(0, db.close()) }()
	must(0, db.begin(ctx, nil, func(tx session) error { return migrate(ctx, tx, 1) }))
	const steps, finestFrom, hourlyFrom = 144, 100, 12 // of 5 minutes, so that neither tier starts with a step of the next
	start, key := origin.Add(-12*time.Hour), keyOf(subject.Model("llama"))
	at := func(step int) int64 { return start.Add(time.Duration(step) * tiers[0].step).UnixMilli() }
	must(0, db.exec(ctx, `INSERT INTO swarms (swarm, fence, seen_at) VALUES ('default', 0, ?)`, at(steps)))
	must(0, db.exec(ctx, `INSERT INTO watches VALUES ('default', 'swarm', ?, ?)`, at(0), at(steps)))
	var rows [][]any
	for tier, from := range []int{finestFrom, hourlyFrom, 0} {
		width := int(tiers[tier].step / tiers[0].step)
		for first := from; first < steps; first += width {
			servers := width*first + width*(width-1)/2 // each step has as many as its number
			rows = append(rows, []any{"default", tiers[tier].step.Milliseconds(), at(first), key, width, servers, 0, 0, 0, 0, 0})
		}
	}
	must(0, db.insert(ctx, "summaries", rows, ""))
	sentences := map[string]string{
		"backend_offline": "Backend gpu one is offline: it is down for good.", "endpoint_up": "Endpoint chat is up.",
		"container_left": "Container a left endpoint chat.", "container_joined": "Container b joined.",
	}
	for kind, sentence := range sentences {
		must(0, db.exec(ctx, `INSERT INTO events VALUES ('default', ?, ?, ?, '', '', ?)`, len(sentence), at(1), kind, sentence))
	}
	// This server was up for an hour, announced that it was offline, and was listed so for another step.
	must(0, db.exec(ctx, `INSERT INTO peers VALUES ('default', 'p', 'lab', 'lab', ?, ?, '{"spans":[{"model":"llama","start":0,"end":4,"state":"offline"}]}')`, at(0), at(13)))
	peer := keyOf(subject.Peer("p"))
	must(0, db.insert(ctx, "statuses", [][]any{{"default", peer, at(0), 1}, {"default", peer, at(12), 2}, {"default", peer, at(14), 2}}, ""))

	h := open(t, opts)
	totals := must(h.Totals(ctx, Day.Ending(origin), []subject.Kind{subject.PeerKind}))
	if known := must(h.KnownPeer(ctx, "p")); millis(known.LastSeen) >= at(12) || totals[0].BlockHours != 4 || totals[0].Name != "lab" || totals[0].Outages != 1 {
		t.Errorf("the departed server is %+v with the totals %+v", known, totals)
	}
	for since, step := range map[int]time.Duration{0: 4 * time.Hour, 48: time.Hour, 108: 5 * time.Minute} {
		series := must(h.Series(ctx, subject.Model("llama"), Period{Since: fromMillis(at(since)), Until: fromMillis(at(steps))}, swarm.Servers))
		width := int(step / tiers[0].step)
		if series.Step != step || len(series.Points) != (steps-since)/width {
			t.Fatalf("from step %d there are %d points of %v, want steps of %v", since, len(series.Points), series.Step, step)
		}
		for i, point := range series.Points {
			if want := float64(since+i*width) + float64(width-1)/2; math.Abs(point.Means[swarm.Servers]-want) > 1e-9 {
				t.Errorf("from step %d, point %d is %v, want %v", since, i, point, want)
			}
		}
	}
	for member, want := range map[string]int{"gpu one": 1, "chat": 2, "": 1} {
		events := must(h.Events(ctx, Filter{Members: []string{member}})).Events
		if len(events) != want || events[0].Text != sentences[string(events[0].Kind)] || events[0].Subject.Kind.Source() != subject.Fleet {
			t.Errorf("%q has the events %s, want %d whole ones", member, fmt.Sprint(events), want)
		}
	}
}
