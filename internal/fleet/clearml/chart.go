package clearml

import (
	"context"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet/sample"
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

// Charts returns the metrics that an endpoint reported in the span up to now.
// Unlike ClearML's call, it never takes a missing value for zero.
func (s *Service) Charts(ctx context.Context, tenant, endpointID string, span time.Duration) ([]Chart, error) {
	now := time.Now()
	// In a step of whole minutes, every container that reports each 30 s has a sample, or else none has.
	step := max((span/chartSteps + time.Minute - 1).Truncate(time.Minute), time.Minute)
	interval := int64(step / time.Second)
	q := query{
		tenant: tenant, endpoint: endpointID, metrics: metrics,
		from: now.Add(-span).Unix() / interval * interval, to: now.Unix(), interval: interval,
	}
	points, previous := map[sample.Metric][]Point{}, 0
	err := s.eachBucket(ctx, q, func(start int64, b bucket) error {
		// Until every container has reported in the present step, a sum would show a false drop.
		if start+interval > q.to && len(b) < previous {
			return nil
		}
		previous = len(b)
		for i, m := range metrics {
			var containers tally
			for _, tallies := range b {
				if tallies[i].count > 0 {
					containers.add(m.ofContainer(tallies[i]))
				}
			}
			if containers.count > 0 {
				points[m.Metric] = append(points[m.Metric], Point{time.Unix(start, 0), m.ofEndpoint(containers)})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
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
