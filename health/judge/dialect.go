package judge

import (
	"cmp"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Speaks returns the dialect of the model's servers and clients.
func (m *Model) Speaks() dialect.Dialect { return dialect.Of(m.Dialect) }

// Speaks returns the server's dialect.
func (s *Server) Speaks() dialect.Dialect { return dialect.Of(s.Dialect) }

// majority returns the dialect that over half of some peers have, or else Petals.
func majority(names []dialect.Name) dialect.Name {
	counts := map[dialect.Name]int{}
	for _, name := range names {
		if counts[name]++; 2*counts[name] > len(names) {
			return name
		}
	}
	return dialect.Petals
}

// findDialect gives a model the dialect of most of its servers, or else that of the index which lists it.
func (m *Model) findDialect(indexKey string, trials seen.ModelTrials) {
	ofIndex, names := dialect.OfIndex(indexKey), make([]dialect.Name, len(m.Servers))
	for i := range m.Servers {
		s := &m.Servers[i]
		s.Dialect = cmp.Or(dialect.OfRecord(s.Info), dialect.OfReply(trials.Servers[s.PeerID].ExtraTensors), ofIndex)
		names[i] = s.Dialect
	}
	m.Dialect = cmp.Or(majority(names), ofIndex)
}

// listNodes gives the Report the nodes that have no span, and the dialect of the swarm. A model without servers has that one.
func (a *assessment) listNodes() {
	var names []dialect.Name
	for _, spans := range a.spans {
		names = append(names, spans[0].Dialect)
	}
	for _, n := range a.reading.Nodes {
		p := a.peer(n.ID)
		p.WholeModels = n.Models
		if reading := a.readings[n.ID]; !n.Answered.IsZero() && (reading == nil || reading.Probe == nil) {
			p.Reach = Check{Passed, n.Answered}
		}
		record, err := announce.ParseServer(n.Record)
		if err != nil { // it has a span instead
			continue
		}
		p.Listing, p.Name = record, record.Name()
		if state := stateOf(dialect.OfServer(record).State(record, n.Signs)); !state.Holds() {
			p.State = state // otherwise it has blocks of a model that was not read
		}
		names = append(names, dialect.OfRecord(record))
	}
	a.Dialect = majority(names)
	for i := range a.Models {
		if m := &a.Models[i]; len(m.Servers) == 0 {
			m.Dialect = cmp.Or(m.Dialect, a.Dialect)
		}
	}
}

func stateOf(state dialect.State) State {
	switch state {
	case dialect.Serving:
		return Online
	case dialect.Loading:
		return Joining
	case dialect.Idle:
		return Idle
	case dialect.WholeModel:
		return WholeModel
	default:
		return Offline
	}
}

// dialectOf returns the dialect of a peer. One that announces nothing is taken to have the swarm's.
func (a *assessment) dialectOf(id string) dialect.Name {
	if spans := a.spans[id]; len(spans) > 0 {
		return spans[0].Dialect
	}
	return a.Dialect
}

// ofSwarm gives a finding about the swarm, or about a bootstrap peer, the advice of the swarm's dialect.
func (a *assessment) ofSwarm(f finding.Finding) finding.Finding {
	f.Dialect = a.Dialect
	return f
}

// judgeShards fails the servers that cannot compute for a reason that takes no trial to see.
func (a *assessment) judgeShards(m *Model) {
	for i := range m.Servers {
		s, node := &m.Servers[i], a.reading.Node(m.Servers[i].PeerID)
		var kind finding.Case
		switch {
		case s.State != Online:
			continue
		case !node.Answered.IsZero() && !node.RunsBlocks:
			kind = finding.Case(finding.InferenceMissing)
		case s.Moved:
			kind = finding.OldRecords
		case s.Capped && s.End == m.NumBlocks && s.Speaks().Traits().Logits:
			kind = finding.RelayStopsLogits
		default:
			continue
		}
		p := a.peer(s.PeerID)
		if old := s.Computes.Cause; old != nil {
			p.Findings = slices.DeleteFunc(p.Findings, func(f finding.Finding) bool { return f.Case == old.Case && f.Model == old.Model })
		}
		s.Computes = failed(a.UpdatedAt, a.note(s.PeerID, finding.New(kind, s.about())))
	}
}

// listWholeModelNodes gives a model the nodes that serve all of it without blocks.
func (a *assessment) listWholeModelNodes(m *Model) {
	for _, n := range a.reading.Nodes {
		serves := slices.ContainsFunc(n.Models, func(name string) bool { return dialect.SameModel(name, m.Prefix) })
		if s := m.Server(n.ID); serves && (s == nil || s.State == WholeModel) {
			m.WholeModelNodes = append(m.WholeModelNodes, n.ID)
		}
	}
}

// OnlyWhole reports whether the model is served whole, and nobody has lately tried to serve its blocks.
func (m *Model) OnlyWhole() bool {
	return len(m.WholeModelNodes) > 0 && len(m.Losses) == 0 && m.Count(Online)+m.Count(Unreachable) == 0
}

// allowForWholeModels returns the grounds as they stand for a model that clients can also get from one node.
func (m *Model) allowForWholeModels(g grounds) grounds {
	if len(m.WholeModelNodes) == 0 || len(g.gaps) == 0 || len(m.CutOff) > 0 {
		return g
	}
	if m.OnlyWhole() {
		m.Missing = nil
		m.Inference.Summary = "Inference was not tried, since the model is only served whole, and a request would make Ollama load it."
		return grounds{}
	}
	for i := range g.gaps {
		stillWhole := finding.New(finding.StillServedWhole, finding.Facts{Count: len(m.WholeModelNodes)})
		g.gaps[i].Causes = append(slices.Clip(g.gaps[i].Causes), stillWhole)
	}
	return grounds{flaws: g.gaps}
}
