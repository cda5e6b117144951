package clearml

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

const (
	minInterval = 40
	maxDates    = 10_000
	// maxPoints bounds one reply, and maxSamples the reading for it.
	maxPoints  = 250_000
	maxSamples = 1_000_000
)

// ErrNoHistory means that no samples are kept.
var ErrNoHistory = errors.New("this monitor keeps no samples, because it runs with --history off")

var errTooMuch = invalid("the answer would be too large: ask for a shorter range or a longer interval, or turn instance_charts off")

type metric struct {
	sample.Metric
	title string
	// averaged is whether an endpoint's total is the mean of its containers, as opposed to their sum.
	averaged bool
}

var metrics = []metric{
	{sample.Requests, "Number of Requests", false},
	{sample.RequestsMin, "Requests per Minute", false},
	{sample.LatencyMS, "Average Latency (ms)", true},
	{sample.CPUCount, "CPU Count", false},
	{sample.GPUCount, "GPU Count", false},
	{sample.CPUUtil, "Average CPU Load (%)", true},
	{sample.GPUUtil, "Average GPU Utilization (%)", true},
	{sample.RAMTotal, "RAM Total (GB)", false},
	{sample.RAMUsed, "RAM Used (GB)", false},
	{sample.RAMFree, "RAM Free (GB)", false},
	{sample.GPURAMTotal, "GPU RAM Total (GB)", false},
	{sample.GPURAMUsed, "GPU RAM Used (GB)", false},
	{sample.GPURAMFree, "GPU RAM Free (GB)", false},
	{sample.NetworkRX, "Network Throughput RX (MBps)", false},
	{sample.NetworkTX, "Network Throughput TX (MBps)", false},
}

func findMetric(name sample.Metric) (metric, error) {
	names := make([]string, len(metrics))
	for i, m := range metrics {
		if m.Metric == name {
			return m, nil
		}
		names[i] = string(m.Metric)
	}
	return metric{}, invalid("metric_type must be one of %s", strings.Join(names, ", "))
}

// ofContainer gives one container's value for a bucket. Requests are a running total.
func (m metric) ofContainer(samples tally) float64 {
	if m.Metric == sample.Requests {
		return samples.max
	}
	return samples.mean()
}

func (m metric) ofEndpoint(containers tally) float64 {
	if m.averaged {
		return twoDecimals(containers.mean())
	}
	return twoDecimals(containers.sum)
}

// query asks for an endpoint's samples in buckets. Times are epoch seconds, and both ends count.
type query struct {
	tenant, endpoint   string
	from, to, interval int64
	metrics            []metric
	// value reads a metric from a sample, and says whether it counts.
	value func(sample.Sample, sample.Metric) (float64, bool)
}

// valueOrZero is ClearML's rule for a sample that lacks a metric.
func valueOrZero(s sample.Sample, m sample.Metric) (float64, bool) { return s.Values[m], true }

// bucket has each container with a sample in one interval.
type bucket map[string]*containerSamples

type containerSamples struct {
	first, last time.Time
	// tallies has one for each metric of the query.
	tallies []tally
}

// eachBucket visits the buckets that have samples, oldest first, without keeping them.
func (s *Service) eachBucket(ctx context.Context, q query, visit func(start int64, b bucket) error) error {
	if s.options.History == nil {
		return ErrNoHistory
	}
	// No sample lies far ahead, and a database need not be able to hold such a time.
	horizon := time.Now().Add(24 * time.Hour).Unix()
	from, to := time.Unix(min(q.from, horizon), 0), time.Unix(min(q.to, horizon)+1, 0)
	current, start, read := bucket{}, int64(0), 0
	err := s.options.History.EachSample(ctx, q.tenant, q.endpoint, from, to, func(next sample.Sample) error {
		if read++; read > maxSamples {
			return invalid("the range has over %d samples: ask for a shorter one", maxSamples)
		}
		nextStart := next.Time.Unix() / q.interval * q.interval
		if nextStart != start && len(current) > 0 {
			if err := visit(start, current); err != nil {
				return err
			}
			current = bucket{}
		}
		start = nextStart
		container := current[next.Container]
		if container == nil {
			container = &containerSamples{first: next.Time, tallies: make([]tally, len(q.metrics))}
			current[next.Container] = container
		}
		container.last = next.Time
		for i, m := range q.metrics {
			if value, counts := q.value(next, m.Metric); counts {
				container.tallies[i].add(value)
			}
		}
		return nil
	})
	if err != nil || len(current) == 0 {
		return err
	}
	return visit(start, current)
}

// series is one line of a ClearML chart. Dates are epoch milliseconds.
type series struct {
	Title  string    `json:"title"`
	Dates  []int64   `json:"dates"`
	Values []float64 `json:"values"`
}

func (s *Service) metricsHistory(ctx context.Context, r request) (any, error) {
	q, perInstance, err := r.historyQuery()
	if err != nil {
		return nil, err
	}
	m := q.metrics[0]
	totals, instances, starts, points := map[int64]float64{}, map[string]map[int64]float64{}, []int64{}, 0
	err = s.eachBucket(ctx, q, func(start int64, b bucket) error {
		var containers tally
		for id, container := range b {
			value := m.ofContainer(container.tallies[0])
			containers.add(value)
			if perInstance {
				if instances[id] == nil {
					instances[id] = map[int64]float64{}
				}
				instances[id][start] = twoDecimals(value)
				points++
			}
		}
		totals[start], starts = m.ofEndpoint(containers), append(starts, start)
		if len(starts) > maxDates || points > maxPoints {
			return errTooMuch
		}
		return nil
	})
	if errors.Is(err, ErrNoHistory) {
		return nil, refuse(http.StatusNotImplemented, 0, "No metrics history: %v", err)
	}
	if err != nil {
		return nil, err
	}
	if starts, err = q.shownBuckets(starts); err != nil {
		return nil, err
	}
	if len(starts)*len(instances) > maxPoints {
		return nil, errTooMuch
	}

	dates := make([]int64, len(starts))
	for i, start := range starts {
		dates[i] = start * 1000
	}
	line := func(title string, byStart map[int64]float64) series {
		values := make([]float64, len(starts))
		for i, start := range starts {
			values[i] = byStart[start]
		}
		return series{title, dates, values}
	}
	lines := map[string]series{}
	for id, byStart := range instances {
		lines[id] = line(id, byStart)
	}
	return map[string]any{"computed_interval": q.interval, "total": line(m.title, totals), "instances": lines}, nil
}

func (r request) historyQuery() (q query, perInstance bool, err error) {
	var fields struct {
		EndpointURL    *string       `json:"endpoint_url"`
		FromDate       *number       `json:"from_date"`
		ToDate         *number       `json:"to_date"`
		Interval       *number       `json:"interval"`
		MetricType     sample.Metric `json:"metric_type"`
		InstanceCharts *bool         `json:"instance_charts"`
	}
	if err := r.decode(&fields); err != nil {
		return q, false, err
	}
	switch {
	case fields.EndpointURL == nil:
		return q, false, invalid("endpoint_url is required")
	case fields.FromDate == nil || fields.ToDate == nil || *fields.FromDate < 0 || *fields.ToDate < 0:
		return q, false, invalid("from_date and to_date are required, in seconds since 1970")
	case fields.Interval == nil || *fields.Interval < 1:
		return q, false, invalid("interval is required, and must be at least 1")
	}
	m, err := findMetric(cmp.Or(fields.MetricType, sample.Requests))
	if err != nil {
		return q, false, err
	}
	q = query{
		tenant: r.Tenant, endpoint: EndpointID(r.Tenant, *fields.EndpointURL), metrics: []metric{m}, value: valueOrZero,
		from: int64(*fields.FromDate), to: int64(*fields.ToDate), interval: max(int64(*fields.Interval), minInterval),
	}
	if q.from >= q.to {
		return q, false, refuse(http.StatusBadRequest, subcodeFieldsValue, "from_date must be less than to_date")
	}
	return q, fields.InstanceCharts == nil || *fields.InstanceCharts, nil
}

// shownBuckets turns the starts of the buckets that have samples into those that ClearML lists.
func (q query) shownBuckets(starts []int64) ([]int64, error) {
	if len(starts) > 0 && q.metrics[0].Metric != sample.Requests {
		if (q.to-q.from)/q.interval > maxDates {
			return nil, errTooMuch
		}
		starts = nil
		for start := q.from / q.interval * q.interval; start <= q.to; start += q.interval {
			starts = append(starts, start)
		}
	}
	// A bucket that the range covers less than nine tenths of would look like a drop.
	return slices.DeleteFunc(starts, func(start int64) bool { return 10*(q.to-start) < 9*q.interval }), nil
}
