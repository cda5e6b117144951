package periodreport

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// PeriodReport is how a swarm and its fleet did over a period. Its tags are part of the API.
type PeriodReport struct {
	Since        time.Time      `json:"since"`
	Until        time.Time      `json:"until"`
	Models       []Record       `json:"models"`
	Bootstrap    []Record       `json:"bootstrap"`
	Backends     []Record       `json:"backends"`
	Endpoints    []Record       `json:"endpoints" doc:"An endpoint is down while no replica of its name has a container."`
	Servers      []Record       `json:"servers" doc:"Each peer ID that was in the swarm at some time in the period, from the one with most block-hours."`
	Contributors []Contribution `json:"contributors" doc:"The servers added up by public name, in the same order."`
	Outages      []Outage       `json:"outages" doc:"The newest 500 of the models, bootstrap peers, backends and endpoints. Each is given whole, even if it reaches beyond the period."`
	OutageCount  int            `json:"outage_count" doc:"How many of them there are in all."`
}

// Record is how one subject did.
type Record struct {
	Named
	Ratio         *float64 `json:"uptime" doc:"The part of the observed time that was up, from 0 to 1; null if none was observed."`
	Up            float64  `json:"up_seconds"`
	Down          float64  `json:"down_seconds"`
	Planned       float64  `json:"planned_seconds" doc:"The part of the downtime that was under planned work."`
	Unknown       float64  `json:"unknown_seconds"`
	Outages       int      `json:"outages"`
	Longest       float64  `json:"longest_outage_seconds" doc:"The most downtime that one outage had within the period."`
	Speed         *float64 `json:"tokens_per_second,omitempty" doc:"The mean estimate for a model's fastest route, which is 0 while it is broken."`
	MeasuredSpeed *float64 `json:"measured_tokens_per_second,omitempty" doc:"The mean of a model's trials of inference, over the time for which one held."`
	Servers       *float64 `json:"mean_servers,omitempty" doc:"The mean number of a model's online servers."`
	BlockHours    *float64 `json:"block_hours,omitempty" doc:"The blocks that a server served times the hours for which it was seen to work."`
	Use
	Alone     *float64       `json:"only_holder_seconds,omitempty" doc:"The time for which a server was the only working holder of some block."`
	AloneWith []subject.Span `json:"only_holder_of,omitempty" doc:"The blocks that it last held so."`

	Bucket history.Bucket `json:"-"`
}

// Use is how much clients used a model, as far as its servers' caches show. The monitor's own sessions do not count.
type Use struct {
	CacheUse *float64 `json:"cache_use,omitempty" doc:"The mean share of the cache that clients held on a model's fullest block, from 0 to 1."`
	Peak     *float64 `json:"peak_cache_use,omitempty" doc:"The highest such share."`
	NoRoom   *float64 `json:"no_room_seconds,omitempty" doc:"The time for which a whole model had no room for a session of 2,048 tokens."`
}

// Contribution is what the servers of one public name gave. Anyone can announce any name.
type Contribution struct {
	Name       string   `json:"name" doc:"Empty for a server without one, which has an entry of its own."`
	BlockHours float64  `json:"block_hours"`
	Share      float64  `json:"share" doc:"Of all block-hours, from 0 to 1."`
	PeerIDs    []string `json:"peer_ids"`
}

// Read makes the report that a policy lets be seen: of only some subjects, unless that is nil. Its errors are the history's.
func Read(ctx context.Context, h *history.History, period history.Period, only []subject.Subject, policy redact.Policy) (*PeriodReport, error) {
	totals, err := h.Totals(ctx, period, Kinds, swarm.Speed, swarm.MeasuredSpeed, swarm.Servers, swarm.CacheUse, swarm.PeakCacheUse, swarm.NoRoom)
	if err != nil {
		return nil, err
	}
	filter := history.OutageFilter{Period: period, Kinds: Services, Limit: history.MaxLimit}
	if only != nil {
		filter.Subjects, filter.Kinds = only, nil
		totals = slices.DeleteFunc(totals, func(t history.Total) bool { return !slices.Contains(only, t.Subject) })
	}
	outages, err := h.Outages(ctx, filter)
	if err != nil {
		return nil, err
	}
	// What a server served in the period can earn it its name, as what it serves now can.
	var served map[string]int
	if policy.HideNames && policy.NameMinBlocks > 0 {
		if served, err = h.MostBlocks(ctx, period); err != nil {
			return nil, err
		}
	}
	byKind := map[subject.Kind][]Record{}
	for _, kind := range Kinds {
		byKind[kind] = []Record{}
	}
	slices.SortFunc(totals, func(a, b history.Total) int {
		return cmp.Or(cmp.Compare(b.BlockHours, a.BlockHours), cmp.Compare(a.Subject.ID, b.Subject.ID))
	})
	for _, total := range totals {
		byKind[total.Subject.Kind] = append(byKind[total.Subject.Kind], newRecord(total, policy, served[total.Subject.ID]))
	}
	for _, kind := range []subject.Kind{subject.BackendKind, subject.EndpointKind} {
		slices.SortStableFunc(byKind[kind], func(a, b Record) int { return cmp.Compare(a.Name, b.Name) })
	}
	return &PeriodReport{
		Since: period.Since, Until: period.Until,
		Models: byKind[subject.ModelKind], Bootstrap: byKind[subject.BootstrapKind],
		Backends: byKind[subject.BackendKind], Endpoints: byKind[subject.EndpointKind],
		Servers: byKind[subject.PeerKind], Contributors: contributions(byKind[subject.PeerKind]),
		Outages: Outages(policy, outages.Outages), OutageCount: outages.Total,
	}, nil
}

func newRecord(t history.Total, policy redact.Policy, mostBlocks int) Record {
	policy.HideNames = policy.HideNames && !policy.Earns(judge.Online, mostBlocks)
	r := Record{
		Named: Named{t.Subject.ID, t.Subject.Kind, policy.SubjectName(t.Subject, t.Name)}, Bucket: t.Bucket,
		Up: t.Up.Seconds(), Down: t.Down.Seconds(), Planned: t.Planned.Seconds(), Unknown: t.Unknown.Seconds(),
		Outages: t.Outages, Longest: t.Longest.Seconds(),
		Speed: t.Means.Of(swarm.Speed), MeasuredSpeed: t.Means.Of(swarm.MeasuredSpeed), Servers: t.Means.Of(swarm.Servers),
		Use: Use{CacheUse: t.Means.Of(swarm.CacheUse), Peak: t.Means.Of(swarm.PeakCacheUse)},
	}
	if share, known := t.Means[swarm.NoRoom]; known {
		r.NoRoom = new(share * t.Known[swarm.NoRoom].Seconds())
	}
	if ratio, known := t.Ratio(); known {
		r.Ratio = &ratio
	}
	if t.Subject.Kind == subject.PeerKind {
		r.BlockHours, r.Alone, r.AloneWith = &t.BlockHours, new(t.Alone.Seconds()), t.AloneWith
	}
	return r
}

func contributions(servers []Record) []Contribution {
	all, byName, total := []Contribution{}, map[string]int{}, 0.0
	for _, s := range servers {
		if *s.BlockHours == 0 {
			continue
		}
		i, known := byName[s.Name]
		if !known || s.Name == "" {
			i, byName[s.Name], all = len(all), len(all), append(all, Contribution{Name: s.Name})
		}
		all[i].BlockHours, all[i].PeerIDs = all[i].BlockHours+*s.BlockHours, append(all[i].PeerIDs, s.ID)
		total += *s.BlockHours
	}
	for i := range all {
		all[i].Share = all[i].BlockHours / total
	}
	slices.SortStableFunc(all, func(a, b Contribution) int { return cmp.Compare(b.BlockHours, a.BlockHours) })
	return all
}

// OnlyHolders returns the servers that were the only holder of some block, from the one that was so for longest.
func (r *PeriodReport) OnlyHolders() []Record {
	holders := slices.DeleteFunc(slices.Clone(r.Servers), func(s Record) bool { return *s.Alone == 0 })
	slices.SortStableFunc(holders, func(a, b Record) int { return cmp.Compare(*b.Alone, *a.Alone) })
	return holders
}
