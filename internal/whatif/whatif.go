// Package whatif answers "What if I stop, move or add these servers?" in one form for the page, the API and the command.
// Package ask makes the judgement. This one finds the servers that someone typed, and picks the figures.
package whatif

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/roster"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// MaxBytes is how much text a question can have: over 100 whole peer IDs.
const MaxBytes = 6000

// Question is what was asked. Each of its texts is as typed, and can be a list.
type Question struct {
	// Servers are those to stop. All stands for every online server.
	Servers []string
	All     bool
	// Add has ranges for new servers, and Move has servers with their new ranges.
	Add, Move []string
	// Model is a model's name or DHT prefix, if only that model counts.
	Model string
	// Roster lets an owner or a site stand for its servers. It can be nil.
	Roster *roster.Roster
	// About is the DHT prefix of the model that All, Add and Move are about, if others count too.
	About string
	// Doubt is a sentence, if the asker has a reason not to trust the Report.
	Doubt string
}

// Answer says what would follow if the servers stopped or moved together, once the added ones are online.
type Answer struct {
	Safety  ask.Safety `json:"answer" enum:"safe,unsafe,unknown" doc:"The gravest among the models. It is never safe on stale data."`
	Summary string     `json:"summary" doc:"The reason, in a sentence or two."`
	Remedy  string     `json:"remedy" doc:"What would make it safe; empty unless it is unsafe."`
	Servers []Stopped  `json:"servers" doc:"The peers to stop that the names stand for. A public name stands for all that announce it."`
	Models  []Effect   `json:"models" doc:"The models that the change touches, also by way of a relay."`
	ask.RollOut
}

// StoppedIDs returns the peer IDs of Servers.
func (a *Answer) StoppedIDs() []string {
	var ids []string
	for _, s := range a.Servers {
		ids = append(ids, s.PeerID)
	}
	return ids
}

// Stopped is a peer that would stop.
type Stopped struct {
	PeerID string `json:"peer_id"`
	Name   string `json:"name" doc:"Its public name, cut to 64 characters, or empty."`
}

// Effect is what would become of one model.
type Effect struct {
	Prefix     string          `json:"prefix"`
	Name       string          `json:"name"`
	NumBlocks  int             `json:"num_blocks"`
	Safety     ask.Safety      `json:"answer" enum:"safe,unsafe,unknown"`
	Summary    string          `json:"summary"`
	Missing    []blocks.Range  `json:"would_go_missing" doc:"Half-open ranges of blocks that have a working server now, and would have none."`
	Adapters   []AdapterLoss   `json:"adapters" doc:"Those that would lose blocks."`
	Before     Standing        `json:"before"`
	After      Standing        `json:"after" doc:"With the moved servers back online."`
	Measured   bool            `json:"speed_measured" doc:"The speed before is measured, and the one after is worked out from measurements."`
	Versions   []judge.Variant `json:"versions" doc:"Those in use now, the commonest first."`
	Precisions []judge.Variant `json:"precisions" doc:"Those in use now, the commonest first."`
}

// AdapterLoss is what one adapter would lose.
type AdapterLoss struct {
	Name    string         `json:"name"`
	Missing []blocks.Range `json:"would_go_missing"`
}

// Standing is a model's figures, now or after the change.
type Standing struct {
	Verdict         judge.Verdict `json:"verdict" enum:"healthy,unconfirmed,degraded,broken,unknown"`
	ServedBlocks    int           `json:"served_blocks" doc:"How many blocks have a working server."`
	SingleBlocks    int           `json:"single_server_blocks" doc:"How many of them have only one."`
	Weakest         float64       `json:"weakest" doc:"The throughput that working servers announce for the weakest block, in tokens a second."`
	Bottleneck      blocks.Range  `json:"bottleneck" doc:"The first run of such blocks."`
	TokensPerSecond *float64      `json:"tokens_per_second" doc:"The estimate for the fastest route; null if there is none."`
	Speed           float64       `json:"speed" doc:"A client's tokens a second, from measurements if there are any; 0 if there is no route or no figure."`
	Sessions        *int          `json:"sessions" doc:"How many more sessions of 2,048 tokens fit; null if servers do not say."`
	AtLeast         bool          `json:"sessions_at_least" doc:"More may fit, since a server does not say how much cache it has."`
}

// Check refuses a question that no Report could answer.
func (q Question) Check() error {
	stop := strings.Join(q.Servers, ",")
	if len(stop)+len(strings.Join(slices.Concat(q.Add, q.Move), ",")) > MaxBytes {
		return fmt.Errorf("the list of servers is over %d bytes; short IDs take less, and a public name stands for all that announce it", MaxBytes)
	}
	placements, err := q.placements()
	if err == nil && len(placements)+len(resolve.Split(stop)) == 0 && !q.All {
		return errors.New("name the servers by peer ID, short ID or public name")
	}
	return err
}

// Ask answers a question from a Report that has data. A name that stands for no peer is a *resolve.Refusal, since a slip must not pass for safe.
func Ask(r *judge.Report, q Question) (Answer, error) {
	if err := q.Check(); err != nil {
		return Answer{}, err
	}
	change, err := q.change(r, resolve.New(q.Roster.Label(swarm.Entries(r))))
	if err != nil {
		return Answer{}, err
	}
	outcome := ask.WhatIf(r, change)
	if q.Doubt != "" && !r.Stale() {
		outcome.Doubt(q.Doubt)
	}
	answer := NoAnswer(outcome.Summary)
	answer.Safety, answer.Remedy = outcome.Safety, outcome.Remedy
	for _, id := range change.Stop {
		answer.Servers = append(answer.Servers, Stopped{id, fmt.Sprintf("%.64s", r.Peer(id).Name)})
	}
	for _, loss := range outcome.Models {
		answer.Models = append(answer.Models, effectOf(loss))
	}
	switch {
	case outcome.Safety == ask.Safe && len(change.Stop) > 0:
		answer.Batches = [][]string{change.Stop}
	case outcome.Safety == ask.Unsafe && len(change.Stop) > 1:
		answer.RollOut = ask.PlanRollOut(r, change)
	case len(change.Stop) > 0:
		answer.HeldBack = change.Stop
	}
	return answer, nil
}

// NoAnswer is the answer unknown, for a reason.
func NoAnswer(reason string) Answer {
	nothing := ask.RollOut{Batches: [][]string{}, HeldBack: []string{}}
	return Answer{Safety: ask.Unsure, Summary: reason, Servers: []Stopped{}, Models: []Effect{}, RollOut: nothing}
}

// ModelOf returns the model that someone typed, or without a text the only watched one.
func ModelOf(r *judge.Report, typed string) (*judge.Model, error) {
	if strings.TrimSpace(typed) != "" {
		model, err := resolve.New(swarm.Entries(r)).One(typed, subject.ModelKind)
		return r.Model(model.ID), err
	}
	if m := ask.SoleModel(r); m != nil {
		return m, nil
	}
	var prefixes []string
	for _, m := range r.Models[:min(len(r.Models), 12)] {
		prefixes = append(prefixes, fmt.Sprintf("%.64q", m.Prefix))
	}
	if len(prefixes) == 0 {
		return nil, errors.New("the swarm has no model")
	}
	return nil, fmt.Errorf("name the model, since the swarm has several: %s", strings.Join(prefixes, ", "))
}

func effectOf(loss ask.Loss) Effect {
	m := loss.Before
	e := Effect{
		Prefix: m.Prefix, Name: m.ShortName, NumBlocks: m.NumBlocks, Safety: loss.Safety, Summary: loss.Summary,
		Missing: append([]blocks.Range{}, loss.Missing...), Adapters: []AdapterLoss{},
		Before: standingOf(m), After: standingOf(loss.After), Versions: m.Versions(), Precisions: m.Precisions(),
	}
	e.Before.Speed, e.After.Speed, e.Measured = loss.Speeds()
	for _, a := range loss.Adapters {
		e.Adapters = append(e.Adapters, AdapterLoss{a.Name, a.Missing})
	}
	return e
}

func standingOf(m *judge.Model) Standing {
	s := Standing{Verdict: m.Verdict, ServedBlocks: m.Served(), Weakest: m.Throughput(), Bottleneck: m.Bottleneck, TokensPerSecond: m.Estimate()}
	for _, hop := range m.SingleServer {
		s.SingleBlocks += hop.Len()
	}
	if m.Capacity != nil {
		s.Sessions, s.AtLeast = &m.Capacity.Sessions, m.Capacity.AtLeast
	}
	return s
}
