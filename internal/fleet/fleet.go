package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

// changePause is the least time between two calls of OnChange, and between two readings of the registry.
const changePause = time.Second

// Options connects a Fleet to the rest of the monitor. Every field can be left empty.
type Options struct {
	Log *slog.Logger
	// History takes the containers' samples.
	History sample.History
	// Past gives back what was recorded before this Fleet started.
	Past Past
	// Redis shares containers and turns between instances. Its client must honour deadlines.
	Redis redis.UniversalClient
	// Swarm names this monitor's keys in Redis.
	Swarm string
	// Previous is the Fleet that this one will replace at a reload. It can still be running.
	Previous *Fleet
	// OnChange gets the first Report and then, at most once a second, the newest one.
	OnChange func(*Report)
	// OnLists is called after OnChange, and also every few seconds while nothing changes, to show that the fleet is watched.
	OnLists func(subject.Lists)
}

// Fleet polls backends and takes containers' reports.
type Fleet struct {
	config  Config
	options Options
	turns   *roundRobin
	// controls tell the monitor's own trouble from a backend's.
	controls *blame.Watch
	// serving is nil unless it is configured.
	serving       *clearml.Service
	publicTenants []string
	charts        *chartCache

	report         atomic.Pointer[Report]
	changed, moved signal

	// mu orders the making of Reports, and guards what follows.
	mu sync.Mutex
	// backends is in configured order.
	backends []Backend
}

// New returns a Fleet whose backends are all offline until Run has polled them.
func New(config Config, options Options) (*Fleet, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	previous := cmp.Or(options.Previous, &Fleet{})
	options.Previous = nil // or each would keep all earlier ones alive
	keyPrefix := "swarmvitals:" + url.QueryEscape(cmp.Or(options.Swarm, "default")) + ":fleet:"
	f := &Fleet{
		config: config, options: options,
		turns:         &roundRobin{redis: options.Redis, prefix: keyPrefix, log: options.Log},
		controls:      cmp.Or(previous.controls, &blame.Watch{}),
		charts:        newChartCache(),
		publicTenants: config.Serving.PublicTenants(),
		changed:       make(signal, 1), moved: make(signal, 1),
	}
	now := time.Now()
	for _, b := range config.Backends {
		f.backends = append(f.backends, Backend{
			URL: shownURL(b.URL), Hashes: urlHashes(b.URL), place: shortHash(rootURL(b.URL)),
			Name: strings.TrimSpace(b.Name), Priority: b.Priority, Size: b.Size,
			State: Offline, Reason: "not polled yet", Since: now, Kind: b.Kind, Trial: Trial{Period: b.TrialPeriod},
		})
	}
	if config.Serving.Enabled() {
		f.serving = clearml.New(config.Serving, clearml.Options{
			Log: options.Log, History: options.History, Redis: options.Redis, KeyPrefix: keyPrefix, Previous: previous.serving,
			Moved: func(tenant string) {
				if slices.Contains(f.publicTenants, tenant) {
					f.moved.raise()
				}
			},
		})
	}
	// Redis too may have lost the containers, or let them expire, while no monitor ran.
	enabled := f.serving != nil
	report := &Report{At: now, Serving: enabled, ContainersKnown: enabled && options.Redis == nil, Warming: enabled, started: now}
	if err := f.recall(previous.claims(), report); err != nil {
		options.Log.Warn("cannot read the fleet's past, so it starts without", "error", err)
	}
	if previous.Report() != nil {
		f.takeOver(previous, report)
	}
	report.Backends = f.listing()
	f.report.Store(report)
	f.changed.raise()
	return f, nil
}

// Report returns the newest Report without waiting. It is the same pointer until something changes.
func (f *Fleet) Report() *Report { return f.report.Load() }

// IsCall reports whether a path has the form of a ClearML call, known to Handler or not.
func IsCall(path string) bool { return clearml.IsCall(path) }

// Handler answers ClearML's calls, and is nil unless they are configured.
// Failed logins are counted against the address that client gives.
func (f *Fleet) Handler(client func(*http.Request) netip.Addr) http.Handler {
	if f.serving == nil {
		return nil
	}
	return f.serving.Handler(client)
}

// Run keeps the Report current, and returns once ctx has ended and its work has stopped.
func (f *Fleet) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for i := range f.config.Backends {
		workers.Go(func() { f.watchBackend(ctx, i) })
	}
	if f.serving != nil {
		workers.Go(func() { f.watchContainers(ctx) })
	}
	if f.options.Redis != nil {
		workers.Go(func() { f.turns.watch(ctx) })
	}
	f.announce(ctx)
}

// publish replaces the Report with an edited copy. Edit runs under f.mu.
func (f *Fleet) publish(edit func(*Report)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	after := *f.Report()
	after.At = time.Now()
	edit(&after)
	f.report.Store(&after)
	f.changed.raise()
}

// signal wakes one goroutine, once, however often it is raised meanwhile.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
