package health

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/trial"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Assess judges one crawl. It reads no clock or network, so a saved Observation replays exactly.
func Assess(o *Observation) *Report {
	r := &Report{AttemptedAt: o.Time, StaleReason: o.Failure, Bootstrap: o.Bootstrap}
	reading := cmp.Or(o.Reading, &Reading{})
	r.UpdatedAt, r.Cost, r.ClockOffset = reading.Time, reading.Cost, reading.ClockOffset
	r.Skipped, r.TriesInference = slices.Clone(reading.Skipped), reading.Trials != nil

	peers := newPeerSet(reading)
	peers.entrance = peers.widestEntrance(o.Bootstrap)
	r.PublicEntrance = peers.entrance == peeraddr.Public
	var outside []finding.Finding
	r.Vantages, outside = peers.judgeVantages()
	configured := slices.ContainsFunc(reading.Models, func(m ModelReading) bool { return m.Official })
	for i := range reading.Models {
		m, skipped := assessModel(&reading.Models[i], reading.Trials, peers)
		m.Watched = m.Official || !configured
		r.Models, r.Skipped = append(r.Models, m), append(r.Skipped, skipped...)
	}
	r.Contributors = contributors(r.Models)
	outside = append(r.judgeNewcomers(reading, peers), outside...)

	if o.Failure != "" {
		r.Findings = append(r.Findings, finding.New(finding.CrawlFailed, "%s", o.Failure))
		r.Entrance = nil
	} else {
		r.Findings = append(r.Findings, outside...)
	}
	r.Findings = append(r.Findings, o.Findings...)
	for _, b := range o.Bootstrap {
		peers.get(b.PeerID).Bootstrap = true
		r.Findings = append(r.Findings, b.Findings...)
	}
	if o.Failure == "" { // a failed crawl hides what the one before thought of the DHT
		r.Findings = append(r.Findings, reading.Findings...)
	}
	r.Findings = append(r.Findings, r.swarmFindings(reading)...)
	r.noteSkipped(peers)
	finding.Sort(r.Findings)
	r.Peers = peers.finish()
	return r
}

func assessModel(reading *ModelReading, results *trial.Results, peers *peerSet) (Model, []Skipped) {
	m := Model{Prefix: reading.Prefix, NumBlocks: reading.NumBlocks, Official: reading.Official, Limited: reading.Limited}
	m.Repository, m.Name = nameModel(reading)
	m.ShortName = path.Base(m.Name)

	var skipped []Skipped
	m.Servers, skipped = reading.spans()
	index := make(map[string]*Server, len(m.Servers))
	for i := range m.Servers {
		s := &m.Servers[i]
		s.PingsToMe, index[s.PeerID] = map[string]float64{}, s
		peers.judge(s)
		peers.judgePath(s)
		peers.judgeJoining(s)
	}
	for _, origin := range m.Servers {
		for id, seconds := range origin.Info.NextPings {
			if target := index[id]; target != nil {
				target.PingsToMe[origin.PeerID] = seconds
			}
		}
	}
	peers.noteExpiries(reading, index)
	trials := cmp.Or(results, &trial.Results{}).Models[m.Prefix]
	m.Fork = m.fork(reading.IndexKey, trials)
	m.judgeTrials(trials, peers)
	m.judgeCoverage(reading.Unanswered)
	m.judgeInference(results)
	m.judgeMismatch(reading, peers)
	for i := range m.Servers {
		peers.list(&m.Servers[i])
	}
	finding.Sort(m.Findings)
	return m, skipped
}

// nameModel keeps a configured repository as written, and an indexed one only if it is a web address.
func nameModel(m *ModelReading) (repository, name string) {
	address, err := url.Parse(m.Repository)
	switch {
	case err == nil && (m.Official || (address.Host != "" && (address.Scheme == "http" || address.Scheme == "https"))):
		repository, name = m.Repository, validText(address.Path)
	case m.Official:
		repository = m.Repository
	}
	return repository, cmp.Or(strings.Trim(name, "/"), m.Prefix)
}

func contributors(models []Model) []Contributor {
	blocks := map[string]int{}
	for _, m := range models {
		for _, s := range m.Servers {
			if m.Official && s.Credited() && s.Info.Name() != "" {
				blocks[s.Info.Name()] += s.Len()
			}
		}
	}
	var list []Contributor
	for name, n := range blocks {
		list = append(list, Contributor{name, n})
	}
	slices.SortFunc(list, func(a, b Contributor) int { return cmp.Or(b.Blocks-a.Blocks, cmp.Compare(a.Name, b.Name)) })
	return list
}

// noteSkipped gives each skipped record a finding: its writer's if the subkey names one, else the swarm's.
// Anyone can write any number of bad records, so only the first few of each get one.
func (r *Report) noteSkipped(peers *peerSet) {
	const findingsEach = 5
	if len(r.Skipped) > maxSkipped {
		r.Skipped = r.Skipped[:maxSkipped]
		f := finding.New(finding.LimitReached, "Over %d records are invalid, and only that many are listed.", maxSkipped)
		f.Advice = "Find the node that writes them from the listed subkeys. Valid records are not affected."
		r.Findings = append(r.Findings, f)
	}
	counts := map[string]int{}
	for _, s := range r.Skipped {
		f := finding.New(finding.RecordInvalid, "A record under %s was skipped: %s.", s.Key, s.Reason)
		list := &r.Findings
		if _, ok := parsePeerID(s.Subkey); ok {
			f.PeerID, list = s.Subkey, &peers.get(s.Subkey).Findings
		} else {
			f = finding.New(finding.RecordInvalid, "The record %.60q under %s was skipped: %s.", s.Subkey, s.Key, s.Reason)
		}
		if counts[f.PeerID]++; counts[f.PeerID] <= findingsEach {
			*list = append(*list, f)
		}
	}
}
