package metrics

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// exposition collects samples by family, in any order.
type exposition map[string]*dto.MetricFamily

// add records a sample. Labels are names and values in turn.
func (e exposition) add(name, help string, sample *dto.Metric, kind dto.MetricType, labels []string) {
	if e[name] == nil {
		e[name] = &dto.MetricFamily{Name: &name, Help: &help, Type: &kind}
	}
	for pair := range slices.Chunk(labels, 2) {
		sample.Label = append(sample.Label, &dto.LabelPair{Name: &pair[0], Value: new(strings.ToValidUTF8(pair[1], "\uFFFD"))})
	}
	e[name].Metric = append(e[name].Metric, sample)
}

// gauge records a sample of one of our own series.
func (e exposition) gauge(name, help string, value float64, labels ...string) {
	e.add("swarmvitals_"+name, help, &dto.Metric{Gauge: &dto.Gauge{Value: &value}}, dto.MetricType_GAUGE, labels)
}

// merge moves the samples of another exposition into e, with the label swarm unless that name is empty, and returns e.
func (e exposition) merge(from exposition, swarm string) exposition {
	for name, family := range from {
		for _, sample := range family.Metric {
			if swarm != "" {
				sample.Label = append(sample.Label, &dto.LabelPair{Name: new("swarm"), Value: &swarm})
			}
		}
		if e[name] == nil {
			e[name] = family
		} else {
			e[name].Metric = append(e[name].Metric, family.Metric...)
		}
	}
	return e
}

func (e exposition) counter(name, help string, value float64) {
	e.add("swarmvitals_"+name, help, &dto.Metric{Counter: &dto.Counter{Value: &value}}, dto.MetricType_COUNTER, nil)
}

func (e exposition) write(out io.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if _, err := expfmt.MetricFamilyToText(out, e[name]); err != nil {
			return err
		}
	}
	return nil
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// clip shortens announced text for a label.
func clip(text string) string { return fmt.Sprintf("%.64s", text) }
