package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// noteOfReading gives the swarm a finding that rests on the Reading. A failed crawl hides what the one before thought of the DHT.
func (a *assessment) noteOfReading(f finding.Finding) {
	if !a.Stale() {
		a.Findings = append(a.Findings, a.ofSwarm(f))
	}
}

// noteEntrance gives the swarm a finding on why new clients do not get in, or may not.
func (a *assessment) noteEntrance(f finding.Finding) {
	a.noteOfReading(f)
	if !a.Stale() && a.Entrance == nil {
		a.Entrance = new(a.ofSwarm(f))
	}
}

// judgeSwarm gives the findings about the crawl and the DHT as a whole.
func (a *assessment) judgeSwarm() {
	if failure := a.observation.Failure; failure != "" {
		a.Findings = slices.Insert(a.Findings, 0, crawlFailure(failure))
	}
	if strain := a.observation.Strain; strain != nil {
		a.Findings = append(a.Findings, explainStrain(strain, a.Stale()))
	}
	for _, limit := range a.reading.Limits {
		facts := finding.Facts{Count: limit.Count, Name: fmt.Sprintf("%.300s", limit.Example)}
		a.noteOfReading(finding.New(finding.Case(finding.LimitReached)+"/"+finding.Case(limit.Kind), facts))
	}
	a.judgeDHT()
	a.judgeOwnClock()
	a.judgeOwnTrials()
	if a.HasData() && len(a.Models) == 0 && a.Newcomers.Outcome != Failed {
		a.noteOfReading(finding.New(finding.NoModels, finding.Facts{Count: a.Cost.Nodes}))
	}
	a.noteSkipped()
	a.Findings = finding.Arrange(a.Findings)
}

func crawlFailure(failure seen.Failure) finding.Finding {
	kinds := map[seen.Failure]finding.Case{
		seen.CrawlInterrupted: finding.CrawlInterrupted, seen.CutShort: finding.CrawlCutShort, seen.IndexUnread: finding.IndexUnread,
	}
	return finding.New(cmp.Or(kinds[failure], finding.Case(finding.CrawlFailed)), finding.Facts{})
}

func explainStrain(strain *seen.Strain, crawlFailed bool) finding.Finding {
	var facts finding.Facts
	if strain.Downloading > 0 && strain.Cause != seen.OwnMachine && strain.Cause != seen.OwnNetwork {
		kbit := int(float64(strain.Received) * 8 / 1000 / strain.Downloading.Seconds())
		facts.Causes = append(facts.Causes, finding.New(finding.ReceivedAtRate, finding.Facts{Count: kbit, Duration: strain.Downloading}))
	}
	if strain.Unchecked > 0 {
		facts.Causes = append(facts.Causes, finding.New(finding.ServersUnchecked, finding.Facts{Count: strain.Unchecked}))
	}
	if strain.Spoiled {
		facts.Causes = append(facts.Causes, finding.New(finding.TrialsSpoiled, finding.Facts{}))
	}
	switch {
	case strain.Unchecked == 0 && !strain.Spoiled && !crawlFailed:
		return finding.New(finding.MonitorOnlySlower, facts)
	case strain.Cause == seen.OwnMachine:
		return finding.New(finding.MonitorStalled, facts)
	case strain.Cause == seen.OwnNetwork:
		return finding.New(finding.MonitorUnplugged, facts)
	}
	return finding.New(finding.MonitorLinkSlow, facts)
}

func (a *assessment) judgeDHT() {
	nodes, answered := a.reading.DHT, a.Cost.Nodes
	if len(nodes.Parts) > 1 {
		a.noteOfReading(finding.New(finding.SwarmSplit, finding.Facts{Peers: nodes.Parts}))
	}
	if nodes.Silent > answered && nodes.Silent >= replicas {
		a.noteOfReading(finding.New(finding.NodesNotAnswering, finding.Facts{Count: nodes.Silent, Total: nodes.Silent + answered}))
	}
	if nodes.LonelyKeys > 0 && answered >= replicas {
		a.noteOfReading(finding.New(finding.FewReplicas, finding.Facts{Count: nodes.LonelyKeys, Name: nodes.LonelyKey}))
	}
}

func (a *assessment) judgeOwnClock() {
	switch {
	case !seen.Skewed(&a.ClockOffset, 0):
	case a.Cost.Nodes == 1:
		a.Findings = append(a.Findings, finding.New(finding.TwoClocks, finding.Facts{Duration: seconds(a.ClockOffset)}))
	default:
		a.Findings = append(a.Findings, finding.New(finding.MonitorClockSkew, finding.Facts{Duration: seconds(-a.ClockOffset)}))
	}
}

// noteSkipped gives each skipped record a finding: its writer's if the subkey names one, else the swarm's.
// Anyone can write any number of bad records, so only the first few of each get one.
func (a *assessment) noteSkipped() {
	const findingsEach = 5
	if len(a.Skipped) > seen.MaxSkipped {
		a.Skipped = a.Skipped[:seen.MaxSkipped]
		a.Findings = append(a.Findings, finding.New(finding.TooManyInvalid, finding.Facts{Count: seen.MaxSkipped}))
	}
	counts := map[string]int{}
	for _, s := range a.Skipped {
		writer := ""
		if _, ok := seen.ParsePeerID(s.Subkey); ok {
			writer = s.Subkey
		}
		counts[writer]++
		switch facts := (finding.Facts{Name: s.Key, Text: s.Reason}); {
		case counts[writer] > findingsEach:
		case writer != "":
			a.note(writer, finding.New(finding.RecordInvalid, facts))
		default:
			facts.Labels = []string{fmt.Sprintf("%.60q", s.Subkey)}
			a.Findings = append(a.Findings, finding.New(finding.StrayRecord, facts))
		}
	}
}
