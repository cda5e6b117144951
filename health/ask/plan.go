package ask

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/swarmvitals/swarmvitals/health/balance"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/sizing"
)

// Plan says which servers of a model should move where.
type Plan struct {
	Model     string         `json:"model"`
	Summary   string         `json:"summary"`
	Before    float64        `json:"weakest_before" doc:"The weakest block's throughput in tokens a second, counting servers that are loading."`
	After     float64        `json:"weakest_after" doc:"The same once all moves are made."`
	Moves     []Move         `json:"moves" doc:"To be made in order, each once the one before is online. None uncovers a block or an adapter."`
	Missing   []blocks.Range `json:"still_missing" doc:"The blocks that have no server after the moves."`
	WhileDown []Move         `json:"moves_while_down" doc:"If only they make the model whole, moves to make instead. They uncover blocks for a time."`
}

// Move takes a server to other blocks.
type Move struct {
	PeerID   string       `json:"peer_id"`
	Name     string       `json:"name" doc:"Its public name, cut to 64 characters, or empty."`
	From     blocks.Range `json:"from"`
	To       blocks.Range `json:"to"`
	Gain     float64      `json:"gain" doc:"What it adds to the weakest block, in tokens a second. A move can gain only with later ones."`
	After    float64      `json:"weakest_after"`
	Download *int64       `json:"download_bytes" doc:"The least that it downloads; null unless the monitor has the model's config.json."`
	Flags    string       `json:"flags" doc:"What to change in the server's own command."`
	Command  string       `json:"command" doc:"A whole shell command, with the name, quantisation and adapters that the server announces."`
}

// ToMake returns the moves that the summary is about.
func (p *Plan) ToMake() []Move {
	if len(p.WhileDown) > 0 {
		return p.WhileDown
	}
	return p.Moves
}

// PlanFor works out the plan of a model. Its error is an ErrUnknown.
func PlanFor(m *judge.Model, operator Operator) (Plan, error) {
	if err := checkKnown(m); err != nil {
		return Plan{}, err
	}
	layout, servers := m.Spread()
	plan := Plan{Model: m.Prefix, Before: layout.Weakest(), Missing: []blocks.Range{}}
	describe := func(moves []balance.Move) []Move {
		described, weakest := []Move{}, plan.Before
		for _, move := range moves {
			next := describeMove(m, servers[move.Span], move, operator)
			next.Gain, weakest = math.Round(1000*(move.Weakest-weakest))/1000, move.Weakest
			described = append(described, next)
		}
		return described
	}
	moves := layout.Plan()
	after := layout.After(moves)
	plan.Moves, plan.WhileDown, plan.After = describe(moves), []Move{}, after.Weakest()
	if after.Missing() > 0 {
		plan.Missing, plan.WhileDown = uncovered(after), describe(layout.PlanWhileDown())
	}
	plan.Summary = plan.summarise(layout, after)
	return plan, nil
}

func describeMove(m *judge.Model, s *judge.Server, move balance.Move, operator Operator) Move {
	from := blocks.Range{Start: move.From, End: move.From + s.Len()}
	to := blocks.Range{Start: move.To, End: move.To + s.Len()}
	program := m.Speaks()
	return Move{
		PeerID: s.PeerID, Name: fmt.Sprintf("%.64s", s.Info.Name()), From: from, To: to, After: move.Weakest,
		Download: download(m, to.Len()-blocks.Count(to.Shared([]blocks.Range{s.Range}))),
		Flags:    program.BlockFlags(dialect.Span(to)),
		Command:  program.Command(operator.join(m, to, announcedOptions(s, program.Traits().Flags))),
	}
}

// announcedOptions returns the flags that keep a server as it is.
func announcedOptions(s *judge.Server, flags dialect.Flags) []string {
	var options []string
	if name := s.Info.Name(); name != "" && len(name) <= 200 && !strings.HasPrefix(name, "-") {
		options = option(flags.PublicName, name)
	}
	if quant := s.Info.QuantType; quant != nil && sizing.Quantisation(*quant).Known() {
		options = append(options, option(flags.Quant, *quant)...)
	}
	adapters := slices.DeleteFunc(slices.Clone(s.Info.Adapters), func(name string) bool { return !loadable.MatchString(name) })
	return append(options, option(flags.Adapters, adapters...)...)
}

// uncovered returns the blocks that no span has, or if all have one, those from which a client cannot go on.
func uncovered(l balance.Layout) []blocks.Range {
	covered := make([]bool, l.Blocks)
	var offered []dialect.Span
	for _, span := range l.Spans {
		offered = append(offered, dialect.Span{Start: span.Start, End: span.End})
		for block := span.Start; block < span.End; block++ {
			covered[block] = true
		}
	}
	gaps := blocks.Where(l.Blocks, func(block int) bool { return !covered[block] })
	if path := dialect.Of(l.Dialect).Layout(offered, l.Blocks); gaps == nil && path.Misfit.Len() > 0 {
		return []blocks.Range{{Start: path.Reach, End: path.Misfit.End}}
	}
	return gaps
}

func (p *Plan) summarise(before, after balance.Layout) string {
	moves := "One move"
	if len(p.Moves) > 1 {
		moves = fmt.Sprintf("%d moves", len(p.Moves))
	}
	gap := blocks.Describe(p.Missing...)
	switch {
	case len(p.WhileDown) > 0:
		return "Only moves that uncover other blocks for a time can make the model whole. No client can use it now, so they cost nothing."
	case len(p.Missing) > 0 && len(p.Moves) > 0:
		return fmt.Sprintf("%s would narrow the gap. The model then needs another server, for %s.", moves, gap)
	case len(p.Missing) > 0:
		return fmt.Sprintf("No move fills the gap. The model needs another server, for %s.", gap)
	case before.Missing() > 0 && p.After == 0:
		return moves + " would make the model whole."
	case before.Missing() > 0:
		return fmt.Sprintf("%s would make the model whole, with %s on its weakest block.", moves, Rate(p.After))
	case len(p.Moves) == 0 && p.Before == 0:
		return "No move is needed for a whole model. Its servers announce no speeds to balance."
	case len(p.Moves) == 0:
		return fmt.Sprintf("No safe move is worth making. The weakest block has %s.", Rate(p.Before))
	}
	summary := fmt.Sprintf("%s would raise the weakest block from %s to %s.", moves, figure(p.Before), Rate(p.After))
	if p.After <= p.Before {
		summary = fmt.Sprintf("%s would leave %s on the weakest block.", moves, Rate(p.After))
	}
	if after.AdapterMissing() < before.AdapterMissing() {
		summary += " That also gives an adapter blocks that it lacks."
	}
	return summary
}

// Rate puts a throughput into words: "1,520 tokens/s".
func Rate(tokensPerSecond float64) string { return figure(tokensPerSecond) + " tokens/s" }

func figure(n float64) string {
	if n < 100 {
		return fmt.Sprintf("%.3g", n)
	}
	return humanize.Commaf(math.Round(n))
}
