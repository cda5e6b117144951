package swarm

import (
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The kinds of alert about a swarm.
const (
	NewcomersCannotJoin subject.AlertKind = "newcomers_cannot_join"
	ModelBroken         subject.AlertKind = "model_broken"
	ModelDegraded       subject.AlertKind = "model_degraded"
	ModelSlow           subject.AlertKind = "model_slow"
	ModelSingleServer   subject.AlertKind = "model_single_server"
	AdapterMissing      subject.AlertKind = "adapter_missing"
	BootstrapDown       subject.AlertKind = "bootstrap_down"
	CrawlStale          subject.AlertKind = "crawl_stale"
	ServerDown          subject.AlertKind = "server_down"
	StrangerJoined      subject.AlertKind = "stranger_joined"
)

// AlertTypes has a row for each kind of alert about a swarm.
// Of two faults with the same cause, the earlier row gets the message.
var AlertTypes = []subject.AlertType{
	{
		Kind: NewcomersCannotJoin, For: 2 * time.Minute,
		Means: "Servers are alive, and the initial peers do not lead a new client to them.",
	},
	{
		Kind: ModelBroken, For: 2 * time.Minute, NarrowedBy: "models",
		Means: "Some block has no server that works.",
	},
	{
		Kind: ModelDegraded, For: 5 * time.Minute, NarrowedBy: "models",
		Means: "The model is whole, and some use of it fails or is in doubt.",
	},
	{
		Kind: ModelSlow, For: 15 * time.Minute, NarrowedBy: "models", Below: "tokens a second",
		Means: "The measured speed is under the rule's `below` tokens a second.",
	},
	{
		Kind: ModelSingleServer, For: 15 * time.Minute, NarrowedBy: "models",
		Means: "The model is whole, and some block has only one server that works.",
	},
	{
		Kind: AdapterMissing, For: 5 * time.Minute, NarrowedBy: "models", ExpectedFor: 24 * time.Hour,
		Means: "Some block has no working server with one of the adapters.",
	},
	{
		Kind: BootstrapDown, For: 5 * time.Minute, EndsWhenGone: true,
		Means: "An initial peer does not answer.",
	},
	{
		Kind: CrawlStale, For: 5 * time.Minute,
		Means: "The monitor cannot read the swarm.",
	},
	{
		Kind: ServerDown, For: 5 * time.Minute, NarrowedBy: "servers", NeedsRoster: true, EndsWhenGone: true,
		Means: "A named or known server is unreachable, failing or gone.",
	},
	{
		Kind: StrangerJoined, For: time.Minute, NeedsRoster: true, OptIn: true, EndsWhenGone: true,
		Means: "A server has joined whose peer ID is not in the roster.",
	},
}

// conditions says which faults hold after one crawl. A stale Report says nothing of any but the crawl's own.
func conditions(r *judge.Report, q subject.Query) subject.Conditions {
	all := subject.Conditions{List: []subject.Condition{crawlCondition(r)}}
	if r.Stale() || !r.HasData() {
		for _, t := range AlertTypes {
			if t.Kind != CrawlStale {
				all.Unjudged = append(all.Unjudged, t.Kind)
			}
		}
		return all
	}
	all.List = append(all.List, newcomersCondition(r))
	for i := range r.Models {
		m := &r.Models[i]
		all.List = append(all.List, followsNewcomers(r, m, brokenCondition(r, m)), precede(r, m, degradedCondition(m)), singleServerCondition(r, m))
		all.List = append(all.List, adapterConditions(m, q.Names[AdapterMissing])...)
		for _, limit := range q.Thresholds[ModelSlow] {
			all.List = append(all.List, precede(r, m, slowCondition(m, limit)))
		}
	}
	for i := range r.Bootstrap {
		all.List = append(all.List, bootstrapCondition(r, &r.Bootstrap[i]))
	}
	all.List = append(all.List, serverConditions(r, q)...)
	return all
}

func crawlCondition(r *judge.Report) subject.Condition {
	c := subject.Condition{Kind: CrawlStale, Subject: subject.Monitor()}
	if !r.Stale() && r.HasData() {
		return c.Clear("The monitor reads the swarm again", "")
	}
	if !r.Stale() {
		return c
	}
	c = c.Holds("The monitor cannot read the swarm", "")
	c.Cause, c.Advice = r.StaleReason, findingOf(r.Findings, finding.CrawlFailed).Advice()
	if r.HasData() {
		c.Summary = "Its data is from " + subject.DescribeTime(r.UpdatedAt) + "."
	}
	if down := bootstrapFaults(r); len(down) == len(r.Bootstrap) {
		c.Follows = down
	}
	return c
}

// modelCondition starts a condition about a model, and returns the start of its title.
func modelCondition(kind subject.AlertKind, m *judge.Model) (subject.Condition, string) {
	c := subject.Condition{Kind: kind, Name: m.Prefix, Subject: subject.Model(m.Prefix), Model: m.Prefix, Unwatched: !m.Watched}
	if m.Official { // anyone can give an indexed model another's repository
		c.Aliases = []string{m.Name, m.ShortName}
	} else {
		c.Claims, c.Unproven = []string{m.Name, m.ShortName}, true
	}
	c.Works = m.Verdict.Up() && m.Inference.Outcome != judge.Failed
	return c, "Model " + quotable(m.ShortName)
}

func brokenCondition(r *judge.Report, m *judge.Model) subject.Condition {
	c, title := modelCondition(ModelBroken, m)
	switch m.Verdict {
	case judge.Broken:
		why := m.Cause
		c.Advice, c.PeerID = why.Advice(), why.PeerID
		return blame(r, m, c.Holds(title+" is broken", why.Summary()), m.Missing)
	case judge.Degraded:
		return c.Clear(title+" is whole again", "It is still degraded. "+m.Cause.Summary())
	case judge.Healthy, judge.Unconfirmed:
		return c.Clear(title+" is whole again", wholeAgain(m))
	default:
		return c
	}
}

func wholeAgain(m *judge.Model) string {
	if m.OnlyWhole() {
		return "It is served whole, and not by blocks."
	}
	return "Every block has a working server."
}

func singleServerCondition(r *judge.Report, m *judge.Model) subject.Condition {
	c, title := modelCondition(ModelSingleServer, m)
	switch {
	case !m.Verdict.Up() || !m.Whole():
		return c // losing the one server as well is no recovery
	case len(m.SingleServer) == 0:
		return c.Clear(title+" has a spare server for every block", "")
	}
	var ranges []blocks.Range
	for _, hop := range m.SingleServer {
		ranges = append(ranges, hop.Range)
	}
	first := m.SingleServer[0].PeerID
	who := "Each of " + blocks.Describe(ranges...) + " has one working server."
	if !slices.ContainsFunc(m.SingleServer, func(hop judge.Hop) bool { return hop.PeerID != first }) {
		who = "Only " + serverLabel(first, nameOf(r, first)) + " serves " + blocks.Describe(ranges...) + "."
	}
	c.Advice = findingOf(m.Findings, finding.BlocksSingleServer).Advice()
	return blame(r, m, c.Holds(title+" is one departure from breaking", who), ranges)
}

func bootstrapCondition(r *judge.Report, b *judge.Bootstrap) subject.Condition {
	c := subject.Condition{Kind: BootstrapDown, Name: b.PeerID, Subject: subject.Bootstrap(b.PeerID), PeerID: b.PeerID}
	if name := nameOf(r, b.PeerID); name != "" {
		c.Aliases = []string{name}
	}
	title := "Bootstrap peer " + finding.ShortID(b.PeerID)
	switch b.Outcome() {
	case judge.Passed:
		return c.Clear(title+" is back", "")
	case judge.Failed:
		why := firstFinding(b.Findings)
		c.Cause, c.Advice = why.Summary(), why.Advice()
		return c.Holds(title+" is down", "")
	default:
		return c
	}
}

func serverLabel(id, name string) string { return eventServer(subject.Event{Member: id, Name: name}) }

// nameOf returns a peer's public name, if it has one.
func nameOf(r *judge.Report, id string) string {
	if p := r.Peer(id); p != nil {
		return strings.TrimSpace(p.Name)
	}
	return ""
}

// firstFinding is zero if there is none. A condition takes its Summary and Advice, which hold no address.
func firstFinding(findings []finding.Finding) finding.Finding {
	if len(findings) == 0 {
		return finding.Finding{}
	}
	return findings[0]
}

func findingOf(findings []finding.Finding, code finding.Code) finding.Finding {
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code }); i >= 0 {
		return findings[i]
	}
	return finding.Finding{}
}
