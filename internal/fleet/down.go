package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// maxDown bounds the endpoints that stay listed without a container, since an autoscaler leaves many behind.
const maxDown = 200

// downEndpoints returns those of the earlier endpoints, up or down, that are not up now and have not been down for too long.
func downEndpoints(earlier, up []Endpoint, now time.Time) []Endpoint {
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
				down[i].Replaced = down[i].Replaced || slices.ContainsFunc(other.Instances, e.replacedBy)
			}
		}
	}
	return down
}

// replicaOf reports whether two endpoints differ only in their URL.
func (e Endpoint) replicaOf(other Endpoint) bool {
	return e.ID != other.ID && e.Name != "" && e.Tenant == other.Tenant && strings.EqualFold(e.Name, other.Name)
}

// replacedBy reports whether a container started after the endpoint went down, or around its last report,
// as in a rolling update. One that started about when the endpoint did is a peer, and no replacement.
func (e Endpoint) replacedBy(i Instance) bool {
	const around = 2 * time.Minute
	started := i.startedAt()
	return started.After(e.DownSince) || started.After(cmp.Or(e.LastUpdate, e.DownSince).Add(-around)) && started.After(e.UpSince.Add(around))
}

// startedAt goes by the container's uptime too, because a restart of the monitor makes every container register anew.
func (i Instance) startedAt() time.Time {
	if i.UptimeSec != nil && *i.UptimeSec > int64(i.LastUpdate.Sub(i.RegisteredAt)/time.Second) {
		return time.Unix(i.LastUpdate.Unix()-*i.UptimeSec, 0)
	}
	return i.RegisteredAt
}
