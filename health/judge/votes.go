package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Basis is what a server's output was checked against. A greater one says more.
type Basis int

// The bases.
const (
	AgainstNothing Basis = iota
	AgainstItself
	AgainstOthers
	AgainstTrusted
	AgainstWeights
)

// String returns the word that the API uses.
func (b Basis) String() string {
	return [...]string{"nothing", "itself", "other_servers", "trusted_servers", "weights"}[b]
}

// Words puts the basis into a sentence.
func (b Basis) Words() string {
	return [...]string{"nothing", "itself", "other servers", "a trusted server", "the model's weights"}[b]
}

const (
	// namedOthers is how many servers a ruling names.
	namedOthers = 3
	// maxParties is how many of the largest parties of a block have a vote. Honest servers form a few.
	maxParties = 32
)

// ruling is what the comparison of one run of blocks says of a server.
type ruling struct {
	blocks.Range
	basis Basis
	// at is when the question was put on which it rests.
	at time.Time
	// differs means that as much speaks against the server as for it, and outvoted that more does.
	differs, outvoted bool
	// others are a few of the servers that it differs from. apart is how far, as a share of the blocks' change to their input.
	others []string
	apart  float64
}

// party is the weights, or servers that have given the same answers to the same questions.
type party struct {
	ids []string
	// answers has for each question the index of their answer, or -1.
	answers []int
	// votes is false for servers that have not passed since they left or failed. They are judged, and judge nobody.
	votes, trusted bool
}

// accord says how two parties' answers go together.
type accord int

const (
	unrelated accord = iota
	agreed
	// suspected means that they differ on the last input that both were given, and opposed that they do on the last two.
	suspected
	opposed
)

type relation struct {
	accord
	// question is the index of the last one that both have answered.
	question int
}

// ballot is the comparison of one run of blocks.
type ballot struct {
	blocks.Range
	questions []seen.Question
	weights   *party
	parties   []*party
	relations map[[2]*party]relation
}

// compareOutputs returns the rulings on the present servers, by peer ID and in block order, and the blocks that need a second input.
// Nobody is blamed on the word of any other server.
func compareOutputs(trials seen.ModelTrials, present map[string]seen.ServerTrial, trusted []string) (map[string][]ruling, []blocks.Range) {
	bySpan, servers := trials.QuestionsBySpan(), map[blocks.Range][]string{}
	if len(bySpan) == 0 {
		return nil, nil
	}
	for _, id := range slices.Sorted(maps.Keys(present)) {
		for _, span := range present[id].Spans() {
			if bySpan[span] != nil && present[id].Tag != seen.WeightsTag {
				servers[span] = append(servers[span], id)
			}
		}
	}
	rulings := map[string][]ruling{}
	var suspect []blocks.Range
	inOrder := func(a, b blocks.Range) int { return cmp.Or(a.Start-b.Start, a.End-b.End) }
	for _, span := range slices.SortedFunc(maps.Keys(servers), inOrder) {
		b := &ballot{Range: span, questions: bySpan[span], relations: map[[2]*party]relation{}}
		b.formParties(servers[span], present, trusted)
		for _, p := range b.parties {
			r := b.rule(p)
			for _, id := range p.ids {
				rulings[id] = append(rulings[id], r)
			}
		}
		if b.needsSecondInput() {
			suspect = append(suspect, span)
		}
	}
	return rulings, suspect
}

func (b *ballot) answersOf(tag int) []int {
	answers := make([]int, len(b.questions))
	for i, q := range b.questions {
		answers[i] = q.AnswerOf(tag)
	}
	return answers
}

func (b *ballot) formParties(ids []string, present map[string]seen.ServerTrial, trusted []string) {
	b.weights = &party{answers: b.answersOf(seen.WeightsTag), votes: true}
	byKey := map[string]*party{}
	for _, id := range ids {
		p := &party{answers: b.answersOf(present[id].Tag), votes: present[id].Votes(), trusted: slices.Contains(trusted, id)}
		key := fmt.Sprint(p.answers, p.votes, p.trusted)
		if byKey[key] == nil {
			byKey[key], b.parties = p, append(b.parties, p)
		}
		byKey[key].ids = append(byKey[key].ids, id)
	}
	slices.SortStableFunc(b.parties, func(x, y *party) int { return len(y.ids) - len(x.ids) })
}

func (b *ballot) relate(x, y *party) relation {
	r, known := b.relations[[2]*party{x, y}]
	if known {
		return r
	}
	for i, q := range slices.Backward(b.questions) {
		if x.answers[i] < 0 || y.answers[i] < 0 {
			continue
		}
		agrees := x.answers[i] == y.answers[i] || q.Answers[x.answers[i]].Agrees(q.Answers[y.answers[i]], b.Len())
		if r.accord == suspected {
			if !agrees {
				r.accord = opposed
			}
			break
		}
		if agrees {
			r = relation{agreed, i}
			break
		}
		r = relation{suspected, i}
	}
	b.relations[[2]*party{x, y}], b.relations[[2]*party{y, x}] = r, r
	return r
}

func (b *ballot) needsSecondInput() bool {
	for pair, r := range b.relations {
		if r == (relation{suspected, len(b.questions) - 1}) && pair[0].votes && pair[1].votes {
			return true
		}
	}
	return false
}

// rule lets the weights decide, or else the trusted servers, or else all.
func (b *ballot) rule(p *party) ruling {
	if b.relate(p, b.weights).accord != unrelated {
		return b.vote(p, []*party{b.weights}, AgainstWeights)
	}
	trusted := b.electorate(func(voter *party) bool { return voter.trusted && b.relate(p, voter).accord != unrelated })
	if len(trusted) > 0 {
		return b.vote(p, trusted, AgainstTrusted)
	}
	return b.vote(p, b.electorate(func(*party) bool { return true }), AgainstOthers)
}

func (b *ballot) electorate(chosen func(*party) bool) []*party {
	var voters []*party
	for _, p := range b.parties {
		if p.votes && len(voters) < maxParties && chosen(p) {
			voters = append(voters, p)
		}
	}
	return voters
}

// vote holds a party against each that it is opposed to. Of two that nothing else tells apart, both differ.
func (b *ballot) vote(p *party, voters []*party, basis Basis) ruling {
	result, worst := ruling{Range: b.Range}, 1
	for _, other := range voters {
		r := b.relate(p, other)
		switch q := b.questions[r.question]; {
		case r.accord == agreed && !result.differs && (other != p || len(p.ids) > 1 || p.trusted):
			result.basis, result.at = basis, q.Put
		case r.accord == opposed:
			margin, against := b.count(p, other, voters)
			if !p.votes && basis == AgainstOthers {
				margin++
			}
			if margin < worst {
				worst = margin
				result = ruling{Range: b.Range, basis: basis, at: q.Put, differs: true, outvoted: margin < 0, others: against}
				result.apart = q.Answers[p.answers[r.question]].Apart(q.Answers[other.answers[r.question]])
			}
		}
	}
	return result
}

// count returns a party's lead over a rival, and a few of those against it. A coarse server that agrees with both has no say.
func (b *ballot) count(p, rival *party, voters []*party) (margin int, against []string) {
	for _, voter := range voters {
		switch pro, contra := b.relate(voter, p).accord == agreed, b.relate(voter, rival).accord == agreed; {
		case pro && !contra:
			margin += len(voter.ids)
		case contra && !pro:
			margin -= max(len(voter.ids), 1) // the weights have no ID
			against = append(against, voter.ids[:min(len(voter.ids), namedOthers)]...)
		}
	}
	return margin, against
}
