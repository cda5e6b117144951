package dashboard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// maxTroubles is how many servers are listed for their slow or cut links.
const maxTroubles = 4

// network returns the pictures of a model's network. They are worked out once for each publication.
func (v visit) network(m *judge.Model) *templates.Network {
	network, _ := httpx.Keep(v.view.Cache, httpx.Key{Route: "network", Name: m.Prefix}, func() (*templates.Network, error) {
		n := &templates.Network{Route: m.TimedRoute(), Pings: m.Pings()}
		n.Troubles, n.MoreFaults = troubles(n.Pings)
		if g := v.view.Geography(m); g != nil {
			n.HasMap, n.Unplaced = true, g.Unplaced
			for _, c := range g.Countries {
				n.Countries = append(n.Countries, templates.Country(c))
			}
		}
		return n, nil
	})
	return network
}

// troubles gathers the faulty links around the servers that they have in common, since one bad server makes many.
// It also returns how many links are left over.
func troubles(pings judge.Pings) (list []templates.Trouble, more int) {
	faults, rest := slices.Clone(pings.Faults()), slices.Clone(pings.All)
	for len(faults) > 0 && len(list) < maxTroubles {
		id := mostAtFault(faults)
		touches := func(p judge.Ping) bool { return p.From == id || p.To == id }
		t := templates.Trouble{PeerID: id}
		for _, p := range rest {
			if touches(p) {
				t.Pings = append(t.Pings, p)
			}
		}
		list, faults, rest = append(list, t), slices.DeleteFunc(faults, touches), slices.DeleteFunc(rest, touches)
	}
	return list, len(faults)
}

// mostAtFault returns the server with most links as bad as the worst, and of equals the one that is pinged.
func mostAtFault(faults []judge.Ping) string {
	type tally struct{ links, pinged int }
	tallies := map[string]tally{}
	for _, p := range faults[:judge.CountPings(faults, faults[0].Quality)] {
		tallies[p.To] = tally{tallies[p.To].links + 1, tallies[p.To].pinged + 1}
		tallies[p.From] = tally{tallies[p.From].links + 1, tallies[p.From].pinged}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(tallies)), func(a, b string) int {
		return cmp.Or(tallies[a].links-tallies[b].links, tallies[a].pinged-tallies[b].pinged, strings.Compare(b, a))
	})
}
