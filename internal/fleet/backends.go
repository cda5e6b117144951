package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// watchBackend polls the ith configured backend. Each has its own goroutine, so none can delay another.
func (f *Fleet) watchBackend(ctx context.Context, i int) {
	config := f.config.Backends[i]
	prober := newProber(config, f.config.Timeout)
	ticks := time.Tick(f.config.Period())
	var warned []string
	for {
		seen := prober.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		unmatched := addAliases(seen.models, config.Aliases)
		var before, after Backend
		f.publish(func(r *Report) {
			before = f.backends[i]
			after = before.updated(seen, config.Size, r.At)
			f.backends[i] = after
			r.Backends = f.listing()
		}, backendChanges)

		f.logChange(before, after)
		if seen.state == Online && !slices.Equal(unmatched, warned) {
			if warned = unmatched; len(unmatched) > 0 {
				f.options.Log.Warn("aliases name no model of this backend; write each as ALIAS: MODEL_ID", "backend", after.Label(), "aliases", unmatched)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (b Backend) updated(seen outcome, configured Size, now time.Time) Backend {
	if seen.state != b.State || !b.Polled() {
		b.Since = now
	}
	b.State, b.Reason, b.Kind, b.CheckedAt, b.Latency = seen.state, seen.reason, cmp.Or(seen.kind, b.Kind), now, seen.latency
	if seen.state == Online {
		var largest Size
		for _, m := range seen.models {
			largest = max(largest, m.Size)
		}
		b.Models, b.Size = seen.models, cmp.Or(configured, largest)
	}
	return b
}

func (f *Fleet) logChange(before, after Backend) {
	wasDown := before.Polled() && before.State == Offline
	switch {
	case after.State == Offline && !wasDown:
		f.options.Log.Warn("backend is offline", "backend", after.Label(), "url", after.URL, "reason", after.Reason)
	case after.State != Offline && wasDown:
		f.options.Log.Info("backend answers again", "backend", after.Label(), "url", after.URL, "state", after.State)
	}
}

// listing returns the backends in the Report's order. Ties keep the configured order.
func (f *Fleet) listing() []Backend {
	listed := slices.Clone(f.backends)
	slices.SortStableFunc(listed, func(a, b Backend) int {
		switch {
		case a.State == Online && b.State != Online:
			return -1
		case a.State != Online && b.State == Online:
			return 1
		case a.State == Online && f.config.PrioritizeBySize && a.Size != b.Size:
			return cmp.Compare(b.Size, a.Size)
		}
		return cmp.Compare(a.Priority, b.Priority)
	})
	return listed
}
