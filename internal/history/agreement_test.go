package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// truth is what really happened to one subject, counted apart from the history.
type truth struct {
	// state is the last one observed, and holding whether it counts for the time that follows.
	state   subject.State
	holding bool

	up, down, planned time.Duration
	outages           []Outage
}

func (s *truth) pass(d time.Duration, planned bool) {
	switch {
	case !s.holding:
	case s.state == subject.Up:
		s.up += d
	default:
		s.down += d
		if s.outages[len(s.outages)-1].Down += d; planned {
			s.planned += d
		}
	}
}

func (s *truth) see(state subject.State, at time.Time) {
	if s.holding = state != subject.Unknown; !s.holding || state == s.state {
		return
	}
	if state == subject.Down {
		s.outages = append(s.outages, Outage{Start: at})
	} else if s.state == subject.Down {
		s.outages[len(s.outages)-1].End = at
	}
	s.state = state
}

// playAtRandom records a sequence of states and gaps of a model, whose second half only the server "back" has.
func playAtRandom(t *testing.T, h *History, random *rand.Rand) (model, peer *truth, end time.Time) {
	const period = 2 * time.Minute
	model, peer = &truth{}, &truth{}
	at, watched, planned, state := origin, false, false, judge.Online
	for n := range 60 {
		step := time.Duration(1+random.IntN(240_000)) * time.Millisecond
		switch random.IntN(15) {
		case 0: // the machine sleeps
			step, watched = step+2*period+time.Second, false
		case 1: // a restart
			record(t, h)
			h.queue.tracker = must(trackerAt(h.queue.tracker.sourceRows()))
			watched = false
		}
		at = at.Add(step)
		if n > 0 && random.IntN(12) == 0 {
			h.Observe(swarm.Lists(judge.Assess(healthtest.Failed(at, observation(origin, front))), period))
			watched = false
			continue
		}
		if watched {
			model.pass(step, planned)
			peer.pass(step, planned)
		}
		if n > 0 && random.IntN(3) == 0 {
			state = []judge.State{judge.Online, judge.Online, judge.Online, judge.Unreachable, judge.Joining, judge.Offline, ""}[random.IntN(7)]
		}
		o, now := observation(at, front), subject.Down
		if state != "" {
			o = observation(at, front, server{Name: "back", Start: 4, End: 8, State: state})
		}
		if state == judge.Online {
			now = subject.Up
		}
		if state == judge.Online && model.state == subject.Up && random.IntN(8) == 0 { // no node answers for its blocks
			o, now = observation(at, front), subject.Unknown
			o.Reading.Models[0].Unanswered = []blocks.Range{{Start: 4, End: 8}}
		}
		model.see(now, at)
		peer.see(now, at)
		lists, silenced := swarm.Lists(judge.Assess(o), period), random.IntN(4) == 0
		lists.Planned = func(s subject.Status) bool { return silenced && s.Subject.Kind == subject.ModelKind }
		h.Observe(lists)
		if watched, planned = true, silenced; random.IntN(10) == 0 {
			record(t, h)
		}
	}
	record(t, h)
	peer.planned = 0
	return model, peer, at.Add(time.Millisecond)
}

func testEverythingAgrees(t *testing.T, opts Options) {
	for seed := range uint64(12) {
		opts.Swarm = fmt.Sprint("seed-", seed)
		h := lead(t, opts, 0)
		model, peer, end := playAtRandom(t, h, rand.New(rand.NewPCG(seed, 1)))
		t.Run(opts.Swarm, func(t *testing.T) {
			period := Period{Since: origin, Until: end}
			wantAgreement(t, h, subject.Model("llama"), period, model, 4)
			wantAgreement(t, h, subject.Peer(id(back)), period, peer, 0)
			wantEventsOf(t, h, model)
		})
		h.Close()
	}
}

// wantAgreement takes the number of blocks that the subject has while it is down. It has 4 more while it is up.
func wantAgreement(t *testing.T, h *History, s subject.Subject, period Period, want *truth, blocksWhileDown float64) {
	t.Helper()
	ctx := t.Context()
	if u := must(h.Uptime(ctx, s, period)); u.Up != want.up || u.Down != want.down || u.Planned != want.planned {
		t.Errorf("%v has the uptime %+v, want %v up and %v down, %v of it planned", s, u.Bucket, want.up, want.down, want.planned)
	}
	outages := must(h.Outages(ctx, OutageFilter{Period: period, Subjects: []subject.Subject{s}})).Outages
	slices.Reverse(outages)
	if !slices.EqualFunc(outages, want.outages, func(a, b Outage) bool { return a.Start.Equal(b.Start) && a.End.Equal(b.End) && a.Down == b.Down }) {
		t.Errorf("%v has the outages %+v\nwant %+v", s, outages, want.outages)
	}

	totals := must(h.Totals(ctx, period, []subject.Kind{s.Kind}))
	total := totals[slices.IndexFunc(totals, func(total Total) bool { return total.Subject == s })]
	if total.Down != want.down || total.Outages != len(want.outages) || s.Kind == subject.PeerKind && math.Abs(total.BlockHours-4*want.up.Hours()) > 1e-9 {
		t.Errorf("%v has the total %+v, want %d outages and %v up", s, total, len(want.outages), want.up)
	}

	series, charted := must(h.Series(ctx, s, period, swarm.Blocks)), time.Duration(0)
	for _, point := range series.Points {
		step := must(h.Uptime(ctx, s, Period{Since: point.Time, Until: point.Time.Add(series.Step)}))
		charted += step.Up + step.Down
		if ratio, known := step.Ratio(); known && math.Abs(point.Means[swarm.Blocks]-(blocksWhileDown+4*ratio)) > 1e-9 {
			t.Errorf("%v has %v blocks at %v, where its uptime is %v", s, point.Means[swarm.Blocks], point.Time, ratio)
		}
	}
	if charted != want.up+want.down {
		t.Errorf("the chart of %v covers %v of the %v observed", s, charted, want.up+want.down)
	}
}

// wantEventsOf wants an event for the start and the end of each of the model's outages, and no other.
func wantEventsOf(t *testing.T, h *History, model *truth) {
	t.Helper()
	var got, want []string
	for _, o := range model.outages {
		if want = append(want, fmt.Sprint(swarm.EventModelBroken, o.Start, time.Duration(0))); !o.End.IsZero() {
			want = append(want, fmt.Sprint(swarm.EventModelRecovered, o.End, o.Down))
		}
	}
	kinds := []subject.EventKind{swarm.EventModelBroken, swarm.EventModelRecovered}
	for _, e := range slices.Backward(must(h.Events(t.Context(), Filter{Kinds: kinds, Limit: MaxLimit})).Events) {
		got = append(got, fmt.Sprint(e.Kind, e.Time, e.Duration))
	}
	if !slices.Equal(got, want) || len(want) == 0 {
		t.Errorf("events = %q\nwant %q", got, want)
	}
}
