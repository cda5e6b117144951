package judge

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// assessment is one Assess under way.
type assessment struct {
	*Report
	reading *seen.Reading
	// readings, peers and spans are by peer ID. The spans are those in the Report's models.
	readings map[string]*seen.PeerReading
	peers    map[string]*Peer
	spans    map[string][]*Server
	// entrance is the widest class of address at which an initial peer answers. Users come from such a network.
	entrance peeraddr.Class
	// maybeLost means that the initial peers know no other node, and so may have lost the swarm.
	maybeLost bool
}

// Assess judges one crawl: first each peer's rungs, then each model from the standing of its servers.
func Assess(o *seen.Observation) *Report {
	a := newAssessment(o)
	a.listModels()
	a.listNodes()
	a.judgeBootstrap()
	a.judgeVantages()
	for i := range a.reading.Peers {
		a.judgePeer(&a.reading.Peers[i])
	}
	for i := range a.Models {
		a.judgeTrials(&a.Models[i])
		a.judgeShards(&a.Models[i])
	}
	a.judgeNewcomers()
	for i := range a.Models {
		a.judgeModel(&a.Models[i], &a.reading.Models[i])
	}
	a.judgeSwarm()
	a.listPeers()
	a.Contributors = contributors(a.Models)
	return a.Report
}

func newAssessment(o *seen.Observation) *assessment {
	reading := cmp.Or(o.Reading, &seen.Reading{})
	a := &assessment{
		Report: &Report{
			AttemptedAt: o.Time, UpdatedAt: reading.Time, Cost: reading.Cost, ClockOffset: reading.ClockOffset,
			Skipped: slices.Clone(reading.Skipped), TriesInference: reading.Trials.On(), observation: o,
		},
		reading:  reading,
		readings: make(map[string]*seen.PeerReading, len(reading.Peers)),
		peers:    make(map[string]*Peer, len(reading.Peers)),
		spans:    make(map[string][]*Server, len(reading.Peers)),
	}
	if o.Failure != "" {
		a.StaleReason = crawlFailure(o.Failure).Summary()
	}
	for i := range reading.Peers {
		a.readings[reading.Peers[i].ID] = &reading.Peers[i]
	}
	return a
}

// stillCounts reports whether a pass of a check with this period has not expired.
func (a *assessment) stillCounts(at time.Time, period time.Duration) bool {
	return !at.IsZero() && a.AttemptedAt.Sub(at) < proofPeriods*period+a.Cost.Duration
}

// listModels gives the Report its models, with their servers as announced.
func (a *assessment) listModels() {
	configured := slices.ContainsFunc(a.reading.Models, func(m seen.ModelReading) bool { return m.Official })
	for i := range a.reading.Models {
		reading := &a.reading.Models[i]
		m := Model{
			Prefix: reading.Prefix, NumBlocks: reading.NumBlocks, Official: reading.Official, Limited: reading.Limited,
			Watched: reading.Official || !configured, PartlyRead: len(reading.Unanswered) > 0,
		}
		m.Repository, m.Name = nameModel(reading)
		m.ShortName = path.Base(m.Name)
		spans, skipped := reading.Spans()
		m.Servers = make([]Server, len(spans))
		for j, span := range spans {
			m.Servers[j] = newServer(span.With(a.reading.Node(span.PeerID).Signs), m.NumBlocks, a.UpdatedAt)
			// Until a probe says otherwise, there is only its own word.
			m.Servers[j].Reached.InDoubt = true
			a.spans[span.PeerID] = append(a.spans[span.PeerID], &m.Servers[j])
		}
		m.findDialect(reading.IndexKey, a.reading.Trials.Model(m.Prefix))
		m.notePings()
		a.noteExpiries(&m, reading)
		a.Models, a.Skipped = append(a.Models, m), append(a.Skipped, skipped...)
	}
}

func (m *Model) notePings() {
	index := make(map[string]*Server, len(m.Servers))
	for i := range m.Servers {
		index[m.Servers[i].PeerID] = &m.Servers[i]
	}
	for i := range m.Servers {
		for id, roundTrip := range m.Servers[i].Info.NextPings {
			if target := index[id]; target != nil {
				target.PingsToMe[m.Servers[i].PeerID] = roundTrip
			}
		}
	}
}

// nameModel keeps a configured repository as written, and an indexed one only if it is a web address.
func nameModel(m *seen.ModelReading) (repository, name string) {
	address, err := url.Parse(m.Repository)
	switch {
	case err == nil && (m.Official || (address.Host != "" && (address.Scheme == "http" || address.Scheme == "https"))):
		repository, name = m.Repository, strings.ToValidUTF8(address.Path, "\uFFFD")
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
