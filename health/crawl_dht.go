package health

import (
	"errors"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// replicas is how many nodes a writer stores a key on.
const replicas = 5

func (cr *crawl) bootstrapStates(summary dht.Summary) []Bootstrap {
	var states []Bootstrap
	for _, id := range cr.client.Peers().Initial() {
		b := Bootstrap{PeerID: id.String()}
		for _, addr := range cr.client.Peers().Addrs(id) {
			b.Addrs = append(b.Addrs, addr.String()+"/p2p/"+b.PeerID)
		}
		if i := slices.IndexFunc(summary.Nodes, func(n dht.Node) bool { return n.ID == id }); i >= 0 {
			n := summary.Nodes[i]
			if b.Online, b.RoundTrip = n.Answered, n.RoundTrip; !n.Answered {
				b.Findings = probe.ExplainNode(n)
			}
		}
		if !b.Online && len(b.Findings) == 0 {
			f := finding.New(finding.BootstrapNotAnswering, "Bootstrap peer %s had not answered when the crawl ended.", finding.ShortID(b.PeerID))
			f.PeerID = b.PeerID
			b.Findings = append(b.Findings, f)
		}
		states = append(states, b)
	}
	return states
}

// dhtFindings judges the DHT as a whole.
func (cr *crawl) dhtFindings(summary dht.Summary) []finding.Finding {
	var findings []finding.Finding
	for _, limit := range summary.Limits {
		f := finding.New(finding.LimitReached, "The lookup met its limit of %s.", limit.Kind)
		f.Advice = "Look for a node that floods the DHT, and name the models that matter with --model, which are read first and need no index."
		findings = append(findings, f)
	}
	if len(summary.Parts) > 1 {
		parts := make([]string, len(summary.Parts))
		for i, ids := range summary.Parts {
			parts[i] = finding.ShortID(ids[0].String())
		}
		findings = append(findings, finding.New(finding.SwarmSplit,
			"The bootstrap peers %s lead to sets of nodes that do not know each other.", strings.Join(parts, " and ")))
	}
	answered, failed := 0, 0
	for _, n := range summary.Nodes {
		if n.Answered {
			answered++
		} else if n.Err != nil && !n.Initial && !errors.Is(n.Err, p2p.ErrCongested) &&
			!errors.Is(n.Err, p2p.ErrUnsupported) { // KwaaiNet names peers that are no DHT nodes
			failed++
		}
	}
	if failed > answered && failed >= replicas {
		findings = append(findings, finding.New(finding.NodesNotAnswering,
			"%d of the %d DHT nodes that were asked did not answer, so records may be missing.", failed, failed+answered))
	}
	if lonely := cr.lonelyKeys(); answered >= replicas && len(lonely) > 0 {
		findings = append(findings, finding.New(finding.FewReplicas,
			"Keys whose entries are on one node only, where five should hold them: %d, such as %s.", len(lonely), lonely[0]))
	}
	return findings
}

// lonelyKeys returns the block keys whose entries one node alone holds. An initial peer does not count: KwaaiNet stores there.
func (cr *crawl) lonelyKeys() []string {
	var lonely []string
	initial := cr.client.Peers().Initial()
	for _, m := range cr.reading.Models {
		for _, key := range m.keys() {
			if result := cr.search.Result(key); len(result.Entries) > 0 && len(result.Holders) == 1 && !slices.Contains(initial, result.Holders[0]) {
				lonely = append(lonely, key)
			}
		}
	}
	return lonely
}
