package metrics

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/judge"
)

// maxVersionSeries is how many versions are named. Rarer ones are added up as "other".
const maxVersionSeries = 50

// v1 records a sample of one of the Python monitor's series, which have no type.
func (e exposition) v1(name, help string, value float64, labels ...string) {
	e.add(name, help, &dto.Metric{Untyped: &dto.Untyped{Value: &value}}, dto.MetricType_UNTYPED, labels)
}

func (e exposition) v1Servers(models []judge.Model) {
	var pinging, relayed, allPings float64
	var finite []float64
	versions := map[string]int{}
	for i := range models {
		for _, s := range models[i].Servers {
			pinging += oneIf(s.Info.NextPings != nil)
			relayed += oneIf(s.Info.UsingRelay != nil && *s.Info.UsingRelay)
			allPings += float64(len(s.Info.NextPings))
			for _, seconds := range s.Info.NextPings {
				if !math.IsInf(seconds, 0) {
					finite = append(finite, seconds)
				}
			}
			if version := s.Info.Version; version != nil && *version != "" {
				versions[clip(*version)]++
			}
		}
	}
	e.v1("servers_num_total", "Spans that announce pings.", pinging)
	e.v1("servers_num_relay", "Spans that use a relay.", relayed)
	e.v1Versions(versions)
	if len(finite) == 0 {
		return
	}
	e.v1("peers_per_srv", "Pings for each span that announces any.", allPings/pinging)
	e.v1("pings_inf_share", "The share of pings that failed.", (allPings-float64(len(finite)))/allPings)
	slices.Sort(finite)
	for _, pct := range []int{25, 50, 75, 90, 95} {
		e.v1("ping_pct", "Percentiles of the pings that succeeded, in seconds.", percentile(finite, pct), "pct", strconv.Itoa(pct))
	}
}

func (e exposition) v1Versions(counts map[string]int) {
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	named := map[string]int{}
	for i, version := range commonest {
		if i < maxVersionSeries {
			named[version] += counts[version]
		} else {
			named["other"] += counts[version]
		}
	}
	for _, version := range slices.Sorted(maps.Keys(named)) {
		e.v1("server_version", "Spans by announced version.", float64(named[version]), "version_number", version)
	}
}

// percentile interpolates linearly, as NumPy does.
func percentile(sorted []float64, pct int) float64 {
	whole, fraction := math.Modf(float64((len(sorted)-1)*pct) / 100)
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + (above-below)*fraction
}

func (e exposition) v1Model(m *judge.Model) {
	total, byState, online := 0, map[judge.State]int{}, make([]int, m.NumBlocks)
	for _, s := range m.Servers {
		total += s.Len()
		byState[s.Listed] += s.Len()
		for block := s.Start; block < s.End && s.Listed == judge.Online; block++ {
			online[block]++
		}
	}
	e.v1("n_blocks", "The model's length.", float64(m.NumBlocks), "model", m.Prefix)
	e.v1("servers_num", "The model's spans.", float64(len(m.Servers)), "model", m.Prefix)
	e.v1("blocks_total", "Summed span lengths.", float64(total), "model", m.Prefix)
	e.v1("blocks_online_min", "The fewest online spans on any block.", float64(slices.Min(online)), "model", m.Prefix)
	for _, state := range []judge.State{judge.Online, judge.Joining, judge.Offline, judge.Unreachable} {
		e.v1("blocks", "Summed span lengths by state.", float64(byState[state]), "model", m.Prefix, "state", string(state))
	}
	e.v1Rate(m, "network", func(a *announce.Server) *float64 { return a.NetworkRPS })
	e.v1Rate(m, "inference", func(a *announce.Server) *float64 { return a.InferenceRPS })
	e.v1Rate(m, "forward", func(a *announce.Server) *float64 { return a.ForwardRPS })
}

func (e exposition) v1Rate(m *judge.Model, name string, announced func(*announce.Server) *float64) {
	total, blocks := 0.0, make([]float64, m.NumBlocks)
	for _, s := range m.Servers {
		if rate := announced(s.Info); rate != nil {
			total += *rate * float64(s.Len())
			for block := s.Start; block < s.End; block++ {
				blocks[block] += *rate
			}
		}
	}
	e.v1("rps_avg", "The mean over blocks of the summed rate of spans in any state.", total/float64(m.NumBlocks), "model", m.Prefix, "rps", name)
	e.v1("rps_min", "The minimum over blocks of the summed rate of spans in any state.", slices.Min(blocks), "model", m.Prefix, "rps", name)
}
