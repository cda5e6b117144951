package apiv1

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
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
	State                   judge.State  `json:"state" enum:"online,joining,offline,unreachable"`
	Span                    v1Span       `json:"span"`
	Adapters                []v1Adapter  `json:"adapters"`
	PingsToMe               Pings        `json:"pings_to_me"`
	CacheTokensLeftPerBlock *int64       `json:"cache_tokens_left_per_block,omitempty"`
}

type v1Span struct {
	PeerID     string     `json:"peer_id"`
	Start      int        `json:"start"`
	End        int        `json:"end"`
	ServerInfo ServerInfo `json:"server_info"`
}

// ServerInfo is an announcement, under Petals' own names.
type ServerInfo struct {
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
	NextPings       Pings    `json:"next_pings" nullable:"true"`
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
type v1Contributors []judge.Contributor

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

// Pings maps peer IDs to round trips in seconds, nil for a ping that failed.
type Pings map[string]*decimal

// NewPings converts round trips, of which an infinite one failed.
func NewPings(roundTrips map[string]float64) Pings {
	out := make(Pings, len(roundTrips))
	for id, seconds := range roundTrips {
		out[id] = nil
		if !math.IsInf(seconds, 0) {
			out[id] = new(decimal(seconds))
		}
	}
	return out
}

// Schema describes what MarshalJSON writes.
func (v1PeerIPInfo) Schema(schemas huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{
		schemas.Schema(reflect.TypeFor[v1Connection](), true, ""),
		{Type: huma.TypeString, Enum: []any{"unknown"}},
	}}
}

// Schema describes what MarshalJSON writes.
func (v1Contributors) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeInteger},
		Description: "Online blocks of official models, by public name.",
	}
}

// Schema documents the map wherever it is used.
func (Pings) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeNumber, Nullable: true},
		Description: "Round trips in seconds by peer ID; null for a ping that failed.",
	}
}
