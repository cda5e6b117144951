package health

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
)

// Vantage is what another monitor, on another network, says of the swarm's servers.
type Vantage struct {
	// Label is what the operator calls it.
	Label string `json:"label"`
	// Time is when it last read the swarm, by our clock.
	Time time.Time `json:"time,omitzero"`
	// Failure is a plain sentence if it gave nothing that can be used, and Detail the raw error.
	Failure string `json:"failure,omitempty"`
	Detail  string `json:"detail,omitempty"`
	// ShutOut means that a new client on its network cannot join.
	ShutOut bool `json:"shut_out,omitempty"`
	// Peers has the servers that it has checked, sorted by ID.
	Peers []VantagePeer `json:"peers,omitempty"`
}

// VantagePeer is one server as a vantage point finds it.
type VantagePeer struct {
	ID string `json:"id"`
	// Fault is why it is not reached from there, and empty if it is.
	Fault finding.Code `json:"fault,omitempty"`
}

// OpinionReading is what other peers said of a server that the monitor reaches directly.
type OpinionReading struct {
	probe.Opinions
	// Time is when they were asked, Age crawls ago.
	Time time.Time `json:"time"`
	Age  int       `json:"age,omitempty"`
	// Helpers is how many could have been asked. Doubted is whether pings or a vantage point spoke against the server then.
	Helpers int  `json:"helpers,omitempty"`
	Doubted bool `json:"doubted,omitempty"`
}

// refused reports whether nobody reached the server. One helper's no can be its own fault, and counts only
// with other evidence, or if there is no other helper.
func (o *OpinionReading) refused() bool {
	return len(o.Reached) == 0 && (len(o.Failed) > 1 || (len(o.Failed) == 1 && (o.Doubted || o.Helpers == 1)))
}

// VantagePoint is the state of one configured vantage point.
type VantagePoint struct {
	Label string
	// Check passes if its data was used, and At is when it read the swarm. It never fails: a vantage point that is down knows nothing.
	Check Check
	// Reason is a plain sentence on why its data was not used.
	Reason string
	// ShutOut means that a new client on its network cannot join.
	ShutOut bool
	// Reached and Unreached count the servers of this Report that it has checked.
	Reached, Unreached int
}

// Sighting says whether a peer is reached from one place besides the monitor.
type Sighting struct {
	// Vantage is the label of a vantage point. If it is empty, Witness is the peer that was asked.
	Vantage, Witness string
	Check            Check
	// Fault is the code of a vantage point's failure.
	Fault finding.Code
}

// judgeVantages says which vantage points count, and has the peers consult those.
func (set *peerSet) judgeVantages() (points []VantagePoint, findings []finding.Finding) {
	for _, v := range set.reading.Vantages {
		point := VantagePoint{Label: v.Label, Reason: v.Failure}
		ours := 0 // of those that it does not reach, the ones that we do
		for _, p := range v.Peers {
			if p.Fault == "" {
				point.Reached++
			} else if point.Unreached++; set.reaches(p.ID) {
				ours++
			}
		}
		switch {
		case v.Failure != "":
		case len(v.Peers) == 0 && slices.ContainsFunc(set.reading.Peers, func(p PeerReading) bool { return p.Probe != nil && !p.Newcomer }):
			point.Reason = "It knows none of this swarm's servers."
		case point.Reached == 0 && ours > 1:
			point.Reason = "It reaches none of this swarm's servers, so the fault is probably in its own network."
		default:
			point.Check, point.ShutOut = Check{Passed, v.Time}, v.ShutOut
		}
		if points = append(points, point); point.Reason != "" {
			f := finding.New(finding.VantageUnknown, "Vantage point %s is not used. %s", v.Label, point.Reason)
			f.Detail = v.Detail
			findings = append(findings, f)
		}
	}
	set.vantages = points
	return points, findings
}

func (set *peerSet) reaches(id string) bool {
	seen := set.readings[id]
	return seen != nil && seen.Probe != nil && seen.Probe.Reachable
}

// sightings lists each vantage point, and the peers that were asked.
func (set *peerSet) sightings(seen *PeerReading) []Sighting {
	var list []Sighting
	for i, v := range set.reading.Vantages {
		s := Sighting{Vantage: v.Label}
		at, found := slices.BinarySearchFunc(v.Peers, seen.ID, func(p VantagePeer, id string) int { return cmp.Compare(p.ID, id) })
		switch {
		case !found || set.vantages[i].Check.Outcome != Passed:
		case v.Peers[at].Fault == "":
			s.Check = Check{Passed, v.Time}
		case !v.Time.Before(seen.ReachedSince): // an earlier failure is of a time when we did not reach it either
			s.Check, s.Fault = Check{Failed, v.Time}, v.Peers[at].Fault
		}
		list = append(list, s)
	}
	if o := seen.Opinions; o != nil {
		for _, id := range o.Reached {
			list = append(list, Sighting{Witness: id, Check: Check{Passed, o.Time}})
		}
		for _, id := range o.Failed {
			list = append(list, Sighting{Witness: id, Check: Check{Failed, o.Time}})
		}
	}
	return list
}

// judgeOthers says whether others reach a peer that we reach. The finding is an error only if nobody else does,
// by the word of other servers or of two vantage points.
func (set *peerSet) judgeOthers(seen *PeerReading) (Check, *finding.Finding) {
	var (
		latest  [Failed + 1]time.Time
		passed  int
		failing []string
	)
	for _, s := range set.sightings(seen) {
		if s.Check.At.After(latest[s.Check.Outcome]) {
			latest[s.Check.Outcome] = s.Check.At
		}
		if s.Check.Outcome == Passed {
			passed++
		} else if s.Check.Outcome == Failed && s.Vantage != "" {
			failing = append(failing, fmt.Sprintf("vantage point %s (%s)", s.Vantage, s.Fault))
		}
	}
	refused := seen.Opinions != nil && seen.Opinions.refused()
	confirmed := passed == 0 && (refused || len(failing) > 1)
	if refused {
		failing = append(failing, countOf(len(seen.Opinions.Failed), "other peer"))
	}
	switch {
	case len(failing) == 0 && passed > 0:
		return Check{Passed, latest[Passed]}, nil
	case len(failing) == 0:
		return Check{}, nil
	case !set.reaches(seen.ID):
		return Check{Failed, latest[Failed]}, nil
	}
	f := finding.New(finding.UnreachableByOthers, "The monitor reaches it, and %s cannot.", strings.Join(failing, " and "))
	if !confirmed {
		f.Severity = finding.Warning
	}
	if passed > 0 {
		f.Summary += " Others can, so only some networks are shut out."
	}
	return Check{Failed, latest[Failed]}, &f
}

// describeOthers gives a peer its sightings, and the findings that follow from them.
func (set *peerSet) describeOthers(p *Peer, seen *PeerReading) {
	if seen.Probe == nil {
		return
	}
	var f *finding.Finding
	p.Sightings = set.sightings(seen)
	if p.Others, f = set.judgeOthers(seen); f != nil {
		if failed, all := p.failedPings(); failed > 0 {
			f.Summary += fmt.Sprintf(" Of the %s that servers sent to it, %d failed.", countOf(all, "ping"), failed)
		}
		p.Findings = append(p.Findings, *f)
	}
	// A vantage point's word can be a period old, so it counts only against a failure that has lasted.
	if i := slices.IndexFunc(p.Sightings, func(s Sighting) bool { return s.Check.Outcome == Passed }); i >= 0 && seen.Failures > 2 {
		p.Findings = append(p.Findings, finding.New(finding.ReachableByOthers,
			"Vantage point %s reaches it, so it is running: the fault is on the path from this monitor, or in a filter at the peer.", p.Sightings[i].Vantage))
	}
}

func (p *Peer) failedPings() (failed, all int) {
	for _, s := range p.Servers {
		for _, seconds := range s.PingsToMe {
			if all++; math.IsInf(seconds, 1) {
				failed++
			}
		}
	}
	return failed, all
}
