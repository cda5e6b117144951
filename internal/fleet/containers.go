package fleet

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

const (
	// refreshPeriod is how old the Report's view of expiries, statistics and other instances' containers can get.
	refreshPeriod = 5 * time.Second
	// warmUp is the time that live containers get to report again to a registry that has lost them.
	// ClearML's client reports every 30 s, and backs off for up to 120 s.
	warmUp = 150 * time.Second
)

// watchContainers copies the public tenants' containers from the registry into the Report.
func (f *Fleet) watchContainers(ctx context.Context) {
	var known map[string][]clearml.Container
	var knownGeneration string
	var failedAt time.Time
	for {
		old := f.Report()
		view := Report{ContainersKnown: true, Awaited: old.Awaited, Warming: old.Warming && time.Since(old.started) < warmUp}
		read, generation, err := f.readContainers(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			failedAt = time.Now()
			view = *old
			view.ContainersStale = true
		default:
			if known != nil && generation != knownGeneration {
				failedAt = time.Now()
			}
			// A container is not gone because Redis lost it, or was away when it reported.
			if time.Since(failedAt) < warmUp {
				view.Warming = true
				keepMissing(read, known)
			}
			known, knownGeneration = read, generation
			view.Loading, view.Endpoints = groupByEndpoint(read)
			keepUpSince(view.Endpoints, slices.Concat(old.Awaited, old.Endpoints))
			earlier := slices.Concat(old.Endpoints, old.Down)
			if !view.Warming {
				earlier, view.Awaited = append(earlier, old.Awaited...), nil
			}
			view.Down = downEndpoints(earlier, view.Endpoints, view.Awaited, time.Now())
		}
		f.publishContainers(old, &view)

		due := time.Now().Add(refreshPeriod)
		if !sleep(ctx, changePause) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-f.moved:
		case <-time.After(refreshPeriod - changePause):
		}
		if time.Since(due) > refreshPeriod { // the monitor stood still, and took no reports meanwhile
			failedAt = time.Now()
		}
	}
}

func (f *Fleet) publishContainers(old, view *Report) {
	edit := func(r *Report) {
		r.ContainersKnown, r.ContainersStale, r.Warming = view.ContainersKnown, view.ContainersStale, view.Warming
		r.Loading, r.Endpoints, r.Down = view.Loading, view.Endpoints, view.Down
		r.Awaited = view.Awaited
	}
	edited := *old
	if edit(&edited); !reflect.DeepEqual(&edited, old) {
		f.publish(edit)
	}
}

func (f *Fleet) readContainers(ctx context.Context) (byTenant map[string][]clearml.Container, generations string, err error) {
	byTenant = map[string][]clearml.Container{}
	for _, tenant := range f.publicTenants {
		containers, generation, err := f.serving.Containers(ctx, tenant)
		if err != nil {
			return nil, "", err
		}
		byTenant[tenant], generations = containers, generations+generation
	}
	return byTenant, generations, nil
}

// keepMissing adds to read the containers that only known has.
func keepMissing(read, known map[string][]clearml.Container) {
	for tenant, containers := range known {
		listed := map[string]bool{}
		for _, c := range read[tenant] {
			listed[c.ID] = true
		}
		for _, c := range containers {
			if !listed[c.ID] {
				read[tenant] = append(read[tenant], c)
			}
		}
	}
}

func groupByEndpoint(byTenant map[string][]clearml.Container) (loading []Instance, endpoints []Endpoint) {
	for tenant, containers := range byTenant {
		waiting, groups := clearml.Group(containers)
		loading = append(loading, instances(tenant, waiting)...)
		for _, group := range groups {
			group = withoutReplaced(group)
			first, stats := group[0], Stats(group.Stats())
			stats.RequestsPerMin = nil // ClearML's is the mean
			for _, c := range group {
				stats.RequestsPerMin = plus(stats.RequestsPerMin, c.RequestsPerMin)
			}
			endpoints = append(endpoints, Endpoint{
				ID: clearml.EndpointID(tenant, first.URL), Tenant: tenant, Name: sanitize.Words(first.EndpointName), Model: sanitize.Words(first.ModelName),
				URL: sanitize.Words(shownURL(first.URL)), Stats: stats, LastUpdate: group.LastUpdate(),
				Instances: instances(tenant, group), Replica: first.ID,
				UpSince: slices.MinFunc(group, func(a, b clearml.Container) int { return a.RegisteredAt.Compare(b.RegisteredAt) }).RegisteredAt,
			})
		}
	}
	slices.SortFunc(loading, func(a, b Instance) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Tenant, b.Tenant)) })
	slices.SortFunc(endpoints, func(a, b Endpoint) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return loading, endpoints
}

// withoutReplaced leaves out each container that fell silent as a new one began, though it has not expired yet.
func withoutReplaced(group clearml.Endpoint) clearml.Endpoint {
	const missedReport = 45 * time.Second // ClearML's client reports every 30 s
	heirs, latest := slices.Clone(group), group.LastUpdate()
	return filter(group, func(old clearml.Container) bool {
		if latest.Sub(old.LastUpdate) < missedReport {
			return true
		}
		i := slices.IndexFunc(heirs, func(heir clearml.Container) bool {
			began := heir.RegisteredAt.After(old.RegisteredAt) && heir.RegisteredAt.After(old.LastUpdate.Add(-handover))
			return began && heir.LastUpdate.Sub(heir.RegisteredAt) >= missedReport && heir.LastUpdate.Sub(old.LastUpdate) >= missedReport
		})
		if i >= 0 {
			heirs = slices.Delete(heirs, i, i+1)
		}
		return i < 0
	})
}

func instances(tenant string, containers []clearml.Container) []Instance {
	list := make([]Instance, len(containers))
	for i, c := range containers {
		list[i] = Instance{
			ID: c.ID, Tenant: tenant, Endpoint: sanitize.Words(c.EndpointName), Model: sanitize.Words(c.ModelName),
			Stats: Stats(c.Stats), CPUs: c.CPUs, GPUs: c.GPUs,
			RegisteredAt: c.RegisteredAt, LastUpdate: c.LastUpdate, ExpiresAt: c.ExpiresAt(), neverRegistered: c.Automatic,
		}
		if c.ModelVersion != nil {
			list[i].ModelVersion = sanitize.Words(*c.ModelVersion)
		}
	}
	return list
}
