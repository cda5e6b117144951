package fleet

import (
	"net/http"
	"slices"
	"time"
)

// stallPolls is for how many polls in a row a backend must hold requests and make no progress to count as stalled.
const stallPolls = 20

// Load is what a backend publishes about its work. Nil means not published.
type Load struct {
	// Running and Waiting count requests.
	Running, Waiting *float64
	// TokensPerSec is the tokens generated between the last two readings, over that time.
	TokensPerSec *float64
	// CacheUse is the share of the KV cache in use, from 0 to 1.
	CacheUse *float64
}

// Known reports whether the backend publishes any of it.
func (l Load) Known() bool { return l != Load{} }

// loadReading is one reply of /metrics, summed over its engines. Nil means not published.
type loadReading struct {
	running, waiting, generated, cacheUse *float64
	// progress is a sum of figures that stays the same only while the engine does nothing.
	progress *float64
	means    map[Measure]counters
	asleep   bool
	at       time.Time
	// failed means that the backend may publish its load, but this poll did not read it.
	failed bool
}

// counters are a total and the number of things that it is of, both since the engine started.
type counters struct{ total, count float64 }

func readLoad(r reply, kind Kind) loadReading {
	if r.status != http.StatusOK {
		return loadReading{failed: r.status != http.StatusNotFound}
	}
	names := kinds[kind].metrics
	metrics := parseMetrics(r.body, names.all())
	reading := loadReading{
		running:   metrics[names.running].totals().sum(),
		waiting:   metrics[names.waiting].totals().sum(),
		generated: metrics[names.generated].sum(),
		means:     readMeans(metrics, names),
		at:        time.Now(),
	}
	reading.progress = reading.generated
	for _, name := range names.progress {
		reading.progress = plus(reading.progress, metrics[name].sum())
	}
	for _, name := range slices.Backward(names.cacheUse) {
		if shares := metrics[name]; len(shares) > 0 {
			reading.cacheUse = new(min(*shares.sum()/float64(len(shares)), 1))
		}
	}
	awake := metrics[names.sleep].where("sleep_state", "awake").sum()
	reading.asleep = awake != nil && *awake == 0
	return reading
}

func readMeans(metrics map[string]family, names metricNames) map[Measure]counters {
	means := map[Measure]counters{}
	for measure, spellings := range names.means {
		for _, name := range slices.Backward(spellings) {
			if total, count := metrics[name.total].sum(), metrics[name.count].sum(); total != nil && count != nil {
				means[measure] = counters{*total, *count}
			}
		}
	}
	if requests := metrics[names.replies].where("method", http.MethodPost); len(requests) > 0 {
		means[FailedShare] = counters{orZero(requests.where(names.replyStatus, "5").sum()), *requests.sum()}
	}
	return means
}

// plus adds the reading of another of a router's models. Each has its own cache and speed, so those are left out.
func (r loadReading) plus(other loadReading) loadReading {
	if r.failed || other.failed { // a part would pass for the whole
		return loadReading{failed: true}
	}
	return loadReading{
		running: plus(r.running, other.running), waiting: plus(r.waiting, other.waiting),
		generated: plus(r.generated, other.generated), progress: plus(r.progress, other.progress), at: other.at,
	}
}

func (r loadReading) busy() bool { return orZero(r.running)+orZero(r.waiting) > 0 }

// stillSince reports whether the engine is known to have done nothing since an earlier reading.
func (r loadReading) stillSince(before loadReading) bool {
	return r.progress != nil && before.progress != nil && *r.progress == *before.progress
}

func (r loadReading) restartedSince(before loadReading) bool {
	return r.generated != nil && *r.generated < orZero(before.generated)
}

// measuredSince returns how the engine has served its users since an earlier reading.
func (r loadReading) measuredSince(before loadReading) map[Measure]float64 {
	measured := map[Measure]float64{}
	if r.waiting != nil {
		measured[QueueLength] = *r.waiting
	}
	for measure, now := range r.means {
		if then, known := before.means[measure]; known && now.count > then.count && now.total >= then.total {
			measured[measure] = (now.total - then.total) / (now.count - then.count)
		}
	}
	// An engine that does not time its tokens shows their pace while it holds requests at both readings.
	_, timed := r.means[TokenTime]
	held := min(orZero(r.running), orZero(before.running)) * r.at.Sub(before.at).Seconds()
	if tokens := orZero(r.generated) - orZero(before.generated); !timed && held > 0 && tokens >= 1 {
		measured[TokenTime] = held / tokens
	}
	return measured
}

// loadMeter follows a backend's readings from poll to poll. Its zero value has seen none.
type loadMeter struct {
	last loadReading
	// stuck counts the readings in a row that showed requests and no progress, and missed the polls since the last reading.
	stuck, missed int
}

// next takes one poll's reading. A failed one ends no stall or sleep, until there have been too many to trust the last.
func (m loadMeter) next(r loadReading) (loadMeter, Load) {
	if r.failed {
		if m.missed++; m.missed > stallPolls {
			return loadMeter{}, Load{}
		}
		return m, Load{}
	}
	next, load := loadMeter{last: r}, Load{Running: r.running, Waiting: r.waiting, CacheUse: r.cacheUse}
	if r.busy() && r.stillSince(m.last) && !r.asleep {
		next.stuck = m.stuck + 1
	}
	if before := m.last.generated; before != nil && r.generated != nil && !r.restartedSince(m.last) && r.at.After(m.last.at) {
		load.TokensPerSec = new((*r.generated - *before) / r.at.Sub(m.last.at).Seconds())
	}
	return next, load
}

func (m loadMeter) stalled() bool { return m.stuck >= stallPolls }
