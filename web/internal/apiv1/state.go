package apiv1

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

// WriteState writes the body of /api/v1/state.
func WriteState(out io.Writer, r *judge.Report, period time.Duration, locations map[string]site.Location) error {
	return json.NewEncoder(out).Encode(v1State{
		BootstrapStates:    httpx.Each(r.Bootstrap, bootstrapState),
		TopContributors:    r.Contributors,
		ModelReports:       httpx.Each(r.Models, func(m *judge.Model) v1Model { return newV1Model(r, m, locations) }),
		ReachabilityIssues: reachabilityIssues(r),
		LastUpdated:        unixSeconds(r.UpdatedAt),
		UpdatePeriod:       period.Seconds(),
		UpdateDuration:     decimal(r.Cost.Duration.Seconds()),
		Stale:              r.Stale(),
		StaleReason:        r.StaleReason,
	})
}

func unixSeconds(t time.Time) decimal { return decimal(t.UnixMicro()) / 1e6 }

func bootstrapState(b *judge.Bootstrap) string {
	if b.Online {
		return string(judge.Online)
	}
	return string(judge.Unreachable)
}

func newV1Model(r *judge.Report, m *judge.Model, locations map[string]site.Location) v1Model {
	state := judge.Broken
	if m.Listed {
		state = judge.Healthy
	}
	return v1Model{
		Name:       m.Name,
		ShortName:  m.ShortName,
		State:      string(state),
		ServerRows: httpx.Each(m.Servers, func(s *judge.Server) v1Row { return newV1Row(s, r.Peer(s.PeerID), locations[s.PeerID]) }),
		NumBlocks:  m.NumBlocks,
		Repository: m.Repository,
		DHTPrefix:  m.Prefix,
		Official:   m.Official,
		Limited:    m.Limited,
	}
}

func newV1Row(s *judge.Server, p *judge.Peer, where site.Location) v1Row {
	row := v1Row{
		ShortPeerID:    "..." + s.PeerID[max(0, len(s.PeerID)-6):],
		PeerID:         s.PeerID,
		PeerIPInfo:     v1PeerIPInfo{v1Location(where), p.Connected},
		ShowPublicName: s.Credited(),
		State:          s.Listed,
		Span:           v1Span{s.PeerID, s.Start, s.End, NewServerInfo(s.Info)},
		Adapters: httpx.Each(s.Info.Adapters, func(name *string) v1Adapter {
			return v1Adapter{*name, (*name)[strings.LastIndexByte(*name, '/')+1:]}
		}),
		PingsToMe: NewPings(s.PingsToMe),
	}
	if tokens, announced := s.CacheTokensPerBlock(); announced {
		row.CacheTokensLeftPerBlock = &tokens
	}
	return row
}

// NewServerInfo converts an announcement.
func NewServerInfo(a *announce.Server) ServerInfo {
	info := ServerInfo{
		State:           a.State.String(),
		Throughput:      decimal(a.Throughput),
		StartBlock:      a.StartBlock,
		EndBlock:        a.EndBlock,
		PublicName:      a.PublicName,
		Version:         a.Version,
		NetworkRPS:      (*decimal)(a.NetworkRPS),
		ForwardRPS:      (*decimal)(a.ForwardRPS),
		InferenceRPS:    (*decimal)(a.InferenceRPS),
		Adapters:        httpx.List(a.Adapters),
		TorchDtype:      a.TorchDtype,
		QuantType:       a.QuantType,
		UsingRelay:      a.UsingRelay,
		CacheTokensLeft: a.CacheTokensLeft,
	}
	if a.NextPings != nil {
		info.NextPings = NewPings(a.NextPings)
	}
	return info
}

func reachabilityIssues(r *judge.Report) []v1Issue {
	causes := map[string]finding.Finding{}
	for i := range r.Bootstrap {
		if b := &r.Bootstrap[i]; !b.Online {
			causes[b.PeerID] = site.Cause(b.Findings)
		}
	}
	for i := range r.Peers {
		if p := &r.Peers[i]; slices.ContainsFunc(p.Servers, func(s judge.Server) bool { return s.Listed == judge.Unreachable }) {
			causes[p.ID] = site.Cause(p.Findings)
		}
	}
	return httpx.Each(slices.Sorted(maps.Keys(causes)), func(id *string) v1Issue {
		return v1Issue{*id, causes[*id].Summary(), causes[*id].Code}
	})
}

func (s *api) getState(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	switch {
	case !v.Usable():
		return v.Unusable()
	case v.Status.Source != monitor.Live: // a header, because a replay must give the body that its crawl gave
		w.Header().Set("Swarmvitals-Source", string(v.Status.Source))
	}
	return v.Serve(w, r, httpx.Key{Route: "state"}, httpx.TypeJSON, func(out io.Writer) error {
		return WriteState(out, v.Report, v.Status.UpdatePeriod, v.Locations)
	})
}
