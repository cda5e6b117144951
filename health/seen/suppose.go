package seen

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// With returns what would be seen if some spans were online, in place of any that their peers have of the same model.
// A peer that is not known has just been reached, and nothing else has been tried.
func (o *Observation) With(spans []Span) *Observation {
	edited := o.Edit()
	r := edited.Reading
	for _, span := range spans {
		i := slices.IndexFunc(r.Models, func(m ModelReading) bool { return m.Prefix == span.Model })
		if i < 0 {
			continue
		}
		info := *span.Info
		info.State, info.StartBlock, info.EndBlock = announce.Online, nil, nil
		others := slices.DeleteFunc(slices.Clone(r.Models[i].Records), func(record Record) bool { return record.Subkey == span.PeerID })
		record := Record{Subkey: span.PeerID, Range: span.Range, Supposed: &info, Expiry: float64(r.Time.Add(RelayWait).Unix())}
		r.Models[i].Records = slices.Concat(others, []Record{record})
		if !slices.ContainsFunc(r.Peers, func(p PeerReading) bool { return p.ID == span.PeerID }) {
			r.Peers = append(r.Peers, PeerReading{ID: span.PeerID, FirstSeen: r.Time, LastAnswer: r.Time, Probe: &Probe{Answered: true}})
		}
	}
	return edited
}

func (r Record) announcement() (*announce.Server, error) {
	if r.Supposed != nil {
		return r.Supposed, nil
	}
	return Decode(r.Value)
}
