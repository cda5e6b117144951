package templates

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

// Network is what the pictures on a model's page show.
type Network struct {
	// Route is nil if there is none.
	Route *judge.TimedRoute
	Pings judge.Pings
	// Troubles has the servers with slow or cut links, and MoreFaults counts the links that it leaves out.
	Troubles   []Trouble
	MoreFaults int
	// HasMap means that servers can be placed. Countries is sorted from the one with most, and Unplaced counts the rest.
	HasMap    bool
	Countries []Country
	Unplaced  int
}

// Trouble is a server with a slow or cut link.
type Trouble struct {
	PeerID string
	// Pings has all those from it and to it, from the worst.
	Pings []judge.Ping
}

// Country counts a model's servers in one country.
type Country struct {
	Code, Name       string
	Servers, Working int
}

var (
	termHopTime = define("hop-time", "Time of each hop", "The chain of working servers that a Petals client would choose, and where one token's time goes. Measured times are from the monitor to each server and back. Estimates come from the rates and pings that servers report, with 150 ms for each way whose delay is unknown, such as the client's own.")
	termLinks   = define("links", "Pings between servers", "Round trips that servers measure to some of those that could follow them in a route. A link is cut if its ping failed. It is slow from three times the model's median, if that is 50 ms more, and from 500 ms in any case.")
)

// hopStart returns the time that a token has spent before a hop.
func hopStart(route *judge.TimedRoute, hop int) float64 {
	seconds := 0.0
	for _, h := range route.Hops[:hop] {
		seconds = min(seconds+h.Seconds, math.MaxFloat64)
	}
	return seconds
}

// slowestHop returns the index of the hop that takes longest, or -1 if none takes longer than another.
func slowestHop(route *judge.TimedRoute) int {
	slowest, differ := 0, false
	for i, hop := range route.Hops {
		differ = differ || hop.Seconds != route.Hops[0].Seconds
		if hop.Seconds > route.Hops[slowest].Seconds {
			slowest = i
		}
	}
	if !differ {
		return -1
	}
	return slowest
}

// linkTo returns the ping that leads to a hop from the one before, if it is slow or cut.
func (n *Network) linkTo(hop int) *judge.Ping {
	if hop == 0 {
		return nil
	}
	from, to := n.Route.Hops[hop-1].PeerID, n.Route.Hops[hop].PeerID
	faults := n.Pings.Faults()
	if i := slices.IndexFunc(faults, func(p judge.Ping) bool { return p.From == from && p.To == to }); i >= 0 {
		return &faults[i]
	}
	return nil
}

func pingMark(quality judge.PingQuality) mark {
	switch quality {
	case judge.PingCut:
		return failed("Cut")
	case judge.PingSlow:
		return risky("Slow")
	}
	return good("Fine")
}

// describePings puts some pings, which are sorted from the worst, into words.
func describePings(pings []judge.Ping) string {
	if len(pings) == 1 {
		return pingMark(pings[0].Quality).word + ": " + either(pings[0].Quality == judge.PingCut, "the ping failed", roundTrip(pings[0].Seconds))
	}
	cut, slow := judge.CountPings(pings, judge.PingCut), judge.CountPings(pings, judge.PingSlow)
	var parts []string
	if cut > 0 {
		parts = append(parts, count(cut)+" cut")
	}
	if slow > 0 {
		parts = append(parts, count(slow)+" slow (up to "+roundTrip(pings[cut].Seconds)+")")
	}
	if cut < len(pings) {
		parts = append(parts, "median "+roundTrip(judge.MedianPing(pings)))
	}
	return plural(len(pings), "ping") + ": " + strings.Join(parts, ", ")
}

// otherEnds returns the first few of a server's faulty links.
func (t Trouble) otherEnds() []judge.Ping {
	const named = 3
	return t.Pings[:min(named, len(t.Pings)-judge.CountPings(t.Pings, judge.PingFine))]
}

// dotRadius makes a dot's area grow with its servers, from a size that can still be seen on a phone.
func dotRadius(servers, most int) string {
	const smallest, growth, fullSizeFrom = 5, 13, 12
	return strconv.FormatFloat(smallest+growth*math.Sqrt(float64(servers)/float64(max(most, fullSizeFrom))), 'f', 1, 64)
}

func (n *Network) country(code string) *Country {
	if i := slices.IndexFunc(n.Countries, func(c Country) bool { return c.Code == code }); i >= 0 {
		return &n.Countries[i]
	}
	return nil
}

func (c *Country) figures() string {
	return plural(c.Servers, "server") + either(c.Working < c.Servers, " ("+count(c.Working)+" working)", "")
}
