package fleet

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// stallPolls is for how many polls in a row a backend must hold requests and make no progress to count as stalled.
const stallPolls = 20

// Load is what a backend publishes about its work. Nil means not published.
type Load struct {
	// Running and Waiting count requests.
	Running, Waiting *float64
	// TokensPerSec is the tokens generated between the last two polls, over that time.
	TokensPerSec *float64
	// CacheUse is the share of the KV cache in use, from 0 to 1.
	CacheUse *float64
}

// Known reports whether the backend publishes any of it.
func (l Load) Known() bool { return l != Load{} }

// metricNames are one kind's Prometheus metrics, with "_" for ":", since gateways rewrite that.
type metricNames struct {
	running, waiting, generated string
	// cacheUse has the present name first, then older ones.
	cacheUse []string
	// progress has what else changes while the engine works.
	progress []string
}

// loadReading is one reply of /metrics, summed over its engines. Nil means not published.
type loadReading struct {
	running, waiting, generated, cacheUse *float64
	// progress is a sum of figures that stays the same only while the engine does nothing.
	progress *float64
	at       time.Time
	// failed means that the backend may publish its load, but this poll could not read it.
	failed bool
}

func readLoad(r reply, kind Kind) loadReading {
	if r.status != http.StatusOK {
		return loadReading{failed: r.status != http.StatusNotFound}
	}
	names := kinds[kind].metrics
	series := parseMetrics(r.body, slices.Concat([]string{names.running, names.waiting, names.generated}, names.cacheUse, names.progress))
	sum := func(names ...string) (total *float64) {
		for _, name := range names {
			for _, value := range series[name] {
				total = plus(total, &value)
			}
		}
		return total
	}
	reading := loadReading{running: sum(names.running), waiting: sum(names.waiting), generated: sum(names.generated), at: time.Now()}
	reading.progress = plus(reading.generated, sum(names.progress...))
	for _, name := range slices.Backward(names.cacheUse) {
		if shares := series[name]; len(shares) > 0 {
			reading.cacheUse = new(min(*sum(name)/float64(len(shares)), 1))
		}
	}
	return reading
}

// kindOfMetrics returns the engine whose running requests the text counts, or else OpenAI.
func kindOfMetrics(text []byte) Kind {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if running := kinds[kind].metrics.running; running != "" && len(parseMetrics(text, []string{running})) > 0 {
			return kind
		}
	}
	return OpenAI
}

// parseMetrics returns the values of each wanted metric. Other lines are not parsed, so a bad one costs nothing.
func parseMetrics(text []byte, wanted []string) map[string][]float64 {
	const largest = 1e18 // keeps every sum finite
	plain := func(name string) string { return strings.ReplaceAll(name, ":", "_") }
	var kept bytes.Buffer
	for line := range bytes.Lines(text) {
		if end := bytes.IndexAny(line, "{ "); end > 0 && slices.Contains(wanted, plain(string(line[:end]))) {
			kept.Write(bytes.TrimSpace(line))
			kept.WriteByte('\n')
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil
	}
	series := map[string][]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			if value := metric.GetUntyped().GetValue(); value >= 0 && value <= largest { // NaN is neither
				series[plain(name)] = append(series[plain(name)], value)
			}
		}
	}
	return series
}

// plus adds two figures, of which either can be unknown.
func plus(a, b *float64) *float64 {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(*a + *b)
}

// plus adds the reading of another of a router's models. Each has its own cache, so that is left out.
func (r loadReading) plus(other loadReading) loadReading {
	if r.failed || other.failed { // a part would pass for the whole
		return loadReading{failed: true}
	}
	return loadReading{
		running: plus(r.running, other.running), waiting: plus(r.waiting, other.waiting),
		generated: plus(r.generated, other.generated), progress: plus(r.progress, other.progress), at: other.at,
	}
}

func (r loadReading) busy() bool {
	requests := plus(r.running, r.waiting)
	return requests != nil && *requests > 0
}

// loadMeter follows a backend's readings from poll to poll. Its zero value has seen none.
type loadMeter struct {
	last loadReading
	// stuck counts the readings in a row that showed requests and no progress, and missed the polls since the last reading.
	stuck, missed int
}

// next takes one poll's reading. A failed one clears no stall, until there have been too many to trust the last.
func (m loadMeter) next(r loadReading) (loadMeter, Load) {
	if r.failed {
		if m.missed++; m.missed > stallPolls {
			return loadMeter{}, Load{}
		}
		return m, Load{}
	}
	next, load := loadMeter{last: r}, Load{Running: r.running, Waiting: r.waiting, CacheUse: r.cacheUse}
	if r.busy() && r.progress != nil && m.last.progress != nil && *r.progress == *m.last.progress {
		next.stuck = m.stuck + 1
	}
	// A counter that fell has restarted.
	if before := m.last.generated; before != nil && r.generated != nil && *r.generated >= *before && r.at.After(m.last.at) {
		load.TokensPerSec = new((*r.generated - *before) / r.at.Sub(m.last.at).Seconds())
	}
	return next, load
}

func (m loadMeter) stalled() bool { return m.stuck >= stallPolls }
