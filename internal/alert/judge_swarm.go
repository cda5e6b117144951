package alert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
)

// judgeSwarm reads one crawl's report. A stale one says nothing about anything but the crawl.
func judgeSwarm(r *health.Report, rules []rule) reading {
	read := reading{
		kinds:      []Kind{crawlStale, modelBroken, modelSingleServer, bootstrapDown, serverDown},
		conditions: []condition{judgeCrawl(r)},
	}
	if r.Stale() || !r.HasData() {
		read.blind = read.kinds[1:]
		return read
	}
	for i := range r.Models {
		read.conditions = append(read.conditions, judgeCoverage(&r.Models[i]), judgeRedundancy(r, &r.Models[i]))
	}
	for _, b := range r.Bootstrap {
		read.conditions = append(read.conditions, judgeBootstrap(b))
	}
	for _, name := range named(rules, serverDown) {
		read.conditions = append(read.conditions, judgeServer(r, name))
	}
	return read
}

// addCauses names the departure that broke each model.
func (read reading) addCauses(events []event.Event) {
	for _, e := range events {
		if e.Kind != event.ModelBroken || e.PeerID == "" {
			continue
		}
		for i, c := range read.conditions {
			if c.kind == modelBroken && c.subject == e.Model {
				read.conditions[i].cause = e.Summary
			}
		}
	}
}

func judgeCrawl(r *health.Report) condition {
	c := condition{kind: crawlStale}
	switch {
	case r.Stale() && r.HasData():
		return c.is(faulty, "The monitor cannot read the swarm", r.StaleReason,
			"Its data is from "+timestamp(r.UpdatedAt)+".", advice(r.Findings, finding.CrawlFailed))
	case r.Stale():
		return c.is(faulty, "The monitor cannot read the swarm", r.StaleReason, advice(r.Findings, finding.CrawlFailed))
	case r.HasData():
		return c.is(fine, "The monitor reads the swarm again")
	default:
		return c
	}
}

func aboutModel(kind Kind, m *health.Model) condition {
	c := condition{kind: kind, subject: m.Prefix, model: m.Prefix, unwatched: !m.Watched}
	if m.Official { // anyone can give an indexed model another's repository
		c.aliases = []string{m.Name, m.ShortName}
	}
	return c
}

func judgeCoverage(m *health.Model) condition {
	c, title := aboutModel(modelBroken, m), "Model "+short(m.ShortName)
	switch m.Verdict {
	case health.Broken:
		lack := "No online server has " + health.DescribeBlocks(m.Missing) + "."
		if slices.ContainsFunc(m.Blocks, func(b health.Block) bool { return b.Online == 0 && b.Joining > 0 }) {
			lack += " A joining server is loading at least one."
		}
		return c.is(faulty, title+" is broken", lack, advice(m.Findings, finding.BlocksMissing))
	case health.Degraded:
		return c.is(fine, title+" is whole again", "Some blocks are served only through capped relays.")
	case health.Healthy:
		return c.is(fine, title+" is whole again", "Every block has an online server.")
	default:
		return c
	}
}

func judgeRedundancy(r *health.Report, m *health.Model) condition {
	c, title := aboutModel(modelSingleServer, m), "Model "+short(m.ShortName)
	switch {
	case m.Verdict != health.Healthy && m.Verdict != health.Degraded:
		return c // losing the one server as well is no recovery
	case len(m.SingleServer) == 0:
		return c.is(fine, title+" has a spare server for every block")
	}
	var ranges []health.Range
	for _, hop := range m.SingleServer {
		ranges = append(ranges, hop.Range)
	}
	first := m.SingleServer[0].PeerID
	who := "Each of " + health.DescribeBlocks(ranges) + " has one online server."
	if !slices.ContainsFunc(m.SingleServer, func(hop health.Hop) bool { return hop.PeerID != first }) {
		who = "Only " + peerLabel(r, first) + " serves " + health.DescribeBlocks(ranges) + "."
	}
	return c.is(faulty, title+" is one departure from breaking", who, advice(m.Findings, finding.BlocksSingleServer))
}

func judgeBootstrap(b health.Bootstrap) condition {
	c := condition{kind: bootstrapDown, subject: b.PeerID, peerID: b.PeerID}
	title := "Bootstrap peer " + finding.ShortID(b.PeerID)
	switch {
	case b.Online:
		return c.is(fine, title+" is back")
	case has(b.Findings, finding.NotChecked):
		return c
	default:
		return c.is(faulty, title+" is down", explain(b.Findings))
	}
}

// judgeServer judges a peer ID or a public name. A name is up while any peer that bears it is: a server
// that restarts without its identity file leaves a dead namesake behind.
func judgeServer(r *health.Report, name string) condition {
	c, title := condition{kind: serverDown, subject: name}, "Server "+short(name)
	_, byID := asPeerID(name)
	if byID {
		c.peerID, title = name, "Server "+peerLabel(r, name)
	}

	// Records that no node answered for may be this server's.
	unanswered := slices.ContainsFunc(r.Models, func(m health.Model) bool {
		return m.Verdict == health.Unknown || has(m.Findings, finding.BlocksUnanswered)
	})
	var down *health.Peer
	var undecided bool
	for i := range r.Peers {
		p := &r.Peers[i]
		if mine := byID && p.ID == name || !byID && strings.EqualFold(strings.TrimSpace(p.Name), name); !mine {
			continue
		}
		switch {
		case p.State == health.Joining, p.State == health.Online && !event.Answered(p), p.State == health.Unreachable && !p.Probed:
			undecided = true
		case p.State == health.Online:
			c.peerID = p.ID
			return c.is(fine, title+" is online again")
		case p.State != "":
			down = p
		}
	}
	switch {
	case undecided, down == nil && unanswered:
		return c
	case down == nil:
		return c.is(faulty, title+" is down", "It announces no blocks in the swarm.")
	case down.State == health.Offline:
		c.peerID = down.ID
		return c.is(faulty, title+" is down", "It has announced that it is offline.")
	default:
		c.peerID = down.ID
		return c.is(faulty, title+" is unreachable", explain(down.Findings))
	}
}

// asPeerID returns the base58 form of a peer ID, or of the one that ends a multiaddr.
func asPeerID(text string) (string, bool) {
	if strings.HasPrefix(text, "/") {
		text = text[strings.LastIndex(text, "/")+1:]
	}
	id, err := peer.Decode(text)
	return id.String(), err == nil
}

func has(findings []finding.Finding, code finding.Code) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == code })
}

func advice(findings []finding.Finding, code finding.Code) string {
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code }); i >= 0 {
		return findings[i].Advice
	}
	return ""
}

// explain gives the gravest finding, less the fields that can hold a volunteer's address.
func explain(findings []finding.Finding) string {
	if len(findings) == 0 {
		return ""
	}
	return findings[0].Summary + " " + findings[0].Advice
}

func peerLabel(r *health.Report, id string) string {
	if p := r.Peer(id); p != nil && p.Name != "" {
		return fmt.Sprintf("%s (%s)", short(p.Name), finding.ShortID(id))
	}
	return finding.ShortID(id)
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
