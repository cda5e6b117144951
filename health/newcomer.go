package health

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// NewcomerReading is what a new client gets from the initial peers alone.
type NewcomerReading struct {
	// Greetings has one item for each initial peer.
	Greetings []Greeting `json:"greetings"`
	// Beyond is whether a node other than the initial peers answered the crawl.
	// KnewOthers is whether this crawl or an earlier one has known such a node, a server or an indexed model.
	Beyond     bool `json:"beyond,omitempty"`
	KnewOthers bool `json:"knew_others,omitempty"`
	// Searched is when the newcomer last searched for the servers, Age crawls ago. It is zero if the search could not be made.
	Searched time.Time `json:"searched,omitzero"`
	Age      int       `json:"age,omitempty"`
	// Unfound has the online servers whose records that search did not find, and Unlocated those whose addresses it did not.
	Unfound   []string `json:"unfound,omitempty"`
	Unlocated []string `json:"unlocated,omitempty"`
}

// Greeting is how one initial peer received a new client.
type Greeting struct {
	PeerID string `json:"peer_id"`
	// Fault is why it did not answer. The other fields are then empty.
	Fault *finding.Finding `json:"fault,omitempty"`
	// NodeID is its place in the DHT, in hexadecimal. A node draws a new one at every start.
	NodeID string `json:"node_id,omitempty"`
	// ClockOffset is its clock less ours, in seconds.
	ClockOffset *float64 `json:"clock_offset,omitempty"`
	// Named is how many other nodes it named, up to 20, and Living how many of those did not fail the crawl.
	Named  int `json:"named,omitempty"`
	Living int `json:"living,omitempty"`
	// Routes is whether it offers libp2p's peer routing, from which clients get addresses.
	Routes bool `json:"routes,omitempty"`
}

func (g Greeting) admits() bool { return g.Fault == nil }

func (r *NewcomerReading) routes() bool {
	return slices.ContainsFunc(r.Greetings, func(g Greeting) bool { return g.Routes })
}

// newcomerJudge says whether the initial peers lead a new client to the servers that are known to be alive.
type newcomerJudge struct {
	*NewcomerReading
	reading *Reading
	// lost has the servers that a newcomer does not get to. With shutOut, it gets to none.
	lost    map[string]bool
	shutOut bool
	// alive counts the live servers, and aliveLost those of them that it does not get to.
	alive, aliveLost int
}

// judgeNewcomers fills in the Report's Newcomers and the models' CutOff. It returns findings about the swarm.
func (r *Report) judgeNewcomers(reading *Reading, peers *peerSet) []finding.Finding {
	if reading.Newcomer == nil {
		return nil
	}
	j := &newcomerJudge{NewcomerReading: reading.Newcomer, reading: reading, lost: map[string]bool{}}
	for _, id := range slices.Concat(j.Unfound, j.Unlocated) {
		j.lost[id] = true
	}
	refuses := func(g Greeting) bool { return g.Fault != nil && g.Fault.Code != finding.NotChecked }
	j.shutOut = slices.ContainsFunc(j.Greetings, j.skewed) || !slices.ContainsFunc(j.Greetings, func(g Greeting) bool { return !refuses(g) })

	counted, cutOff := map[string]bool{}, j.shutOut
	for i := range r.Models {
		m := &r.Models[i]
		m.CutOff = j.cutOff(m, peers, counted)
		cutOff = cutOff || (m.Watched && len(m.CutOff) > 0)
	}
	cause := j.cannotJoin()
	for i := range r.Models {
		if m := &r.Models[i]; len(m.CutOff) > 0 {
			m.Verdict, m.Cause = Broken, new(cause)
			m.Cause.Model = m.Prefix
		}
	}
	switch {
	case cutOff:
		r.Newcomers, r.Entrance = Check{Failed, reading.Time}, &cause
		return []finding.Finding{cause}
	case j.Searched.IsZero():
		return j.loners(r)
	}
	r.Newcomers = Check{Passed, j.Searched}
	findings := j.loners(r)
	for _, v := range r.Vantages {
		if v.ShutOut {
			f := finding.New(finding.NewcomersCannotJoin, "A new client can join from the monitor's network, and not from that of vantage point %s.", v.Label)
			f.Severity, f.Advice = finding.Warning, "Open the bootstrap peers' ports to everyone. That monitor's own page says what fails there."
			findings = append(findings, f)
		}
	}
	if j.aliveLost > 0 {
		f := finding.New(finding.SwarmSplit, "The initial peers lead a new client to only %d of the %d live servers.", j.alive-j.aliveLost, j.alive)
		f.Severity, f.Advice = finding.Warning, rejoinAdvice
		findings = append(findings, f)
	}
	return findings
}

// skewed reports whether an initial peer's clock is the odd one. hivemind's client stops at the first such peer, whatever the others say.
func (j *newcomerJudge) skewed(g Greeting) bool {
	return g.ClockOffset != nil && math.Abs(*g.ClockOffset) > wire.MaxClockSkew && math.Abs(*g.ClockOffset-j.reading.ClockOffset) > wire.MaxClockSkew
}

// cutOff returns the blocks that have a live server, and none that a newcomer gets to.
func (j *newcomerJudge) cutOff(m *Model, peers *peerSet, counted map[string]bool) []Range {
	served, found := make([]bool, m.NumBlocks), make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		if !s.Works() {
			continue
		}
		seen, lost := peers.readings[s.PeerID], j.shutOut || j.lost[s.PeerID]
		alive := seen == nil || seen.Probe == nil || seen.Probe.Reachable // a quick crawl takes a server's word
		s.Unfound = lost
		if alive && !counted[s.PeerID] {
			counted[s.PeerID] = true
			if j.alive++; lost {
				j.aliveLost++
			}
		}
		for block := s.Start; block < s.End; block++ {
			served[block], found[block] = served[block] || alive, found[block] || !lost
		}
	}
	return rangesWhere(m.NumBlocks, func(block int) bool { return served[block] && !found[block] })
}

const rejoinAdvice = "Restart the bootstrap peer with the address of a running server in its --initial_peers, or restart the servers so that they join it again. " +
	"Two bootstrap peers that name each other in --initial_peers prevent this."

// cannotJoin names each initial peer's fault, and gives the fix for the first.
func (j *newcomerJudge) cannotJoin() finding.Finding {
	f := finding.New(finding.NewcomersCannotJoin, "The swarm is alive, and a new client cannot join it.")
	if j.alive > 0 {
		f.Summary = fmt.Sprintf("A new client finds %d of the %s.", j.alive-j.aliveLost, countOf(j.alive, "live server"))
	}
	greetings := j.Greetings
	if i := slices.IndexFunc(greetings, j.skewed); i >= 0 {
		greetings = greetings[i : i+1]
	}
	var fixes []string
	for _, g := range greetings {
		fault, fix := j.explain(g)
		if f.Summary += " " + fault; !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	f.Advice = strings.Join(fixes, " ")
	if len(greetings) == 1 {
		f.PeerID = greetings[0].PeerID
	}
	return f
}

func (j *newcomerJudge) explain(g Greeting) (fault, fix string) {
	name := "Bootstrap peer " + finding.ShortID(g.PeerID)
	switch {
	case g.Fault != nil && g.Fault.Code == finding.BootstrapDown:
		return g.Fault.Summary, "Start the bootstrap peer, or open its port, with the --identity_path and --host_maddrs that it had before. " +
			"Put the address of a running server in its --initial_peers, or it comes back without the swarm."
	case g.Fault != nil:
		return g.Fault.Summary, g.Fault.Advice
	case j.skewed(g):
		return fmt.Sprintf("%s has a clock that is %s the swarm's, at which clients refuse to start.", name, finding.DescribeSkew(*g.ClockOffset-j.reading.ClockOffset)),
			"Synchronise the bootstrap peer's clock with NTP."
	case g.Named == 0:
		return name + " answers, and knows no other node: it has probably restarted with an empty table.", rejoinAdvice
	case !g.Routes:
		return name + " answers, and offers no peer routing, so it gives no addresses.", "Run the bootstrap peer as a full DHT node, as run_dht does, and not in client mode."
	case g.Living == 0:
		return name + " answers, and names only nodes that are gone.", rejoinAdvice
	case len(j.Unfound) == 0:
		return name + " leads to the servers' records, and not to their addresses.",
			"Give the servers an address that the bootstrap peer can reach, with --public_ip and --port, and restart them."
	default:
		return name + " answers, and leads to other nodes than those of the servers: the swarm has split, or those servers are shut off from it or have joined another.", rejoinAdvice
	}
}

// loners returns the findings about single initial peers that fail a newcomer, where the swarm as a whole is not known to.
func (j *newcomerJudge) loners(r *Report) []finding.Finding {
	var findings []finding.Finding
	unknown := !j.KnewOthers && !slices.ContainsFunc(j.Greetings, func(g Greeting) bool { return g.Named > 0 })
	for i, g := range j.Greetings {
		var f finding.Finding
		switch name := "Bootstrap peer " + finding.ShortID(g.PeerID); {
		case g.Fault != nil && g.Fault.Code != finding.NotChecked && i < len(r.Bootstrap) && r.Bootstrap[i].Online:
			f = *g.Fault
			f.Severity, f.Summary = finding.Warning, f.Summary+" That is what a new client meets, although it answers the monitor."
		case g.Fault != nil || g.Named > 0:
			continue
		case unknown:
			f = finding.New(finding.BootstrapAlone, "%s answers, and knows no other node. Either no server has joined it, "+
				"or it has restarted with an empty table and the servers carry on without it.", name)
		case j.Beyond:
			f = finding.New(finding.BootstrapAlone, "%s knows no other node, so a client that is given only this one cannot join.", name)
			f.Severity, f.Advice = finding.Warning, "Restart it with another bootstrap peer in its --initial_peers."
		default:
			continue
		}
		f.PeerID = g.PeerID
		findings = append(findings, f)
	}
	if unknown && len(findings) > 0 {
		r.Entrance = new(findings[0])
		for i := range r.Models {
			r.Models[i].readvise(finding.BlocksMissing, "See first whether its servers are running: the bootstrap peer may have lost them.")
		}
	}
	return findings
}

// readvise replaces the advice of the model's findings with this code.
func (m *Model) readvise(code finding.Code, advice string) {
	for i := range m.Findings {
		if m.Findings[i].Code == code {
			m.Findings[i].Advice = advice
		}
	}
	if m.Cause != nil && m.Cause.Code == code {
		m.Cause.Advice = advice
	}
}

// countOf puts a number before a noun that takes an s in the plural.
func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// swarmFindings judges the swarm's clock and its lack of models.
func (r *Report) swarmFindings(reading *Reading) []finding.Finding {
	var findings []finding.Finding
	switch skew := finding.DescribeSkew(-reading.ClockOffset); {
	case math.Abs(reading.ClockOffset) <= wire.MaxClockSkew:
	case reading.Cost.Nodes == 1:
		findings = append(findings, probe.ExplainTwoClocks(reading.ClockOffset))
	default:
		findings = append(findings, finding.New(finding.MonitorClockSkew, "The monitor's clock is %s the swarm's.", skew))
	}
	if r.HasData() && !r.Stale() && len(r.Models) == 0 && r.Newcomers.Outcome != Failed {
		findings = append(findings, finding.New(finding.NoModels, "The DHT works, with %s, and lists no model.", countOf(reading.Cost.Nodes, "node")))
	}
	return findings
}

// BootstrapFindings returns the findings about the swarm that are about one initial peer.
func (r *Report) BootstrapFindings(peerID string) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.PeerID != peerID })
}
