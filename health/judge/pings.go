package judge

import (
	"cmp"
	"math"
	"slices"
)

// A ping is slow from slowFactor times the model's median, if that is also slowMargin more, and from alwaysSlow in any case.
// Times are in seconds.
const (
	slowFactor = 3
	slowMargin = 0.05
	alwaysSlow = 0.5
)

// PingQuality says how a link between two servers compares with the others of their model.
type PingQuality string

// The qualities of a link.
const (
	PingFine PingQuality = "fine"
	PingSlow PingQuality = "slow"
	// PingCut means that the ping failed.
	PingCut PingQuality = "cut"
)

// Ping is a round trip that one server says that it measured to another.
type Ping struct {
	From, To string
	// Seconds is +Inf if it failed.
	Seconds float64
	Quality PingQuality
}

// Pings is what a model's servers say of the links between them. It leaves out the servers that are joining or offline.
type Pings struct {
	// All is sorted from the worst.
	All []Ping
	// Median is that of the pings that were answered, and SlowFrom the round trip from which one is slow. Both are in seconds.
	Median, SlowFrom float64
}

// Pings judges the round trips between the model's servers.
func (m *Model) Pings() Pings {
	var p Pings
	announcesOnline := func(s *Server) bool { return s != nil && (s.State == Online || s.State == Unreachable) }
	for i := range m.Servers {
		to := &m.Servers[i]
		for from, seconds := range to.PingsToMe {
			if from != to.PeerID && announcesOnline(to) && announcesOnline(m.Server(from)) {
				p.All = append(p.All, Ping{From: from, To: to.PeerID, Seconds: seconds})
			}
		}
	}
	slices.SortFunc(p.All, func(a, b Ping) int {
		if a.Seconds != b.Seconds {
			return cmp.Compare(b.Seconds, a.Seconds)
		}
		return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From))
	})
	p.Median = MedianPing(p.All)
	p.SlowFrom = min(max(slowFactor*p.Median, p.Median+slowMargin), alwaysSlow)
	for i := range p.All {
		switch ping := &p.All[i]; {
		case math.IsInf(ping.Seconds, 1):
			ping.Quality = PingCut
		case ping.Seconds >= p.SlowFrom:
			ping.Quality = PingSlow
		default:
			ping.Quality = PingFine
		}
	}
	return p
}

// MedianPing returns the lower median of the answered pings among some that are sorted from the worst, or 0 if there is none.
func MedianPing(pings []Ping) float64 {
	first := slices.IndexFunc(pings, func(p Ping) bool { return !math.IsInf(p.Seconds, 1) })
	if first < 0 {
		return 0
	}
	return pings[(first+len(pings))/2].Seconds
}

// CountPings returns how many pings have one quality.
func CountPings(pings []Ping, quality PingQuality) int {
	n := 0
	for _, p := range pings {
		if p.Quality == quality {
			n++
		}
	}
	return n
}

// Faults returns the pings that are cut or slow, from the worst.
func (p Pings) Faults() []Ping { return p.All[:len(p.All)-CountPings(p.All, PingFine)] }
