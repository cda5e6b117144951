package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxDown bounds the endpoints that stay listed without a container, since an autoscaler leaves many behind.
const maxDown = 200

// handover is how long before a container's last report its replacement can start.
const handover = 2 * time.Minute

// downEndpoints returns those of the earlier endpoints, up or down, that are not up now and have not been down for too long.
// Awaited has the endpoints that were up before a restart, and still have time to report.
func downEndpoints(earlier, up, awaited []Endpoint, now time.Time) []Endpoint {
	listed := map[string]bool{}
	for _, e := range up {
		listed[e.ID] = true
	}
	var down []Endpoint
	for _, e := range earlier {
		if e.DownSince = cmp.Or(e.DownSince, now); !listed[e.ID] && now.Sub(e.DownSince) < listedFor {
			e.Instances, e.Stats, listed[e.ID] = nil, Stats{}, true
			down = append(down, e)
		}
	}
	slices.SortFunc(down, func(a, b Endpoint) int { return cmp.Or(b.DownSince.Compare(a.DownSince), cmp.Compare(a.ID, b.ID)) })
	down = down[:min(len(down), maxDown)]
	for i, e := range down {
		down[i].LiveReplicas = 0
		for _, other := range up {
			if e.replicaOf(other) {
				down[i].LiveReplicas++
				down[i].Replaced = down[i].Replaced || e.replacedBy(other)
			}
		}
		down[i].ReplicasAwaited = down[i].LiveReplicas == 0 && slices.ContainsFunc(awaited, func(other Endpoint) bool { return !listed[other.ID] && e.replicaOf(other) })
	}
	return down
}

// replicaOf reports whether two endpoints differ only in their URL.
func (e Endpoint) replicaOf(other Endpoint) bool {
	return e.ID != other.ID && e.Name != "" && e.Tenant == other.Tenant && strings.EqualFold(e.Name, other.Name)
}

// replacedBy reports whether another came up after the endpoint went down, or around its last report, as in a rolling update.
// One that came up about when the endpoint did is its peer, and no replacement.
func (e Endpoint) replacedBy(other Endpoint) bool {
	up := other.UpSince
	return up.After(e.DownSince) || up.After(cmp.Or(e.LastUpdate, e.DownSince).Add(-handover)) && up.After(e.UpSince.Add(handover))
}

// keepUpSince gives endpoints back the time at which they came up, which their containers forget by registering anew.
func keepUpSince(up, earlier []Endpoint) {
	since := map[string]time.Time{}
	for _, e := range earlier {
		since[e.ID] = e.UpSince
	}
	for i, e := range up {
		up[i].UpSince = cmp.Or(since[e.ID], e.UpSince)
	}
}
