package swarm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The figures of models and peers.
var (
	// Servers is the number of a model's working servers, or of a peer's working spans.
	Servers = subject.Figure{Name: "servers", ZeroWhenGone: true}
	// Blocks is the number of a model's blocks that have a working server, or that a peer serves.
	Blocks = subject.Figure{Name: "blocks", ZeroWhenGone: true}
	// Throughput is that of a model's weakest block, or what a peer announces, in tokens a second.
	Throughput = subject.Figure{Name: "throughput", ZeroWhenGone: true}
	// Speed is the estimate for a model's fastest route, in tokens a second. It is zero while there is none.
	Speed = subject.Figure{Name: "speed"}
	// MeasuredSpeed is that of a trial through all of a model's blocks, in tokens a second, and FirstToken its time to the first, in seconds.
	MeasuredSpeed = subject.Figure{Name: "measured_speed"}
	FirstToken    = subject.Figure{Name: "first_token"}
	// Sessions is how many more sessions a model has room for.
	Sessions = subject.Figure{Name: "sessions"}
	// CacheUse is the share of a peer's cache that clients hold, or of that on a model's fullest block. PeakCacheUse is its highest.
	CacheUse     = subject.Figure{Name: "cache_use"}
	PeakCacheUse = subject.Figure{Name: "peak_cache_use", Peak: true}
	// NoRoom is 1 while a whole model has room for no session, and otherwise 0.
	NoRoom = subject.Figure{Name: "no_room"}
	// Step is how long a token took through a peer's blocks, there and back, in seconds.
	Step = subject.Figure{Name: "step"}
	// RoundTrip is that of the monitor's check of a peer, in seconds.
	RoundTrip = subject.Figure{Name: "round_trip"}
)

// The codes of causes that are no finding.
const (
	causeLeft    = string(judge.Left)
	causeLoading = string(judge.Reloads)
	causeFailing = string(judge.Fails)
)

var leftCause = subject.Cause{Code: causeLeft, Text: "It left the swarm."}

// largestRate keeps sums of announced rates finite.
const largestRate = 1e15

func statuses(r *judge.Report) []subject.Status {
	if r.Stale() {
		return nil
	}
	all := make([]subject.Status, 0, len(r.Models)+len(r.Peers)+len(r.Bootstrap))
	for i := range r.Bootstrap {
		all = append(all, bootstrapStatus(&r.Bootstrap[i]))
	}
	alone := map[string][]subject.Span{}
	for i := range r.Models {
		m := &r.Models[i]
		all = append(all, ModelStatus(m))
		for _, hop := range m.SingleServer {
			alone[hop.PeerID] = append(alone[hop.PeerID], subject.Span{Model: m.Prefix, Range: subject.Range(hop.Range), State: string(judge.Online)})
		}
	}
	for i := range r.Peers {
		if p := &r.Peers[i]; len(p.Servers) > 0 {
			status := PeerStatus(p)
			status.Alone = alone[p.ID]
			all = append(all, status)
		}
	}
	return all
}

func bootstrapStatus(b *judge.Bootstrap) subject.Status {
	s := subject.Status{Subject: subject.Bootstrap(b.PeerID)}
	switch b.Outcome() {
	case judge.Passed:
		s.State = subject.Up
	case judge.Failed:
		s.State, s.Cause = subject.Down, firstCause(b.Findings)
	case judge.NotChecked:
	}
	return s
}

// ModelStatus says that a model is up unless it is broken.
func ModelStatus(m *judge.Model) subject.Status {
	s := subject.Status{Subject: subject.Model(m.Prefix), Name: m.ShortName, State: subject.Up}
	if m.Verdict == judge.Unknown {
		s.State = subject.Unknown
		return s
	}
	if m.Verdict == judge.Broken {
		s.State, s.Cause = subject.Down, causeOf(m.Cause)
	}
	s.Figures = map[subject.Figure]float64{Servers: float64(m.Working()), Blocks: float64(m.Served()), Throughput: min(m.Throughput(), largestRate), Speed: 0}
	if estimate := m.Estimate(); estimate != nil {
		s.Figures[Speed] = min(*estimate, largestRate)
	} else if !m.ThroughputKnown() {
		delete(s.Figures, Speed)
	}
	if !m.ThroughputKnown() {
		delete(s.Figures, Throughput)
	}
	if m.Inference.Outcome == judge.Passed {
		s.Figures[MeasuredSpeed], s.Figures[FirstToken] = m.Inference.TokensPerSecond, m.Inference.FirstToken.Seconds()
	}
	if m.Capacity != nil {
		s.Figures[Sessions], s.Figures[NoRoom] = float64(m.Capacity.Sessions), 0
		if m.Capacity.Sessions == 0 && m.Whole() {
			s.Figures[NoRoom] = 1
		}
	}
	if share, known := m.CacheUse(); known {
		s.Figures[CacheUse], s.Figures[PeakCacheUse] = share, share
	}
	return s
}

// PeerStatus says that a server is up while it works for some model, and down while it is loading, unreachable, failing or gone.
func PeerStatus(p *judge.Peer) subject.Status {
	const mostFindings = 10
	s := subject.Status{
		Subject: subject.Peer(p.ID), Name: p.Name, State: subject.Down,
		Figures: map[subject.Figure]float64{Servers: 0, Throughput: 0},
		Server: &subject.Server{
			FirstSeen: p.FirstSeen, Findings: p.Findings[:min(len(p.Findings), mostFindings)], LastFailure: (*subject.Failure)(p.LastFailure),
		},
	}
	var fault *finding.Finding
	for _, span := range p.Servers {
		fault = cmp.Or(fault, faultOf(&span))
		s.Models = append(s.Models, span.Model)
		s.Server.Spans = append(s.Server.Spans, subject.Span{Model: span.Model, Range: subject.Range(span.Range), State: string(span.State)})
		if doesItsJob(span) {
			s.Blocks += span.Len()
			s.Figures[Servers]++
			s.Figures[Throughput] += min(span.Claims.Throughput, largestRate)
			addUse(s.Figures, &span)
		}
	}
	s.Figures[Blocks] = float64(s.Blocks)

	switch {
	case p.State == judge.Offline:
		s.Cause, s.Gone = leftCause, true
	case p.State == judge.Idle: // no fault, so it counts neither for its uptime nor against it
		s.State, s.Figures = subject.Unknown, nil
	case p.State == judge.WholeModel && p.Reach.Outcome == judge.Passed:
		s.State = subject.Up
	case p.State == judge.Joining:
		s.Cause = subject.Cause{Code: causeLoading, Text: "It is loading its blocks."}
	case p.Reach.Outcome == judge.NotChecked, s.Blocks == 0 && slices.ContainsFunc(p.Servers, mayDoItsJob):
		s.State, s.Blocks, s.Figures = subject.Unknown, 0, nil
	case p.State == judge.Unreachable:
		s.Cause = firstCause(p.Findings)
	case s.Blocks == 0:
		s.Cause = causeOf(fault)
	default:
		if s.State = subject.Up; p.RoundTrip > 0 {
			s.Figures[RoundTrip] = p.RoundTrip.Seconds()
		}
	}
	return s
}

// addUse notes a span's use and speed. Of a peer with several, the fullest and the slowest count.
func addUse(figures map[subject.Figure]float64, s *judge.Server) {
	if tokens, known := s.CacheInUse(); known {
		figures[CacheUse] = max(figures[CacheUse], float64(tokens)/float64(s.CacheSize))
	}
	if s.Step > 0 {
		figures[Step] = max(figures[Step], s.Step.Seconds())
	}
}

// faultOf returns why a server is of no use through its own fault, or nil. Wrong output on one block spoils every route through it.
func faultOf(s *judge.Server) *finding.Finding {
	if own := s.OwnFault(); own != nil || len(s.Outvoted) == 0 {
		return own
	}
	return s.Right.Cause
}

// mayDoItsJob reports whether a server is online and has no fault of its own. It is not to blame if newcomers are not led to it.
func mayDoItsJob(s judge.Server) bool { return s.State == judge.Online && faultOf(&s) == nil }

// doesItsJob reports whether nothing casts doubt on that.
func doesItsJob(s judge.Server) bool { return mayDoItsJob(s) && s.Doubt() == nil && !s.WrongOutput() }

func firstCause(findings []finding.Finding) subject.Cause {
	if len(findings) == 0 {
		return subject.Cause{}
	}
	return causeOf(&findings[0])
}

func causeOf(f *finding.Finding) subject.Cause {
	if f == nil {
		return subject.Cause{}
	}
	return subject.Cause{Code: string(f.Code), Text: f.Summary()}
}

// absentServers returns the statuses of the servers that the Report no longer lists. One whose blocks had no answer
// is unknown. One whose model the monitor has dropped gets none, and any other has left.
func absentServers(r *judge.Report, before, after facts) []subject.Status {
	absent := map[string]subject.Status{}
	held, unwatched := map[string]bool{}, map[string]bool{}
	for _, prefix := range slices.Sorted(maps.Keys(before.Models)) {
		now, watched := after.Models[prefix]
		for id, was := range before.Models[prefix].Servers {
			if p := r.Peer(id); p != nil && len(p.Servers) > 0 {
				continue
			}
			_, stays := now.Servers[id]
			held[id], unwatched[id] = held[id] || stays, unwatched[id] || !watched
			absent[id] = subject.Status{Subject: subject.Peer(id), Name: cmp.Or(absent[id].Name, was.Name), Models: append(absent[id].Models, prefix)}
		}
	}
	var all []subject.Status
	for _, id := range slices.Sorted(maps.Keys(absent)) {
		switch s := absent[id]; {
		case held[id]:
			all = append(all, s)
		case !unwatched[id]:
			s.State, s.Cause, s.Gone = subject.Down, leftCause, true
			if p := r.Peer(id); p != nil && p.Silent {
				s.Cause = causeOf(p.Obstacle())
			}
			all = append(all, s)
		}
	}
	return all
}
