package site

import (
	"cmp"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

// Country counts the servers of a model that the GeoIP file puts in one country.
type Country struct {
	Code    string `json:"country_code" doc:"ISO 3166-1 alpha-2."`
	Name    string `json:"country"`
	Servers int    `json:"servers" doc:"Those that have not said that they are offline."`
	Working int    `json:"working" doc:"Those of them that a client can count on."`
}

// Geography is where a model's servers are.
type Geography struct {
	Countries []Country `json:"countries" doc:"From the one with most servers."`
	Unplaced  int       `json:"unplaced" doc:"Servers with no known country, such as those behind relays or at private addresses."`
}

// Geography returns nil without a readable GeoIP file, or if addresses are hidden.
func (v *View) Geography(m *judge.Model) *Geography {
	if v.Locations == nil {
		return nil
	}
	g, byCode := &Geography{Countries: []Country{}}, map[string]Country{}
	for i := range m.Servers {
		s := &m.Servers[i]
		switch place := v.Locations[s.PeerID]; {
		case !s.State.Holds():
		case place.CountryCode == "":
			g.Unplaced++
		default:
			c := byCode[place.CountryCode]
			c.Code, c.Name, c.Servers = place.CountryCode, cmp.Or(place.Country, place.CountryCode), c.Servers+1
			if s.Works() {
				c.Working++
			}
			byCode[c.Code] = c
		}
	}
	g.Countries = slices.AppendSeq(g.Countries, maps.Values(byCode))
	slices.SortFunc(g.Countries, func(a, b Country) int { return cmp.Or(b.Servers-a.Servers, cmp.Compare(a.Code, b.Code)) })
	return g
}
