package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// recallTimeout is how long a start waits for the history.
const recallTimeout = 10 * time.Second

// Past is what a new Fleet asks of the history.
type Past interface {
	Baseline(context.Context, subject.Source) (subject.Baseline, error)
	LastObserved(context.Context, subject.Subject) (time.Time, error)
}

// recall takes from the history what a restart must not lose: each backend's hash, a stall, a failed trial,
// and the models and endpoints whose absence would otherwise go unnoticed.
func (f *Fleet) recall(past Past, report *Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), recallTimeout)
	defer cancel()
	baseline, err := past.Baseline(ctx, subject.Fleet)
	if err != nil {
		return err
	}
	known, recent := subject.Facts[facts](baseline), report.At.Sub(baseline.SeenAt) < listedFor
	for i := range f.backends {
		b := &f.backends[i]
		if b.Hash, err = recordedHash(ctx, past, known, b.Hashes); err != nil {
			return err
		}
		if recent {
			b.recall(known.Backends[b.Hash])
		}
	}
	if recent && report.Serving {
		f.awaited = f.recallEndpoints(known.Endpoints)
		report.Down = downEndpoints(f.recallEndpoints(known.Down), nil, f.awaited, report.At)
	}
	return nil
}

// recordedHash returns the one of a backend's hashes under which it was last recorded, or else the first.
func recordedHash(ctx context.Context, past Past, known facts, hashes []string) (string, error) {
	if i := slices.IndexFunc(hashes, func(hash string) bool { return known.Backends[hash].State != "" }); i >= 0 {
		return hashes[i], nil
	}
	recorded, latest := hashes[0], time.Time{}
	for _, hash := range hashes {
		seen, err := past.LastObserved(ctx, subject.Backend(hash))
		if err != nil {
			return hashes[0], err
		}
		if seen.After(latest) {
			recorded, latest = hash, seen
		}
	}
	return recorded, nil
}

func (b *Backend) recall(known knownBackend) {
	if known.StalledAt != nil {
		b.meter = loadMeter{last: loadReading{progress: known.StalledAt}, stuck: stallPolls}
	}
	if t := known.FailedTrial; t != nil && b.Trial.Period > 0 { // it stands until the first new trial ends
		b.Trial.Outcome, b.Trial.Model, b.Trial.Reason, b.Trial.TimedOut = health.Failed, t.Model, t.Reason, t.TimedOut
	}
	for _, id := range known.Models {
		b.recalled = append(b.recalled, Model{ID: id})
	}
	for _, id := range slices.Sorted(maps.Keys(known.Gone)) {
		b.recalled = append(b.recalled, Model{ID: id}.gone(known.Gone[id]))
	}
}

func (f *Fleet) recallEndpoints(known map[string]knownMember) (endpoints []Endpoint) {
	for id, m := range known {
		if slices.Contains(f.publicTenants, m.Tenant) {
			endpoints = append(endpoints, Endpoint{
				ID: id, Tenant: m.Tenant, Name: m.Name, Model: m.Model, Replica: m.Replica, UpSince: m.UpSince, DownSince: m.DownSince, Replaced: m.Replaced,
			})
		}
	}
	return endpoints
}
