package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// The v1 types have the Python monitor's names, types and order. Fields can be added at the end, and never changed.

type v1State struct {
	BootstrapStates    []string       `json:"bootstrap_states" enum:"online,unreachable" doc:"One for each distinct initial peer, in configured order."`
	TopContributors    v1Contributors `json:"top_contributors"`
	ModelReports       []v1Model      `json:"model_reports"`
	ReachabilityIssues []v1Issue      `json:"reachability_issues"`
	LastUpdated        decimal        `json:"last_updated" doc:"When the last good crawl ended, in Unix seconds."`
	UpdatePeriod       float64        `json:"update_period" doc:"Seconds between crawls."`
	UpdateDuration     decimal        `json:"update_duration" doc:"Seconds that the last good crawl took."`
	Stale              bool           `json:"stale"`
	StaleReason        string         `json:"stale_reason,omitempty"`
}

type v1Model struct {
	Name       string  `json:"name"`
	ShortName  string  `json:"short_name"`
	State      string  `json:"state" enum:"healthy,broken"`
	ServerRows []v1Row `json:"server_rows"`
	NumBlocks  int     `json:"num_blocks"`
	Repository string  `json:"repository"`
	DHTPrefix  string  `json:"dht_prefix"`
	Official   bool    `json:"official"`
	Limited    bool    `json:"limited"`
}

type v1Row struct {
	ShortPeerID             string       `json:"short_peer_id"`
	PeerID                  string       `json:"peer_id"`
	PeerIPInfo              v1PeerIPInfo `json:"peer_ip_info"`
	ShowPublicName          bool         `json:"show_public_name"`
	State                   health.State `json:"state" enum:"online,joining,offline,unreachable"`
	Span                    v1Span       `json:"span"`
	Adapters                []v1Adapter  `json:"adapters"`
	PingsToMe               pings        `json:"pings_to_me"`
	CacheTokensLeftPerBlock *int64       `json:"cache_tokens_left_per_block,omitempty"`
}

type v1Span struct {
	PeerID     string     `json:"peer_id"`
	Start      int        `json:"start"`
	End        int        `json:"end"`
	ServerInfo serverInfo `json:"server_info"`
}

// serverInfo is an announcement, under Petals' own names.
type serverInfo struct {
	State           string   `json:"state" enum:"online,joining,offline"`
	Throughput      decimal  `json:"throughput" doc:"Tokens a second through one block, as are the three rates."`
	StartBlock      *int64   `json:"start_block"`
	EndBlock        *int64   `json:"end_block"`
	PublicName      *string  `json:"public_name"`
	Version         *string  `json:"version"`
	NetworkRPS      *decimal `json:"network_rps"`
	ForwardRPS      *decimal `json:"forward_rps"`
	InferenceRPS    *decimal `json:"inference_rps"`
	Adapters        []string `json:"adapters"`
	TorchDtype      *string  `json:"torch_dtype"`
	QuantType       *string  `json:"quant_type"`
	UsingRelay      *bool    `json:"using_relay"`
	CacheTokensLeft *int64   `json:"cache_tokens_left"`
	NextPings       pings    `json:"next_pings" nullable:"true"`
}

type v1Adapter struct {
	Name      string `json:"name"`
	ShortName string `json:"short_name"`
}

type v1Issue struct {
	PeerID string       `json:"peer_id"`
	Err    string       `json:"err"`
	Code   finding.Code `json:"code"`
}

type v1Connection struct {
	Location   v1Location `json:"location"`
	Multiaddrs []string   `json:"multiaddrs"`
}

type v1Location struct {
	Country     string `json:"country,omitempty"`
	CountryCode string `json:"countryCode,omitempty"`
	City        string `json:"city,omitempty"`
}

// v1PeerIPInfo is "unknown" without a connection.
type v1PeerIPInfo v1Connection

func (info v1PeerIPInfo) MarshalJSON() ([]byte, error) {
	if len(info.Multiaddrs) == 0 {
		return []byte(`"unknown"`), nil
	}
	return json.Marshal(v1Connection(info))
}

// v1Contributors is an object that keeps its order.
type v1Contributors []health.Contributor

func (contributors v1Contributors) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(contributors))
	for i, c := range contributors {
		object, err := json.Marshal(map[string]int{c.Name: c.Blocks})
		if err != nil {
			return nil, err
		}
		members[i] = object[1 : len(object)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// decimal is written as Python writes a float, 700.0 and not 700, so that it decodes to the same type.
type decimal float64

func (d decimal) MarshalJSON() ([]byte, error) {
	number, err := json.Marshal(float64(d))
	if !bytes.ContainsAny(number, ".e") {
		number = append(number, ".0"...)
	}
	return number, err
}

// pings maps peer IDs to round trips in seconds, nil for a ping that failed.
type pings map[string]*decimal

func newPings(roundTrips map[string]float64) pings {
	out := make(pings, len(roundTrips))
	for id, seconds := range roundTrips {
		out[id] = nil
		if !math.IsInf(seconds, 0) {
			out[id] = new(decimal(seconds))
		}
	}
	return out
}

// StateOptions are the settings that bear on the v1 state.
type StateOptions struct {
	UpdatePeriod  time.Duration
	HideAddresses bool
}

// StateJSON returns the body of /api/v1/state, without locations. It reads no clock, so the same arguments
// give the same bytes. It fails if no crawl has read the swarm, which must not look like an empty swarm.
func StateJSON(report *health.Report, opts StateOptions) ([]byte, error) {
	if report == nil || !report.HasData() {
		return nil, errors.New("no crawl has read the swarm")
	}
	if opts.HideAddresses {
		report = redactReport(report)
	}
	var out bytes.Buffer
	err := writeState(&out, report, opts.UpdatePeriod, nil)
	return out.Bytes(), err
}

func writeState(out io.Writer, r *health.Report, period time.Duration, locations map[string]location) error {
	return json.NewEncoder(out).Encode(v1State{
		BootstrapStates:    each(r.Bootstrap, bootstrapState),
		TopContributors:    r.Contributors,
		ModelReports:       each(r.Models, func(m *health.Model) v1Model { return newV1Model(r, m, locations) }),
		ReachabilityIssues: reachabilityIssues(r),
		LastUpdated:        unixSeconds(r.UpdatedAt),
		UpdatePeriod:       period.Seconds(),
		UpdateDuration:     decimal(r.Cost.Duration.Seconds()),
		Stale:              r.Stale(),
		StaleReason:        r.StaleReason,
	})
}

// each converts a list. The result is never nil, so it is never null in JSON.
func each[From, To any](items []From, convert func(*From) To) []To {
	out := make([]To, len(items))
	for i := range items {
		out[i] = convert(&items[i])
	}
	return out
}

// list returns items, or an empty list in place of nil.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func unixSeconds(t time.Time) decimal { return decimal(t.UnixMicro()) / 1e6 }

func bootstrapState(b *health.Bootstrap) string {
	if b.Online {
		return string(health.Online)
	}
	return string(health.Unreachable)
}

func newV1Model(r *health.Report, m *health.Model, locations map[string]location) v1Model {
	state := health.Broken
	if m.Whole() {
		state = health.Healthy
	}
	return v1Model{
		Name:       m.Name,
		ShortName:  m.ShortName,
		State:      string(state),
		ServerRows: each(m.Servers, func(s *health.Server) v1Row { return newV1Row(s, r.Peer(s.PeerID), locations[s.PeerID]) }),
		NumBlocks:  m.NumBlocks,
		Repository: m.Repository,
		DHTPrefix:  m.Prefix,
		Official:   m.Official,
		Limited:    m.Limited,
	}
}

func newV1Row(s *health.Server, p *health.Peer, where location) v1Row {
	row := v1Row{
		ShortPeerID:    "..." + s.PeerID[max(0, len(s.PeerID)-6):],
		PeerID:         s.PeerID,
		PeerIPInfo:     v1PeerIPInfo{v1Location(where), p.Connected},
		ShowPublicName: s.Credited(),
		State:          s.State,
		Span:           v1Span{s.PeerID, s.Start, s.End, newServerInfo(s.Info)},
		Adapters: each(s.Info.Adapters, func(name *string) v1Adapter {
			return v1Adapter{*name, (*name)[strings.LastIndexByte(*name, '/')+1:]}
		}),
		PingsToMe: newPings(s.PingsToMe),
	}
	if tokens, announced := s.CacheTokensPerBlock(); announced {
		row.CacheTokensLeftPerBlock = &tokens
	}
	return row
}

func newServerInfo(a *announce.Server) serverInfo {
	info := serverInfo{
		State:           a.State.String(),
		Throughput:      decimal(a.Throughput),
		StartBlock:      a.StartBlock,
		EndBlock:        a.EndBlock,
		PublicName:      a.PublicName,
		Version:         a.Version,
		NetworkRPS:      (*decimal)(a.NetworkRPS),
		ForwardRPS:      (*decimal)(a.ForwardRPS),
		InferenceRPS:    (*decimal)(a.InferenceRPS),
		Adapters:        list(a.Adapters),
		TorchDtype:      a.TorchDtype,
		QuantType:       a.QuantType,
		UsingRelay:      a.UsingRelay,
		CacheTokensLeft: a.CacheTokensLeft,
	}
	if a.NextPings != nil {
		info.NextPings = newPings(a.NextPings)
	}
	return info
}

func reachabilityIssues(r *health.Report) []v1Issue {
	causes := map[string]finding.Finding{}
	for i := range r.Bootstrap {
		if b := &r.Bootstrap[i]; !b.Online {
			causes[b.PeerID] = cause(b.Findings)
		}
	}
	for i := range r.Peers {
		if p := &r.Peers[i]; slices.ContainsFunc(p.Servers, func(s health.Server) bool { return s.State == health.Unreachable }) {
			causes[p.ID] = cause(p.Findings)
		}
	}
	return each(slices.Sorted(maps.Keys(causes)), func(id *string) v1Issue {
		return v1Issue{*id, causes[*id].Summary, causes[*id].Code}
	})
}

// cause returns the first of a failed check's findings.
func cause(findings []finding.Finding) finding.Finding {
	if len(findings) == 0 {
		return finding.New(finding.DialFailed, "The cause is unknown.")
	}
	return findings[0]
}

func (s *Server) getState(w http.ResponseWriter, r *http.Request) error {
	v := s.view()
	switch {
	case !v.usable():
		return v.unusable()
	case v.status.Source != monitor.Live: // a header, because a replay must give the body that its crawl gave
		w.Header().Set("Swarmvitals-Source", string(v.status.Source))
	}
	return v.serve(w, r, bodyKey{route: "state"}, typeJSON, func(out io.Writer) error {
		return writeState(out, v.report, v.status.UpdatePeriod, v.locations)
	})
}

type v1Reachability struct {
	Success bool    `json:"success"`
	Message *string `json:"message" doc:"Why the connection failed."`
	YourIP  string  `json:"your_ip" doc:"The caller's own address."`
}

// getIsReachable must not answer success: false for our own trouble, or the calling server gives up starting.
func (s *Server) getIsReachable(w http.ResponseWriter, r *http.Request) error {
	id, ok := parsePeerID(r.PathValue("peer_id"))
	switch {
	case !ok:
		return errBadPeerID
	case s.opts.Checker == nil:
		return errNoChecker
	}
	d, err := s.check(r, s.reaches, id, s.opts.Checker.Reach)
	if err != nil {
		return err
	}
	reply := v1Reachability{Success: d.Reachable, YourIP: s.proxies.client(r).String()}
	if !d.Reachable {
		reply.Message = new(cause(d.Findings).Summary)
	}
	return writeJSON(w, http.StatusOK, typeJSON, reply)
}
