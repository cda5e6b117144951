package judge

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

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

var vantageReasons = map[seen.VantageFailure]string{
	seen.VantageSilent:   "It gives no usable answer.",
	seen.VantageReplays:  "It replays a file.",
	seen.VantageNotReady: "It has not read the swarm yet.",
	seen.VantageStale:    "Its data is stale.",
}

// judgeVantages says which vantage points count.
func (a *assessment) judgeVantages() {
	for _, v := range a.reading.Vantages {
		point := a.judgeVantage(v)
		a.Vantages = append(a.Vantages, point)
		if point.Reason != "" {
			a.noteOfReading(finding.New(finding.VantageUnknown, finding.Facts{Name: v.Label, Text: point.Reason, Detail: v.Detail}))
		}
	}
}

func (a *assessment) judgeVantage(v seen.Vantage) VantagePoint {
	point := VantagePoint{Label: v.Label}
	if v.Failure != "" {
		point.Reason = cmp.Or(vantageReasons[v.Failure], vantageReasons[seen.VantageSilent])
		return point
	}
	onlyOurs := 0 // of those that it does not reach, the ones that we do
	for _, p := range v.Peers {
		if p.Fault == "" {
			point.Reached++
			continue
		}
		point.Unreached++
		if reading := a.readings[p.ID]; reading != nil && reading.Probe.Reached() {
			onlyOurs++
		}
	}
	established := func(p seen.PeerReading) bool { return p.Probe != nil && !p.Newcomer }
	switch {
	case len(v.Peers) == 0 && slices.ContainsFunc(a.reading.Peers, established):
		point.Reason = "It knows none of this swarm's servers."
	case point.Reached == 0 && onlyOurs > 1:
		point.Reason = "It reaches none of this swarm's servers, so the fault is probably in its own network."
	default:
		point.Check, point.ShutOut = Check{Passed, v.Time}, v.ShutOut
	}
	return point
}

// sightings lists each vantage point, and the peers that were asked.
func (a *assessment) sightings(reading *seen.PeerReading) []Sighting {
	var list []Sighting
	for i, v := range a.reading.Vantages {
		s := Sighting{Vantage: v.Label}
		at, found := slices.BinarySearchFunc(v.Peers, reading.ID, func(p seen.VantagePeer, id string) int { return cmp.Compare(p.ID, id) })
		// What it last failed to reach is not mended by its going down.
		counts := a.Vantages[i].Check.Outcome == Passed || v.Failure != ""
		switch {
		case !found || !counts:
		case v.Peers[at].Fault == "":
			s.Check = Check{Passed, v.Time}
		case !v.Time.Before(reading.ReachedSince): // an earlier failure is of a time when we did not reach it either
			s.Check, s.Fault = Check{Failed, v.Time}, finding.Code(v.Peers[at].Fault)
		}
		list = append(list, s)
	}
	if o := reading.Opinions; o != nil {
		for _, id := range o.Reached {
			list = append(list, Sighting{Witness: id, Check: Check{Passed, o.Time}})
		}
		for _, id := range o.Failed {
			list = append(list, Sighting{Witness: id, Check: Check{Failed, o.Time}})
		}
	}
	return list
}

// judgeOthers says whether others reach the peer. It returns a finding if nobody else does,
// by the word of other servers or of two vantage points.
func (a *assessment) judgeOthers(p *Peer, reading *seen.PeerReading) *finding.Finding {
	p.Sightings = a.sightings(reading)
	var (
		latest  [Failed + 1]time.Time
		failing []finding.Finding
	)
	for _, s := range p.Sightings {
		if s.Check.At.After(latest[s.Check.Outcome]) {
			latest[s.Check.Outcome] = s.Check.At
		}
		if s.Check.Outcome == Failed && s.Vantage != "" {
			failing = append(failing, finding.New(finding.VantageCannotReach, finding.Facts{Name: s.Vantage, Text: string(s.Fault)}))
		}
	}
	someReach := slices.ContainsFunc(p.Sightings, func(s Sighting) bool { return s.Check.Outcome == Passed })
	confirmed := !someReach && (reading.Opinions.Refused() || len(failing) > 1)
	if reading.Opinions.Refused() {
		failing = append(failing, finding.New(finding.PeersCannotReach, finding.Facts{Count: len(reading.Opinions.Failed)}))
	}
	if someReach {
		p.Others = Check{Passed, latest[Passed]}
		a.noteOnlyWeFail(p, reading)
	}
	if len(failing) == 0 {
		return nil
	}
	p.Others = Check{Failed, latest[Failed]}
	facts := finding.Facts{Causes: append(failing, a.failedPings(p.ID)...)}
	f := a.fit(p.ID, finding.New(finding.UnreachableBySome, facts))
	if confirmed {
		f = a.fit(p.ID, finding.New(finding.UnreachableByOthers, facts))
	}
	if reading.Probe.Answered {
		a.note(p.ID, f)
	}
	if !confirmed {
		return nil
	}
	return &f
}

// noteOnlyWeFail is for a peer that others reach.
func (a *assessment) noteOnlyWeFail(p *Peer, reading *seen.PeerReading) {
	byVantage := slices.IndexFunc(p.Sightings, func(s Sighting) bool { return s.Vantage != "" && s.Check.Outcome == Passed })
	switch o := reading.Opinions; {
	case p.Reach.Outcome != Failed, reading.Probe.Errors.Telling()[0].Stage == seen.Calling: // others only connect
	case o != nil && len(o.Reached) > 0:
		a.note(p.ID, finding.New(finding.ReachableByOthers, finding.Facts{Count: len(o.Reached), Total: o.Given()}))
	case byVantage >= 0 && reading.Failures > 2: // its word can be a period old, so it counts only against a failure that has lasted
		a.note(p.ID, finding.New(finding.ReachedByVantage, finding.Facts{Name: p.Sightings[byVantage].Vantage}))
	}
}

// failedPings has one finding if servers say that their pings to the peer fail.
func (a *assessment) failedPings(id string) []finding.Finding {
	var facts finding.Facts
	for _, s := range a.spans[id] {
		for _, roundTrip := range s.PingsToMe {
			facts.Total++
			if math.IsInf(roundTrip, 1) {
				facts.Count++
			}
		}
	}
	if facts.Count == 0 {
		return nil
	}
	return []finding.Finding{finding.New(finding.PingsFail, facts)}
}
