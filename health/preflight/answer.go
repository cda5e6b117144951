package preflight

import (
	"fmt"
	"math"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Seen is what the swarm's peers made of the port.
type Seen struct {
	Port     int       `json:"port"`
	Opinions []Opinion `json:"peers"`
}

// Opinion is one peer's part.
type Opinion struct {
	PeerID string `json:"peer_id"`
	// SeenAt is the IP address from which this machine came to it.
	SeenAt string `json:"seen_at"`
	// Outside is whether that is public, and Translated whether it is a router's and not the machine's own.
	Outside    bool `json:"public"`
	Translated bool `json:"translated"`
	// Direct is whether it reached the port, and nil if it could not be asked.
	Direct *bool `json:"direct"`
	Relay  Relay `json:"relay,omitempty"`
	// ClockOffset is its clock less this machine's, and nil if it gave no time.
	ClockOffset *float64 `json:"clock_offset_seconds"`
}

// Relay is what a peer is worth as a relay.
type Relay string

// The kinds of relay. Only a sound one is of use.
const (
	NoRelay Relay = ""
	// CappedRelay allows too few bytes for inference.
	CappedRelay Relay = "capped"
	// PrivateRelay has no public address, and libp2p announces no other.
	PrivateRelay Relay = "private"
	SoundRelay   Relay = "sound"
)

// Outcome is that of one check.
type Outcome string

// The outcomes.
const (
	Passed     Outcome = "passed"
	Failed     Outcome = "failed"
	NotChecked Outcome = "not_checked"
)

// Check is an outcome, the sentence that explains it, and what to do, if anything.
type Check struct {
	Outcome Outcome `json:"state"`
	Summary string  `json:"summary"`
	Advice  string  `json:"advice,omitempty"`
}

// Answer says whether a server could join from this machine.
type Answer struct {
	// Check is the whole answer.
	Check
	Direct Check `json:"direct"`
	Relay  Check `json:"relay"`
	Clock  Check `json:"clock"`
	Seen
}

// Judge puts what was seen into words.
func Judge(seen Seen) Answer {
	a := Answer{Direct: seen.direct(), Relay: seen.relay(), Clock: seen.clock(), Seen: seen}
	switch {
	case len(seen.Opinions) == 0:
		a.Check = Check{NotChecked, "No initial peer answered.", "Check their addresses with swarmvitals doctor, and this machine's connection."}
	case a.Clock.Outcome == Failed:
		a.Check = Check{Failed, "A server could not join until this machine's clock is right.", ""}
	case a.Direct.Outcome == Failed && a.Relay.Outcome != Passed:
		a.Check = Check{Failed, "Others could not use a server on this machine.", ""}
	case a.Direct.Outcome != Passed && a.Relay.Outcome != Passed:
		a.Check = Check{NotChecked, "No peer could try the port, and none is a sound relay.", ""}
	case a.Clock.Outcome == NotChecked:
		a.Check = Check{NotChecked, "Others could reach a server on this machine, but its clock could not be checked.", ""}
	case a.Direct.Outcome == Passed:
		a.Check = Check{Passed, fmt.Sprintf("Others could reach a server on port %d directly.", seen.Port), ""}
	default:
		a.Check = Check{Passed, "Others could reach a server on this machine through a relay.", ""}
	}
	return a
}

// direct follows Petals, whose server counts as reachable if half of the peers that it asks reach it.
// Peers on this machine's own network are heard only if no other could be asked.
func (s Seen) direct() Check {
	asked := slices.DeleteFunc(slices.Clone(s.Opinions), func(o Opinion) bool { return o.Direct == nil })
	outside := slices.ContainsFunc(s.Opinions, func(o Opinion) bool { return o.Outside })
	asked = slices.DeleteFunc(asked, func(o Opinion) bool { return o.Outside != outside })
	if len(asked) == 0 {
		return Check{Outcome: NotChecked, Summary: "No peer could be asked to connect to the port."}
	}
	reached, witness := 0, asked[0]
	for _, o := range asked {
		if *o.Direct {
			reached, witness = reached+1, o
		}
	}
	c := Check{Outcome: Passed, Summary: fmt.Sprintf("%d of %d peers reached %s on port %d.", reached, len(asked), witness.SeenAt, s.Port)}
	switch {
	case 2*reached < len(asked) && witness.Translated:
		c.Outcome = Failed
		c.Advice = fmt.Sprintf("That is a router's address. Forward TCP port %d on it to this machine, and allow it in any firewall.", s.Port)
	case 2*reached < len(asked):
		c.Outcome = Failed
		c.Advice = fmt.Sprintf("Allow TCP port %d in this machine's firewall, and in any in front of it.", s.Port)
	case witness.Translated:
		c.Advice = fmt.Sprintf("That is a router's address, so give the server this port and %s as its public address.", witness.SeenAt)
	case !outside:
		c.Advice = "That is a private address, which proves nothing for users on other networks."
	}
	return c
}

func (s Seen) relay() Check {
	has := func(kind Relay) bool {
		return slices.ContainsFunc(s.Opinions, func(o Opinion) bool { return o.Relay == kind })
	}
	const ask = "Without an open port, the swarm's operator has to run a relay at a public address."
	switch {
	case len(s.Opinions) == 0:
		return Check{Outcome: NotChecked, Summary: "No peer could be asked to relay."}
	case has(SoundRelay):
		return Check{Outcome: Passed, Summary: "A call came through a relay. That way is slower, and a server can take minutes to find it."}
	case has(CappedRelay):
		return Check{Failed, "A call came through a relay, but one that allows too few bytes for inference.",
			"Open a port, or tell the swarm's operator: a relay lifts its cap only once others have reached it at a public address."}
	case has(PrivateRelay):
		return Check{Failed, "A call came through a relay, but at a private address, which a server does not announce.", ask}
	default:
		return Check{Failed, fmt.Sprintf("None of the %d peers asked relays for this machine.", len(s.Opinions)), ask}
	}
}

func (s Seen) clock() Check {
	var offsets []float64
	for _, o := range s.Opinions {
		if o.ClockOffset != nil {
			offsets = append(offsets, *o.ClockOffset)
		}
	}
	if len(offsets) == 0 {
		return Check{Outcome: NotChecked, Summary: "No peer gave its time."}
	}
	// Of two middle values the smaller counts, so that one wrong peer beside a right one is not held against this machine.
	slices.Sort(offsets)
	offset, other := offsets[(len(offsets)-1)/2], offsets[len(offsets)/2]
	if math.Abs(other) < math.Abs(offset) {
		offset = other
	}
	if math.Abs(offset) <= wire.MaxClockSkew {
		return Check{Outcome: Passed, Summary: fmt.Sprintf("It is within %.1f s of the swarm's.", math.Ceil(10*math.Abs(offset)+0.01)/10)}
	}
	side := "behind"
	if offset < 0 {
		side = "ahead of"
	}
	c := Check{Outcome: Failed, Advice: "Turn on time synchronisation, as with timedatectl set-ntp true."}
	c.Summary = fmt.Sprintf("It is %.1f s %s the swarm's, and a server joins only within %d s.", math.Abs(offset), side, wire.MaxClockSkew)
	if len(offsets) == 1 {
		c.Advice += " Only one peer gave its time, so if this clock is right, tell the swarm's operator."
	}
	return c
}
