package swarm

import (
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// lostServer is the event by which a server stopped serving some blocks of a model.
type lostServer struct {
	subject.Event
	had []subject.Range
	// how is a key of howItWent.
	how string
	// faults are the server's own, or those of the bootstrap peers that it went with.
	faults []subject.Fault
}

// departures has the servers that were lost since the crawl before.
type departures []lostServer

func departuresIn(r *health.Report, events []subject.Event) departures {
	var all departures
	for _, e := range events {
		lost := lostServer{Event: e}
		switch {
		case e.Kind == EventServerLeft:
			lost.had, lost.how = e.Blocks, causeLeft
		case e.Kind == EventServerUnreachable && e.Values[onArrival] == "":
			lost.had, lost.how = e.Blocks, causeUnreachable
		case e.Kind == EventServerFailing:
			lost.had, lost.how = e.Blocks, causeFailing
		case e.Kind == EventServerMoved:
			lost.had, lost.how = e.Before, causeMoved
		case e.Kind == EventServerJoined && len(e.Before) > 0:
			lost.had, lost.how = e.Before, causeLoading
		default:
			continue
		}
		if lost.faults = deadBootstrapBehind(r, e.Member); lost.faults == nil {
			lost.faults = []subject.Fault{{Kind: ServerDown, Names: serverNames(e.Member, e.Name)}}
		}
		all = append(all, lost)
	}
	return all
}

// blame makes a model's condition follow from the departures that had any of these blocks.
// The one that had most of them is the cause.
func (all departures) blame(c subject.Condition, blocks []health.Range) subject.Condition {
	most := 0
	for _, lost := range all {
		shared := 0
		for _, had := range lost.had {
			for _, r := range blocks {
				shared += max(0, min(had.End, r.End)-max(had.Start, r.Start))
			}
		}
		if lost.Model != c.Model || shared == 0 {
			continue
		}
		if c.Follows = append(c.Follows, lost.faults...); shared >= most {
			most, c.PeerID = shared, lost.Member
			c.Cause = strings.TrimSpace("Server " + eventServer(lost.Event) + " " + howItWent[lost.how] + ". " + lost.Cause.Text)
		}
	}
	return c
}

// precede makes a model's condition follow from all of that model's departures, and leaves it its own cause.
func (all departures) precede(c subject.Condition) subject.Condition {
	for _, lost := range all {
		if lost.Model == c.Model {
			c.Follows = append(c.Follows, lost.faults...)
		}
	}
	return c
}

// bootstrapFaults has a fault for each bootstrap peer that is down.
func bootstrapFaults(r *health.Report) []subject.Fault {
	var faults []subject.Fault
	for i := range r.Bootstrap {
		if b := &r.Bootstrap[i]; b.Outcome() == health.Failed {
			faults = append(faults, subject.Fault{Kind: BootstrapDown, Names: serverNames(b.PeerID, nameOf(r, b.PeerID))})
		}
	}
	return faults
}

// deadBootstrapBehind returns the faults of the bootstrap peers that are this server itself, or its relay.
func deadBootstrapBehind(r *health.Report, id string) []subject.Fault {
	var relayed []finding.Finding
	if p := r.Peer(id); p != nil {
		relayed = slices.DeleteFunc(slices.Clone(p.Findings), func(f finding.Finding) bool { return f.Code != finding.RelayUnreachable })
	}
	var behind []subject.Fault
	for _, fault := range bootstrapFaults(r) {
		bootstrap := fault.Names[0]
		if bootstrap == id || slices.ContainsFunc(relayed, func(f finding.Finding) bool { return strings.Contains(f.Address, bootstrap+"/p2p-circuit") }) {
			behind = append(behind, fault)
		}
	}
	return behind
}

// serverNames starts with the peer ID.
func serverNames(id, publicName string) []string {
	if name := strings.TrimSpace(publicName); name != "" {
		return []string{id, name}
	}
	return []string{id}
}
