package judge

import (
	"fmt"
	"math"
	"path"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// mismatch is how the configuration, the indexes and the servers disagree on what a model is.
type mismatch struct {
	// ofPrefix is set if the model seems to be served under another prefix, and ofLength if its length is in dispute.
	ofPrefix, ofLength *finding.Finding
	// agreed is the number of blocks that every side gives it.
	agreed int
	// remarks do not bear on the verdict.
	remarks []finding.Finding
}

func (a *assessment) findMismatch(m *Model, reading *seen.ModelReading) mismatch {
	found := mismatch{agreed: m.NumBlocks}
	source, ofLength := "The index "+reading.IndexKey, finding.Case(finding.ModelMismatch)
	if m.Official {
		source, ofLength = "The configuration", finding.ConfiguredLength
	}
	for _, l := range reading.Listings {
		facts := m.about()
		facts.Name, facts.Text, facts.Count, facts.Total = source, l.IndexKey, m.NumBlocks, l.NumBlocks
		switch {
		case l.Prefix != m.Prefix && len(m.Servers) == 0:
			facts.Name = l.Prefix
			found.ofPrefix = new(finding.New(finding.OtherPrefix, facts))
			return found
		case l.Prefix != m.Prefix:
		case l.NumBlocks != m.NumBlocks:
			found.ofLength, found.agreed = new(finding.New(ofLength, facts)), min(m.NumBlocks, l.NumBlocks)
			return found
		default:
			facts.Labels = []string{fmt.Sprintf("%.100s", path.Base(reading.Repository)), fmt.Sprintf("%.100s", path.Base(l.Repository))}
			found.remarks = append(found.remarks, finding.New(finding.OtherRepository, facts))
		}
	}
	// Without an index, nothing else speaks for the configured length.
	found.ofLength = a.findLongerSpans(m, m.Official && reading.IndexKey == "")
	return found
}

// findLongerSpans gives the servers that announce blocks beyond the model's end a finding.
// If their word counts, the first that is online disputes the model's length instead.
func (a *assessment) findLongerSpans(m *Model, theirWordCounts bool) *finding.Finding {
	for i := range m.Servers {
		s := &m.Servers[i]
		if s.Info.EndBlock == nil || *s.Info.EndBlock <= int64(m.NumBlocks) || !s.State.Holds() {
			continue
		}
		end := int(min(*s.Info.EndBlock, math.MaxInt32))
		facts := m.about(blocks.Range{Start: s.Start, End: end})
		facts.Count, facts.Total = m.NumBlocks, end
		if theirWordCounts && end <= seen.MaxBlocks && s.State == Online {
			facts.Peers = []string{s.PeerID}
			return new(finding.New(finding.ServedLength, facts))
		}
		a.note(s.PeerID, finding.New(finding.SpanTooLong, facts))
	}
	return nil
}
