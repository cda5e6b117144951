// Package whatif answers "Can I stop these servers?" in one form for the page, the API and the command.
// Package health makes the judgement. This one finds the servers that someone typed, and picks the figures.
package whatif

import (
	"errors"
	"fmt"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// MaxBytes is how much text a question can have: over 100 whole peer IDs.
const MaxBytes = 6000

// Question is what was asked.
type Question struct {
	// Servers are as typed. Each is a peer ID, a short ID or a public name, or a list of those.
	Servers []string
	// Model is a model's name or DHT prefix, if only that model counts.
	Model string
	// Roster lets an owner or a site stand for its servers. It can be nil.
	Roster *roster.Roster
	// Doubt is a sentence, if the asker has a reason not to trust the Report.
	Doubt string
}

// Answer says what would follow if the servers stopped together.
type Answer struct {
	Safety  health.Safety `json:"answer" enum:"safe,unsafe,unknown" doc:"The gravest among the models. It is never safe on stale data."`
	Summary string        `json:"summary" doc:"The reason, in a sentence or two."`
	Servers []Stopped     `json:"servers" doc:"The peers that the names stand for. A public name stands for all that announce it."`
	Models  []Effect      `json:"models" doc:"The models that they serve, or of which they relay a server."`
}

// Stopped is a peer that would stop.
type Stopped struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name" doc:"Its public name, cut to 64 characters, or empty."`
}

// Effect is what would become of one model.
type Effect struct {
	Prefix     string           `json:"prefix"`
	Name       string           `json:"name"`
	NumBlocks  int              `json:"num_blocks"`
	Safety     health.Safety    `json:"answer" enum:"safe,unsafe,unknown"`
	Summary    string           `json:"summary"`
	Missing    []health.Range   `json:"would_go_missing" doc:"Half-open ranges of blocks that have a working server now, and would have none."`
	Before     Standing         `json:"before"`
	After      Standing         `json:"after"`
	Versions   []health.Variant `json:"versions" doc:"Those in use now, the commonest first."`
	Precisions []health.Variant `json:"precisions" doc:"Those in use now, the commonest first."`
}

// Standing is a model's figures, now or without the servers.
type Standing struct {
	Verdict         health.Verdict `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown"`
	ServedBlocks    int            `json:"served_blocks" doc:"How many blocks have a working server."`
	SingleBlocks    int            `json:"single_server_blocks" doc:"How many of them have only one."`
	TokensPerSecond *float64       `json:"tokens_per_second" doc:"The estimate for the fastest route; null if there is none."`
	Sessions        *int           `json:"sessions" doc:"How many more sessions of 2,048 tokens fit; null if servers do not say."`
	AtLeast         bool           `json:"sessions_at_least" doc:"More may fit, since a server does not say how much cache it has."`
}

// Check refuses a question that no Report could answer.
func (q Question) Check() error {
	switch text := strings.Join(q.Servers, ","); {
	case len(text) > MaxBytes:
		return fmt.Errorf("the list of servers is over %d bytes; short IDs take less, and a public name stands for all that announce it", MaxBytes)
	case len(resolve.Split(text)) == 0:
		return errors.New("name the servers by peer ID, short ID or public name")
	}
	return nil
}

// Ask answers a question from a Report that has data. A name that stands for no peer is a *resolve.Refusal, since a slip must not pass for safe.
func Ask(r *health.Report, q Question) (Answer, error) {
	if err := q.Check(); err != nil {
		return Answer{}, err
	}
	directory := resolve.New(q.Roster.Label(swarm.Entries(r)))
	if q.Model != "" {
		model, err := directory.One(q.Model, subject.ModelKind)
		if err != nil {
			return Answer{}, err
		}
		q.Model = model.ID
	}
	servers, err := directory.List(q.Servers, subject.PeerKind)
	if err != nil {
		return Answer{}, err
	}
	ids := resolve.IDs(servers)
	stopping := ask.Stop(r, ids, q.Model)
	if q.Doubt != "" && !r.Stale() {
		stopping.Doubt(q.Doubt)
	}
	answer := Answer{Safety: stopping.Safety, Summary: stopping.Summary, Models: []Effect{}}
	for _, id := range ids {
		answer.Servers = append(answer.Servers, Stopped{id, fmt.Sprintf("%.64s", r.Peer(id).Name)})
	}
	for _, loss := range stopping.Models {
		m := loss.Before
		answer.Models = append(answer.Models, Effect{
			Prefix: m.Prefix, Name: m.ShortName, NumBlocks: m.NumBlocks, Safety: loss.Safety, Summary: loss.Summary,
			Missing: append([]health.Range{}, loss.Missing...), Before: standingOf(m), After: standingOf(loss.After),
			Versions: m.Versions(), Precisions: m.Precisions(),
		})
	}
	return answer, nil
}

func standingOf(m *health.Model) Standing {
	s := Standing{Verdict: m.Verdict}
	for _, block := range m.Blocks {
		if block.Online > 0 {
			s.ServedBlocks++
		}
		if block.Online == 1 {
			s.SingleBlocks++
		}
	}
	s.TokensPerSecond = m.Estimate()
	if m.Capacity != nil {
		s.Sessions, s.AtLeast = &m.Capacity.Sessions, m.Capacity.AtLeast
	}
	return s
}
