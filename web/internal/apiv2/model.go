package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/apiv1"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

var modelParam = httpx.Param{Name: "model", Doc: "The model's name or DHT prefix.", Required: true}

func (s *api) modelRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/model", Handle: s.getModel, Absent: s.NeedsSwarm(),
		ID: "getModel", Summary: "One model's coverage, fastest route and servers",
		Params: []httpx.Param{modelParam}, Reply: modelReply{}, Refusals: []int{400, 404, 503},
	}}
}

type modelSummary struct {
	Prefix          string           `json:"prefix" doc:"The DHT prefix, by which other routes take the model."`
	Name            string           `json:"name"`
	Repository      string           `json:"repository"`
	NumBlocks       int              `json:"num_blocks"`
	Official        bool             `json:"official" doc:"Configured by the operator."`
	Limited         bool             `json:"limited"`
	Watched         bool             `json:"watched" doc:"Official, or any model if none is."`
	Verdict         judge.Verdict    `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown"`
	ServerCounts    serverCounts     `json:"server_counts"`
	Missing         []blocks.Range   `json:"missing" doc:"Half-open ranges of blocks that were read and have no server that works."`
	Unanswered      []blocks.Range   `json:"unanswered" doc:"Ranges that no node answered for, and on which no online server is known."`
	Unverified      []blocks.Range   `json:"unverified" doc:"Ranges whose best server is not known to work, since it was never reached or was not tried again."`
	CutOff          []blocks.Range   `json:"cut_off" doc:"Ranges with live servers, to none of which the initial peers lead a new client."`
	WholeModelNodes []string         `json:"whole_model_nodes" doc:"The peer IDs of the nodes that serve the whole model, and none of its blocks."`
	Disputed        bool             `json:"disputed" doc:"The configuration, the indexes and the servers disagree on its prefix or length."`
	TokensPerSecond *float64         `json:"tokens_per_second" doc:"An estimate for the fastest route; null if there is none. The measured speed is in inference."`
	Inference       modelInference   `json:"inference" doc:"The outcome of sending tokens through all blocks."`
	Capacity        *capacity        `json:"capacity" doc:"Null if the servers do not say how much cache they have."`
	Cause           *finding.Finding `json:"cause" doc:"The finding that a broken, unknown or degraded verdict rests on."`
}

type serverCounts struct {
	Online      int `json:"online"`
	Joining     int `json:"joining"`
	Offline     int `json:"offline"`
	Unreachable int `json:"unreachable"`
	Idle        int `json:"idle"`
	WholeModel  int `json:"whole_model"`
	Working     int `json:"working" doc:"Those of the online ones that are proven or unproven."`
}

type modelReply struct {
	modelSummary
	freshness
	Blocks       []blockCoverage   `json:"blocks" doc:"One for each block, in order."`
	SingleServer []hop             `json:"single_server" doc:"Ranges that one departure would take down."`
	Bottleneck   blocks.Range      `json:"bottleneck" doc:"The first run of blocks with the lowest throughput from servers that work."`
	Adapters     []adapterCoverage `json:"adapters" doc:"Up to 32 that its servers announce, from the commonest."`
	FastestRoute *route            `json:"fastest_route" doc:"Null unless every block has a server that works."`
	Servers      []serverSpan      `json:"servers"`
	Findings     []finding.Finding `json:"findings"`
}

type blockCoverage struct {
	Standing   string  `json:"standing" enum:"proven,unproven,unknown,out" doc:"That of its best server."`
	Online     int     `json:"online" doc:"Servers that work."`
	Joining    int     `json:"joining"`
	Throughput float64 `json:"throughput" doc:"Tokens a second, summed over online and joining servers."`
	Unanswered bool    `json:"unanswered,omitempty" doc:"No node answered for the block, so the figures may be too low."`
}

type hop struct {
	PeerID string `json:"peer_id"`
	blocks.Range
}

type route struct {
	TokensPerSecond *float64 `json:"tokens_per_second" doc:"An estimate from self-reported rates and pings; null if a rate is a placeholder."`
	Hops            []hop    `json:"hops"`
}

type serverSpan struct {
	PeerID string `json:"peer_id"`
	Model  string `json:"model"`
	blocks.Range
	State  judge.State `json:"state" enum:"online,joining,offline,unreachable,idle,whole_model"`
	Capped bool        `json:"capped" doc:"Reached only through a relay too tightly capped for inference."`
	serverChecks
	Use          serverUse         `json:"use" doc:"Whether clients would route through it, and if not, why."`
	JoiningSince *time.Time        `json:"joining_since,omitempty" doc:"When a joining server was first seen so."`
	Placeholder  bool              `json:"placeholder_throughput,omitempty" doc:"The throughput that it announces was not measured, and enters no figure."`
	Announced    apiv1.ServerInfo  `json:"announced"`
	Extra        map[string]string `json:"extra,omitempty" doc:"Announced fields that Petals does not define, printed for display."`
	PingsToMe    apiv1.Pings       `json:"pings_to_me"`
}

func newModelSummary(m *judge.Model) modelSummary {
	summary := modelSummary{
		Prefix:     m.Prefix,
		Name:       m.Name,
		Repository: m.Repository,
		NumBlocks:  m.NumBlocks,
		Official:   m.Official,
		Limited:    m.Limited,
		Watched:    m.Watched,
		Verdict:    m.Verdict,
		ServerCounts: serverCounts{
			m.Count(judge.Online), m.Count(judge.Joining), m.Count(judge.Offline), m.Count(judge.Unreachable),
			m.Count(judge.Idle), m.Count(judge.WholeModel), m.Working(),
		},
		Missing:         httpx.List(m.Missing),
		Unanswered:      httpx.List(m.Unanswered),
		Unverified:      httpx.List(m.Unverified),
		CutOff:          httpx.List(m.CutOff),
		WholeModelNodes: httpx.List(m.WholeModelNodes),
		Disputed:        m.Disputed,
		Inference:       newModelInference(m),
		Capacity:        newCapacity(m.Capacity),
		Cause:           m.Cause,
	}
	summary.TokensPerSecond = m.Estimate()
	return summary
}

func newHop(h *judge.Hop) hop { return hop(*h) }

func newServerSpan(s *judge.Server) serverSpan {
	return serverSpan{
		s.PeerID, s.Model, s.Range, s.State, s.Capped, newServerChecks(s), newServerUse(s), httpx.TimeOrNull(s.JoiningSince),
		s.Claims.Placeholder, apiv1.NewServerInfo(s.Info), s.Info.Extra, apiv1.NewPings(s.PingsToMe),
	}
}

// askedModel returns the model that the request names.
func askedModel(v *site.View, r *http.Request) (*judge.Model, error) {
	typed := httpx.Query(r, "model")
	if typed == "" {
		return nil, httpx.Refuse(http.StatusBadRequest, "Give the model's name or DHT prefix as ?model=PREFIX.")
	}
	return v.Model(typed)
}

func (s *api) getModel(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	m, err := askedModel(v, r)
	if err != nil {
		return err
	}
	return v.ServeJSON(w, r, httpx.Key{Route: "v2/model", Name: m.Prefix}, func() any {
		reply := modelReply{
			modelSummary: newModelSummary(m),
			freshness:    newFreshness(v),
			Blocks: httpx.Each(m.Blocks, func(b *judge.Block) blockCoverage {
				return blockCoverage{b.Standing.String(), b.Online, b.Joining, b.Throughput, b.Unanswered}
			}),
			SingleServer: httpx.Each(m.SingleServer, newHop),
			Bottleneck:   m.Bottleneck,
			Adapters:     httpx.Each(m.Adapters, newAdapterCoverage),
			Servers:      httpx.Each(m.Servers, newServerSpan),
			Findings:     httpx.List(m.Findings),
		}
		if fastest := m.FastestRoute; fastest != nil {
			reply.FastestRoute = &route{m.Estimate(), httpx.Each(fastest.Hops, newHop)}
		}
		return reply
	})
}
