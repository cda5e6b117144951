package fleet

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// metricNames are one kind's Prometheus metrics, with "_" for ":", since gateways rewrite that.
// A list has the present name first, then older ones.
type metricNames struct {
	running, waiting, generated string
	cacheUse                    []string
	// progress has what else changes while the engine works.
	progress []string
	// sleep is 1 under the label sleep_state="awake" for each engine that is.
	sleep string
	// means has the counters of the measures that are a total over a count.
	means map[Measure][]meanNames
	// replies counts HTTP replies, by their method and by the label that replyStatus names.
	replies, replyStatus string
}

type meanNames struct{ total, count string }

func histograms(names ...string) (means []meanNames) {
	for _, name := range names {
		means = append(means, meanNames{name + "_sum", name + "_count"})
	}
	return means
}

func (n metricNames) all() []string {
	all := slices.Concat([]string{n.running, n.waiting, n.generated, n.sleep, n.replies}, n.cacheUse, n.progress)
	for _, means := range n.means {
		for _, mean := range means {
			all = append(all, mean.total, mean.count)
		}
	}
	return all
}

// series is one line of a reply of /metrics.
type series struct {
	labels map[string]string
	value  float64
}

// family is the series of one metric.
type family []series

// parseMetrics returns the wanted metrics. Other lines are not parsed, so a bad one costs nothing.
func parseMetrics(text []byte, wanted []string) map[string]family {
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
	parsed, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil
	}
	families := map[string]family{}
	for name, metrics := range parsed {
		for _, metric := range metrics.GetMetric() {
			s := series{labels: map[string]string{}, value: metric.GetUntyped().GetValue()}
			for _, label := range metric.GetLabel() {
				s.labels[label.GetName()] = label.GetValue()
			}
			if s.value >= 0 && s.value <= largest { // NaN is neither
				families[plain(name)] = append(families[plain(name)], s)
			}
		}
	}
	for name, f := range families {
		families[name] = f.oncePerEngine()
	}
	return families
}

// oncePerEngine keeps the largest of the series that differ only in the rank of a shard.
// SGLang's shards work on the same requests, and each can publish them. Only dp_rank tells engines apart.
func (f family) oncePerEngine() family {
	engines := map[string]series{}
	for _, s := range f {
		maps.DeleteFunc(s.labels, func(label, _ string) bool {
			return strings.HasSuffix(label, "_rank") && !strings.HasSuffix(label, "dp_rank")
		})
		engine := fmt.Sprintf("%q", s.labels)
		if s.value >= engines[engine].value {
			engines[engine] = s
		}
	}
	once := make(family, 0, len(engines))
	for _, engine := range slices.Sorted(maps.Keys(engines)) { // the order of a sum decides its last digit
		once = append(once, engines[engine])
	}
	return once
}

// totals leaves out SGLang's counts by priority, which stand beside their total.
func (f family) totals() family {
	if totals := filter(f, func(s series) bool { return s.labels["priority"] == "" }); len(totals) > 0 {
		return totals
	}
	return f
}

// where keeps the series in which a label starts with the prefix.
func (f family) where(label, prefix string) family {
	return filter(f, func(s series) bool { return strings.HasPrefix(s.labels[label], prefix) })
}

// sum is nil if there is no series.
func (f family) sum() (total *float64) {
	for _, s := range f {
		total = plus(total, &s.value)
	}
	return total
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

// orZero takes an unknown figure for none.
func orZero(figure *float64) float64 {
	if figure == nil {
		return 0
	}
	return *figure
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
