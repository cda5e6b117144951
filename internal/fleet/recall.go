package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// recallTimeout is how long a start waits for the history.
const recallTimeout = 10 * time.Second

// Past is what a new Fleet asks of the history.
type Past interface {
	Baseline(context.Context, subject.Source) (subject.Baseline, error)
	LastObserved(context.Context, subject.Subject) (time.Time, error)
	IDsOf(ctx context.Context, kind subject.Kind, name string) ([]string, error)
}

// recall identifies the backends, first by these claims. It takes from the history what a restart must not lose:
// a stall, a failed trial, what is usual, and the models and endpoints whose absence would otherwise go unnoticed.
func (f *Fleet) recall(claims []claim, report *Report) error {
	if f.options.Past == nil {
		identify(f.backends, claims)
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), recallTimeout)
	defer cancel()
	past := readPast(ctx, f.options.Past)
	identify(f.backends, append(claims, past.claims(ctx)...))
	recent := report.At.Sub(past.seenAt) < listedFor
	for i := range f.backends {
		b := &f.backends[i]
		known := past.Backends[b.Hash]
		if known.Place != "" && known.Place != b.place { // all else was seen of another server
			known = knownBackend{Models: known.Models, Gone: known.Gone}
		}
		b.gauges = recallGauges(known.Gauges, past.seenAt)
		if recent {
			b.recall(known)
		}
	}
	if recent && report.Serving {
		report.Awaited = f.recallEndpoints(past.Endpoints)
		report.Down = downEndpoints(f.recallEndpoints(past.Down), nil, report.Awaited, report.At)
	}
	return past.err
}

// recorded is what the history has of the fleet. After the first error, it asks no more.
type recorded struct {
	facts
	history Past
	seenAt  time.Time
	err     error
}

func readPast(ctx context.Context, history Past) *recorded {
	baseline, err := history.Baseline(ctx, subject.Fleet)
	return &recorded{facts: subject.Facts[facts](baseline), history: history, seenAt: baseline.SeenAt, err: err}
}

// claims goes by a backend's name, then by where it last was, and then by the spellings of its URL.
func (r *recorded) claims(ctx context.Context) []claim {
	atPlace := func(b Backend, hashes []string) []string {
		return filter(hashes, func(hash string) bool { return r.Backends[hash].Place == b.place })
	}
	byName := func(b Backend) string {
		var named []string
		if b.Name != "" && r.err == nil {
			named, r.err = r.history.IDsOf(ctx, subject.BackendKind, b.Name)
		}
		// Two names can differ only in their letter case, which the history ignores.
		return r.latest(ctx, append(atPlace(b, named), named...))
	}
	listed := slices.Sorted(maps.Keys(r.Backends))
	return []claim{
		byName,
		func(b Backend) string { return r.latest(ctx, atPlace(b, listed)) },
		func(b Backend) string { return r.latest(ctx, b.Hashes) },
	}
}

// latest returns the one of the hashes that was last recorded, if any was.
func (r *recorded) latest(ctx context.Context, hashes []string) (last string) {
	if i := slices.IndexFunc(hashes, func(hash string) bool { return r.Backends[hash].State != "" }); i >= 0 {
		return hashes[i]
	}
	var lastSeen, seen time.Time
	for _, hash := range hashes {
		if r.err != nil {
			break
		}
		if seen, r.err = r.history.LastObserved(ctx, subject.Backend(hash)); seen.After(lastSeen) {
			last, lastSeen = hash, seen
		}
	}
	return last
}

func (b *Backend) recall(known knownBackend) {
	if known.StalledAt != nil {
		b.meter = loadMeter{last: loadReading{progress: known.StalledAt}, stuck: stallPolls}
	}
	if t := known.FailedTrial; t != nil && b.Trial.Period > 0 { // it stands until the first new trial ends
		b.Trial.Outcome, b.Trial.Model, b.Trial.Reason, b.Trial.TimedOut = judge.Failed, t.Model, t.Reason, t.TimedOut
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
