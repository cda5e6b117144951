package apiv2

import (
	"net/http"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *api) listRoutes() []httpx.Route {
	if !s.IsList() {
		return nil
	}
	return []httpx.Route{{
		Path: "/api/v2/swarms", Handle: s.getSwarms,
		ID: "getSwarms", Summary: "The swarms of a monitor that watches several",
		Reply: swarmsReply{},
	}}
}

type swarmsReply struct {
	Swarms []listedSwarm `json:"swarms" doc:"In the order of the config file."`
}

type listedSwarm struct {
	Name     string        `json:"name"`
	Title    string        `json:"title"`
	Path     string        `json:"path" doc:"The swarm has every other route under this path."`
	Ready    bool          `json:"ready" doc:"There is data recent enough to act on."`
	Verdict  judge.Verdict `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown" doc:"Of the watched models, or of the fleet where there is only that."`
	Headline string        `json:"headline"`
	freshness
}

func (s *api) getSwarms(w http.ResponseWriter, r *http.Request) error {
	var reply swarmsReply
	for _, swarm := range s.Swarms {
		v := swarm.View()
		verdict, headline := swarm.Headline(v)
		reply.Swarms = append(reply.Swarms, listedSwarm{swarm.Name, swarm.Title, swarm.BasePath, swarm.Ready(v), verdict, headline, newFreshness(v)})
	}
	return httpx.ServeJSON(w, r, reply)
}

type notice struct {
	Text string `json:"text"`
	URL  string `json:"url,omitempty"`
}

func (s *api) notice() *notice {
	if s.Notice == "" {
		return nil
	}
	return &notice{s.Notice, s.NoticeURL}
}
