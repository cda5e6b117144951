package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Measure names a way in which a backend can get worse. Higher is always worse. The values are part of the API.
type Measure string

// The measures. Times are in seconds, and shares from 0 to 1.
const (
	CPUShare    Measure = "cpu_share"
	TrialTime   Measure = "trial_seconds"
	PollTime    Measure = "poll_seconds"
	TokenTime   Measure = "token_seconds"
	WaitTime    Measure = "wait_seconds"
	QueueLength Measure = "requests_waiting"
	FailedShare Measure = "failed_share"
)

// measures says when a reading is far worse than usual: if it is both so many times that and so much above it.
// A decline begins, and ends, with a streak of so many readings.
var measures = map[Measure]struct {
	times, above float64
	streak       int
	// phrase takes the present and the usual value, as show writes them.
	phrase string
	show   func(float64) string
}{
	CPUShare:    {1, 0.2, 2, "%s of the model is on the CPU, against the usual %s", percent},
	TrialTime:   {5, 1, 3, "a trial request takes %s, against the usual %s", seconds},
	PollTime:    {10, 1, 6, "its health check takes %s, against the usual %s", seconds},
	TokenTime:   {4, 0.02, 6, "a token takes %s, against the usual %s", seconds},
	WaitTime:    {10, 10, 12, "requests wait %s to start, against the usual %s", seconds},
	QueueLength: {10, 20, 12, "%s requests are waiting, against the usual %s", whole},
	FailedShare: {2, 0.25, 6, "%s of its requests fail, against the usual %s", percent},
}

func whole(n float64) string       { return strconv.FormatFloat(n, 'f', 0, 64) }
func percent(share float64) string { return whole(100*share) + "%" }

func seconds(s float64) string {
	if s < 1 {
		return whole(1000*s) + " ms"
	}
	return strconv.FormatFloat(s, 'f', 1, 64) + " s"
}

const (
	// The usual value is the median of so many readings, which after the first ones are spread over about a day.
	usualReadings = 31
	usualSpacing  = 45 * time.Minute
	// A backend that has given way may get no request to prove itself with, so a decline lapses without readings.
	declineLapses = time.Hour
	// A decline that lasts this long is taken to be meant.
	declineSettles = 7 * 24 * time.Hour
)

// Decline says that a backend is far worse than it usually is.
type Decline struct {
	Measure Measure
	// Model is the ID of the model concerned, or empty for all of them.
	Model      string
	Now, Usual float64
	Since      time.Time
}

// Reason gives the figures, as a phrase.
func (d Decline) Reason() string {
	m := measures[d.Measure]
	return fmt.Sprintf(m.phrase, m.show(d.Now), m.show(d.Usual))
}

// reading is one value of a measure.
type reading struct {
	Value float64 `json:"value"`
	// Sharers is how many requests shared the engine, where that excuses a higher Value.
	Sharers float64 `json:"sharers,omitempty"`
}

func (r reading) farWorseThan(other reading, measure Measure) bool {
	m := measures[measure]
	value := r.Value / max(1, r.Sharers/max(other.Sharers, 1))
	return value >= other.Value*m.times && value >= other.Value+m.above
}

func median(readings []reading) reading {
	sorted := slices.SortedFunc(slices.Values(readings), func(a, b reading) int { return cmp.Compare(a.Value, b.Value) })
	return sorted[(len(sorted)-1)/2]
}

// gauge follows one measure of one model. Its slices are shared between Reports, and never written to.
type gauge struct {
	measure Measure
	model   string
	// A reading joins past only after recent, so that the start of a decline is never taken for the usual.
	recent, past      []reading
	readAt, learnedAt time.Time
	// worseSince is zero unless it is in decline.
	worseSince time.Time
}

func (g gauge) next(r reading, now time.Time) gauge {
	streak := measures[g.measure].streak
	g.recent, g.readAt = append(slices.Clip(g.recent), r), now
	if len(g.recent) > streak {
		g = g.learn(g.recent[0], now)
		g.recent = g.recent[1:]
	}
	if len(g.recent) < streak || 2*len(g.past) < streak {
		return g
	}
	usual := median(g.past)
	switch len(filter(g.recent, func(r reading) bool { return r.farWorseThan(usual, g.measure) })) {
	case 0:
		g.worseSince = time.Time{}
	case streak:
		g.worseSince = cmp.Or(g.worseSince, now)
	}
	return g
}

// learn takes a far better reading at once, since the monitor may have met the backend at its worst.
func (g gauge) learn(r reading, now time.Time) gauge {
	due := len(g.past) < usualReadings || now.Sub(g.learnedAt) >= usualSpacing || median(g.past).farWorseThan(r, g.measure)
	if due && g.worseSince.IsZero() {
		g.past = append(slices.Clip(g.past[max(0, len(g.past)+1-usualReadings):]), r)
		g.learnedAt = now
	}
	return g
}

// afresh forgets the present, and keeps what is usual.
func (g gauge) afresh() gauge {
	g.recent, g.worseSince = nil, time.Time{}
	return g
}

// gauges is all that is known of how well a backend usually does.
type gauges []gauge

func (gs gauges) with(measure Measure, model string, r reading, now time.Time) gauges {
	gs = slices.Clone(gs)
	i := slices.IndexFunc(gs, func(g gauge) bool { return g.measure == measure && g.model == model })
	if i < 0 {
		i = len(gs)
		gs = append(gs, gauge{measure: measure, model: model})
	}
	gs[i] = gs[i].next(r, now)
	return gs
}

// gauged returns the backend's gauges after a poll. It must be called before the meter takes that poll's load.
func (b Backend) gauged(seen outcome, now time.Time) gauges {
	// A decline is of one run of the server. If it is back after a restart, the next readings say so.
	restarted := seen.state != Online || seen.load.restartedSince(b.meter.last)
	var gs gauges
	for _, g := range b.gauges {
		switch {
		case seen.state == Online && g.model != "" && indexModel(seen.models, g.model) < 0:
		case !g.worseSince.IsZero() && now.Sub(g.worseSince) > declineSettles:
		case restarted || now.Sub(g.readAt) > max(declineLapses, 3*b.Trial.Period):
			gs = append(gs, g.afresh())
		default:
			gs = append(gs, g)
		}
	}
	if seen.state != Online || seen.load.asleep {
		return gs
	}
	if seen.timed {
		gs = gs.with(PollTime, "", reading{Value: seen.latency.Seconds()}, now)
	}
	for id, share := range seen.onCPU {
		gs = gs.with(CPUShare, id, reading{Value: share}, now)
	}
	if !seen.oneEngine() || len(seen.models) == 0 {
		return gs
	}
	for measure, value := range seen.load.measuredSince(b.meter.last) {
		r := reading{Value: value}
		if measure == TokenTime {
			r.Sharers = max(orZero(seen.load.running), orZero(b.meter.last.running))
		}
		gs = gs.with(measure, seen.models[0].ID, r, now)
	}
	return gs
}

// declines lists them from the earliest. In one engine, what slows one model slows all.
func (gs gauges) declines(oneEngine bool) []Decline {
	var all []Decline
	for _, g := range gs {
		if g.worseSince.IsZero() {
			continue
		}
		d := Decline{Measure: g.measure, Model: g.model, Usual: median(g.past).Value, Since: g.worseSince}
		d.Now = median(filter(g.recent, func(r reading) bool { return r.farWorseThan(median(g.past), g.measure) })).Value
		if oneEngine {
			d.Model = ""
		}
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b Decline) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Measure, b.Measure), cmp.Compare(a.Model, b.Model))
	})
	return all
}

// knownGauge is what a restart keeps of a gauge. Its JSON form is a stored format.
type knownGauge struct {
	Measure Measure `json:"measure"`
	Model   string  `json:"model,omitempty"`
	Usual   reading `json:"usual"`
	// Worse is the worst recent reading while it is in decline.
	Worse      reading   `json:"worse,omitzero"`
	WorseSince time.Time `json:"worse_since,omitzero"`
}

func (gs gauges) known() (known []knownGauge) {
	for _, g := range gs {
		if 2*len(g.past) < measures[g.measure].streak {
			continue
		}
		k := knownGauge{Measure: g.measure, Model: g.model, Usual: median(g.past), WorseSince: g.worseSince}
		for _, r := range g.recent {
			if !g.worseSince.IsZero() && r.farWorseThan(k.Usual, g.measure) {
				k.Worse = r
			}
		}
		known = append(known, k)
	}
	return known
}

func recallGauges(known []knownGauge, now time.Time) (gs gauges) {
	for _, k := range known {
		if _, exists := measures[k.Measure]; !exists {
			continue
		}
		g := gauge{measure: k.Measure, model: k.Model, readAt: now, learnedAt: now}
		g.past = slices.Repeat([]reading{k.Usual}, usualReadings)
		if k.Worse.farWorseThan(k.Usual, k.Measure) {
			g.recent, g.worseSince = []reading{k.Worse}, k.WorseSince
		}
		gs = append(gs, g)
	}
	return gs
}
