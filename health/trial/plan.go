package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// job is one server's trial or comparison, or one model's route.
type job struct {
	jobKey
	target Target
	// urgent marks the trial of a server that is new, has moved or fails, and heavy one that will be thorough.
	urgent, heavy bool
	// doubted is a block that a comparison must ask for, or -1.
	doubted int
	// vital marks what a watched model's verdict rests on: its route, that route's servers, and sole servers.
	vital bool
	// rank is how many half periods the job lets others go first.
	rank int
}

type jobKey struct {
	kind           jobKind
	prefix, peerID string
}

type jobKind int

const (
	serverJob jobKind = iota
	routeJob
	compareJob
)

// schedule says what is due at one moment. Its methods are pure.
type schedule struct {
	period, timeout time.Duration
	now             time.Time
	// followUp limits it to what the trials since the last crawl have left open.
	followUp bool
	// watching means that trials have run before this crawl.
	watching bool
}

// elapsed reports whether so many periods have passed. Trials start after a crawl and end a little later,
// so without some slack a period of one crawl would be one of two.
func (s schedule) elapsed(since time.Time, periods float64) bool {
	return s.now.Sub(since) >= time.Duration(periods*float64(s.period))-min(s.period/2, s.timeout)
}

// depth says how far a server is to be tried. Its last trial has drawn when exactly, so that it cannot foresee that.
func (s schedule) depth(last seen.ServerTrial, urgent bool) depth {
	const latest = seen.ThoroughPeriods - 1.2 // the light trial that it joins can come 1.1 periods later
	done := last.Thorough
	// What is amiss is tried again soon at first, and less often the longer it lasts.
	retry := last.Amiss() && !s.followUp && s.now.Sub(done.Time) >= done.Time.Sub(done.Since)/4
	switch {
	case !retry && !urgent && (s.followUp || !s.elapsed(last.Time, 0.9+0.2*last.Draw)):
		return notDue
	case retry, !last.Answered(), s.elapsed(done.Time, latest-0.8*last.Draw):
		return thorough
	case len(done.Parts) == 0 && s.elapsed(done.Time, 1): // our own trouble spoiled it
		return thorough
	}
	return light
}

// modelPlan is the planning for one model.
type modelPlan struct {
	schedule
	model   *judge.Model
	trials  seen.ModelTrials
	weights seen.Weights
	asked   map[blocks.Range][]seen.Question
	// targets are the servers that can be tried.
	targets []Target
}

func (s schedule) forModel(report *judge.Report, m *judge.Model) modelPlan {
	all := report.Observation().Reading.Trials
	p := modelPlan{schedule: s, model: m, trials: all.Model(m.Prefix), weights: all.Weights[m.Prefix]}
	p.asked = p.trials.QuestionsBySpan()
	hidden := p.hidden()
	for i := range m.Servers {
		server := &m.Servers[i]
		if server.State == judge.Online && !server.Capped && report.Peer(server.PeerID).Reach.Outcome == judge.Passed {
			target := targetOf(server, hidden)
			target.Started = s.watching
			p.targets = append(p.targets, target)
		}
	}
	return p
}

// hidden returns the model's hidden size by its weights, or else by most of its servers, or 0.
func (p modelPlan) hidden() int {
	if p.weights.Shape != nil && p.weights.Obstacle != seen.WeightsOfAnother {
		return p.weights.Shape.Hidden
	}
	best, counts := 0, map[int]int{}
	for i := range p.model.Servers {
		if t := p.trials.Servers[p.model.Servers[i].PeerID]; t.Hidden > 0 {
			if counts[t.Hidden]++; counts[t.Hidden] > counts[best] {
				best = t.Hidden
			}
		}
	}
	return best
}

// jobs returns those that are due.
func (p modelPlan) jobs() []job {
	var jobs []job
	m := p.model
	add := func(j job, kind jobKind, essential bool) {
		j.jobKey, j.vital = jobKey{kind, m.Prefix, j.target.PeerID}, essential && m.Watched
		if !essential {
			j.rank++
		}
		if !m.Watched {
			j.rank += 2
		}
		jobs = append(jobs, j)
	}
	essential := p.essentialServers()
	for _, target := range p.targets {
		server, last := m.Server(target.PeerID), target.lastIn(p.trials)
		urgent := p.urgent(server, target, last)
		if wanted := p.depth(last, urgent); wanted != notDue {
			add(job{target: target, urgent: urgent, heavy: wanted == thorough}, serverJob, essential[target.PeerID])
		}
		doubted := -1
		if len(server.Differs) > 0 && !p.followUp {
			doubted = server.Differs[0].Start
		}
		owed := func(q seen.Question) bool { return owes(last, q) || weightsOwe(p.weights, q) || q.Has(doubted) }
		if last.Answered() && slices.ContainsFunc(current(p.asked, last), owed) {
			add(job{target: target, doubted: doubted}, compareJob, false)
		}
	}
	if p.routeDue() {
		add(job{}, routeJob, true)
	}
	return jobs
}

func (p modelPlan) urgent(server *judge.Server, target Target, last seen.ServerTrial) bool {
	shapeLearned := last.Class() == seen.NoSchema && last.WholeSpan && target.Hidden > 0
	if last.Time.IsZero() || shapeLearned {
		return true
	}
	return !p.followUp && (server.Computes.Outcome == judge.Failed || server.Full || last.SlowFor(target.Step))
}

// essentialServers returns those of the route, and those of blocks that have no other that works.
func (p modelPlan) essentialServers() map[string]bool {
	m, essential := p.model, map[string]bool{}
	for _, hop := range slices.Concat(cmp.Or(m.FastestRoute, &judge.Route{}).Hops, m.SingleServer) {
		essential[hop.PeerID] = true
	}
	for _, target := range p.targets {
		essential[target.PeerID] = essential[target.PeerID] || target.Overlaps(m.Missing) || target.Overlaps(m.Unverified)
	}
	return essential
}

// routeDue reports whether the model's route is to be tried: at each period, and as soon as the last result no longer holds.
func (p modelPlan) routeDue() bool {
	m, last := p.model, p.trials.Route
	switch {
	case m.FastestRoute == nil:
		return false
	case last == nil || !m.HasRoute(last.Hops, judge.Unproven) || p.trials.ChangedSince(last):
		return true
	case !p.followUp && (last.Error != nil || p.elapsed(last.Time, 0.9+0.2*last.Draw)):
		return true
	}
	return slices.ContainsFunc(m.FastestRoute.Hops, func(hop judge.Hop) bool { return p.trials.Servers[hop.PeerID].Since.After(last.Time) })
}

// questions returns the runs of blocks that need a new input because their time has come, and those that need one to settle a suspicion.
// A block that has one server and no weights needs none.
func (p modelPlan) questions() (routine, suspect []blocks.Range) {
	var spans []blocks.Range
	servers := map[blocks.Range][]seen.ServerTrial{}
	for _, target := range p.targets {
		if last := target.lastIn(p.trials); last.Answered() {
			for _, span := range last.Spans() {
				if servers[span] == nil {
					spans = append(spans, span)
				}
				servers[span] = append(servers[span], last)
			}
		}
	}
	for _, span := range spans {
		asked := p.asked[span]
		switch {
		case len(servers[span]) < 2 && !p.weights.Cover(span):
		case slices.Contains(p.model.Suspect, span):
			suspect = append(suspect, span)
		case len(asked) == 0 || p.spent(asked[len(asked)-1], servers[span]):
			routine = append(routine, span)
		}
	}
	return routine, suspect
}

// spent reports whether a question has had its time. It gets more while a server has yet to answer it.
func (p modelPlan) spent(q seen.Question, servers []seen.ServerTrial) bool {
	periods := float64(seen.ComparePeriods)
	if slices.ContainsFunc(servers, func(t seen.ServerTrial) bool { return owes(t, q) }) || weightsOwe(p.weights, q) {
		periods *= 2
	}
	return q.Seed == nil || (!p.followUp && p.elapsed(q.Put, periods))
}

// order puts first the jobs that have waited longest, counting each one's rank against it. So none waits for ever.
func (s schedule) order(jobs []job, dueSince map[jobKey]time.Time) {
	turn := func(j job) time.Time { return dueSince[j.jobKey].Add(time.Duration(j.rank) * s.period / 2) }
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Or(turn(a).Compare(turn(b)), a.rank-b.rank, int(a.kind-b.kind)) })
}
