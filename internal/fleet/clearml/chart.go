package clearml

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

const chartSteps = 120

// Chart is one metric of an endpoint, over all its containers.
type Chart struct {
	Metric sample.Metric
	// Title includes the unit.
	Title    string
	From, To time.Time
	Step     time.Duration
	// Points is never empty. It leaves out the steps in which no container reported the metric.
	Points []Point
}

// Point is a Chart's value for the step that starts at Time.
type Point struct {
	Time  time.Time
	Value float64
}

// Charts returns the metrics that an endpoint reported in the span up to now; live has its present containers' IDs.
// Unlike ClearML's call, it never takes a missing value for zero, counts each GPU alike,
// and counts a container and its replacement as one.
func (s *Service) Charts(ctx context.Context, tenant, endpointID string, span time.Duration, live ...string) ([]Chart, error) {
	now := time.Now()
	// In a step of whole minutes, every container that reports each 30 s has a sample, or else none has.
	step := max((span/chartSteps + time.Minute - 1).Truncate(time.Minute), time.Minute)
	interval := int64(step / time.Second)
	q := query{
		tenant: tenant, endpoint: endpointID, metrics: metrics, value: valueOverAllCards,
		from: now.Add(-span).Unix() / interval * interval, to: now.Unix(), interval: interval,
	}
	points, seen := map[sample.Metric][]Point{}, map[string]bool{}
	// A step is held until the next one shows which of its containers went on.
	var held bucket
	var heldStart int64
	var countBefore int
	plot := func(goesOn func(id string) bool) {
		counted := held.withoutReplaced(seen, goesOn)
		// Until every container has reported in the present step, a sum would show a false drop.
		if heldStart+interval <= q.to || len(counted) >= countBefore {
			addPoints(points, time.Unix(heldStart, 0), counted)
		}
		for id := range held {
			seen[id] = true
		}
		countBefore = len(counted)
	}
	err := s.eachBucket(ctx, q, func(start int64, next bucket) error {
		plot(func(id string) bool { return next[id] != nil })
		held, heldStart = next, start
		return nil
	})
	if err != nil {
		return nil, err
	}
	plot(func(id string) bool { return slices.Contains(live, id) })

	// ClearML calls used or free memory alone the total.
	if points[sample.RAMUsed] == nil || points[sample.RAMFree] == nil {
		delete(points, sample.RAMTotal)
	}
	if points[sample.GPURAMUsed] == nil || points[sample.GPURAMFree] == nil {
		delete(points, sample.GPURAMTotal)
	}
	charts := make([]Chart, len(metrics))
	for i, m := range metrics {
		charts[i] = Chart{m.Metric, m.title, time.Unix(q.from, 0), now, step, points[m.Metric]}
	}
	return slices.DeleteFunc(charts, func(c Chart) bool { return len(c.Points) == 0 }), nil
}

func addPoints(points map[sample.Metric][]Point, at time.Time, containers []*containerSamples) {
	for i, m := range metrics {
		var values tally
		for _, c := range containers {
			if c.tallies[i].count == 0 {
				continue
			}
			weight := c.weight(m.Metric)
			values.sum += float64(weight) * m.ofContainer(c.tallies[i])
			values.count += weight
		}
		if values.count > 0 {
			points[m.Metric] = append(points[m.Metric], Point{at, m.ofEndpoint(values)})
		}
	}
}

// weight is how many processors a container's load is the mean of. Its other metrics count once.
func (c *containerSamples) weight(of sample.Metric) int {
	counter := map[sample.Metric]sample.Metric{sample.CPUUtil: sample.CPUCount, sample.GPUUtil: sample.GPUCount}[of]
	if i := slices.IndexFunc(metrics, func(m metric) bool { return m.Metric == counter }); i >= 0 {
		return max(int(c.tallies[i].max), 1)
	}
	return 1
}

// valueOverAllCards turns the stored mean of a container's GPU memory into the sum.
// Samples from before the cards were counted go by the number of GPUs that gave a load.
func valueOverAllCards(s sample.Sample, m sample.Metric) (float64, bool) {
	value, reported := s.Values[m]
	if m == sample.GPURAMTotal || m == sample.GPURAMUsed || m == sample.GPURAMFree {
		value *= cmp.Or(s.Values[sample.GPURAMCards], s.Values[sample.GPUCount], 1)
	}
	return value, reported
}

// withoutReplaced returns the step's containers, less one that ended in it for each that began in its place.
// Seen has the containers of earlier steps.
func (b bucket) withoutReplaced(seen map[string]bool, goesOn func(id string) bool) []*containerSamples {
	ids := slices.SortedFunc(maps.Keys(b), func(x, y string) int { return cmp.Or(b[x].first.Compare(b[y].first), cmp.Compare(x, y)) })
	newcomers := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return seen[id] })
	var kept []*containerSamples
	for _, id := range ids {
		heir := -1
		if !goesOn(id) {
			// A rolling update starts the new container first, so one that stays need not have waited.
			heir = slices.IndexFunc(newcomers, func(other string) bool { return b[other].first.After(b[id].last) || seen[id] && goesOn(other) })
		}
		if heir < 0 {
			kept = append(kept, b[id])
		} else {
			newcomers = slices.Delete(newcomers, heir, heir+1)
		}
	}
	return kept
}
