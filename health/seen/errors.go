package seen

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Error is one failed dial, call or step of inference.
type Error struct {
	Stage Stage `json:"stage,omitempty"`
	Class Class `json:"class"`
	// Address is the multiaddr as it was advertised, for a dial. Place says where that leads from this machine.
	Address string `json:"address,omitempty"`
	Place   Place  `json:"place,omitempty"`
	// Peer is the relay, the peer that answered in the place of another, or the server at which a route failed.
	Peer string `json:"peer,omitempty"`
	// Detail is the raw error.
	Detail string `json:"detail,omitempty"`
}

// Stage is how far an attempt got.
type Stage string

// The stages.
const (
	Resolving   Stage = "resolve"
	Connecting  Stage = "connect"
	Handshaking Stage = "handshake"
	Calling     Stage = "call"
)

// Place is where an address lies, as seen from the machine that dialled it. The zero value is anywhere else.
type Place string

// The places.
const (
	ThisMachine Place = "this_machine"
	// OtherPrivateNetwork is a private address that is on none of this machine's networks.
	OtherPrivateNetwork Place = "other_private_network"
)

// Class is a kind of error.
type Class string

// Errors that come from the peer, or from the way to it.
const (
	NoAddress       Class = "no_address"
	NotAllowed      Class = "not_allowed"
	NoSuchName      Class = "no_such_name"
	Refused         Class = "refused"
	TimedOut        Class = "timed_out"
	HostUnreachable Class = "host_unreachable"
	WrongPeer       Class = "wrong_peer"
	RelayDown       Class = "relay_down"
	RelayRefused    Class = "relay_refused"
	NoReservation   Class = "no_reservation"
	NotARelay       Class = "not_a_relay"
	// Unsupported means that the peer does not offer the call, and Raised that it answered with an error.
	Unsupported Class = "unsupported"
	Raised      Class = "raised"
	Malformed   Class = "malformed"
	// BrokenOff is any other failure.
	BrokenOff Class = "broken_off"
)

// Errors after which an address was not really dialled.
const (
	NoRoute        Class = "no_route"
	Forbidden      Class = "forbidden"
	NoTransport    Class = "no_transport"
	ResolverSilent Class = "resolver_silent"
)

// Errors by which our own trouble spoiled an attempt that might have worked.
const (
	Interrupted Class = "interrupted"
	OwnLink     Class = "own_link"
	OwnMachine  Class = "own_machine"
	OwnNetwork  Class = "own_network"
	NoTurn      Class = "no_turn"
	// NoRouting means that too few nodes could be asked for the peer's addresses.
	NoRouting Class = "no_routing"
	RelayBusy Class = "relay_busy"
)

// Errors of a trial of inference, besides Raised, TimedOut, Malformed and BrokenOff.
const (
	NotANumber      Class = "not_a_number"
	CacheFull       Class = "cache_full"
	BlockNotHosted  Class = "block_not_hosted"
	NoProtocol      Class = "no_protocol"
	OtherProtocol   Class = "other_protocol"
	UnknownEncoding Class = "unknown_encoding"
	// Unchanged means that blocks returned their input, and NotLoaded that the server says that it has none yet.
	Unchanged Class = "unchanged"
	NotLoaded Class = "not_loaded"
	// NoSchema means that the server says too little of itself for a session.
	NoSchema Class = "no_schema"
)

// Spoiled reports whether our own trouble ended the attempt.
func (e Error) Spoiled() bool {
	return slices.Contains([]Class{Interrupted, OwnLink, OwnMachine, OwnNetwork, NoTurn, NoRouting, RelayBusy}, e.Class)
}

// Inconclusive reports whether the error says nothing about the peer.
func (e Error) Inconclusive() bool {
	return e.Spoiled() || slices.Contains([]Class{NoRoute, Forbidden, NoTransport, ResolverSilent}, e.Class)
}

// Undialled reports whether the address was not really tried. Nearly every peer lists some such address.
func (e Error) Undialled() bool { return e.Inconclusive() || e.Class == NotAllowed }

// Errors are those of one attempt to reach a peer: one for each address that was dialled, or that of the call.
type Errors []Error

// Telling returns the errors that say why the attempt failed, from the one that says most.
// The first is Inconclusive if the attempt says nothing about the peer.
func (all Errors) Telling() Errors {
	// A server also lists 127.0.0.1 and Docker's bridge. On a private swarm those are dialled, and lead to this machine.
	elsewhere := slices.DeleteFunc(slices.Clone(all), func(e Error) bool { return e.Place == ThisMachine })
	if slices.ContainsFunc(elsewhere, Error.mayBeThePeer) {
		all = elsewhere
	}
	var telling Errors
	for _, e := range all {
		if e.Spoiled() {
			return Errors{e}
		}
		if !slices.ContainsFunc(telling, e.repeats) && !all.closedOverTCP(e) {
			telling = append(telling, e)
		}
	}
	if len(telling) == 0 {
		return nil
	}
	slices.SortStableFunc(telling, func(a, b Error) int { return a.rank() - b.rank() })
	return append(telling[:1], slices.DeleteFunc(telling[1:], Error.Undialled)...)
}

// mayBeThePeer reports whether the address is one at which this machine could expect to find the peer.
func (e Error) mayBeThePeer() bool {
	return e.Class != NotAllowed && e.Class != NoTransport && (e.Class != NoRoute || e.Place == OtherPrivateNetwork)
}

func (e Error) repeats(other Error) bool {
	transport, port := peeraddr.Port(peeraddr.Parse(e.Address))
	otherTransport, otherPort := peeraddr.Port(peeraddr.Parse(other.Address))
	return e.Class == other.Class && e.Stage == other.Stage && e.Peer == other.Peer && e.Place == other.Place &&
		transport == otherTransport && port == otherPort
}

// closedOverTCP reports whether e is a silent UDP address of a host that refused TCP: a closed UDP port never answers.
func (all Errors) closedOverTCP(e Error) bool {
	addr := peeraddr.Parse(e.Address)
	if transport, _ := peeraddr.Port(addr); transport != "UDP" || e.Class != TimedOut {
		return false
	}
	return slices.ContainsFunc(all, func(other Error) bool {
		refusing := peeraddr.Parse(other.Address)
		return other.Class == Refused && len(refusing) > 0 && refusing[:1].Equal(addr[:1])
	})
}

// rank is lower for an error that says more.
func (e Error) rank() int {
	order := []Class{
		WrongPeer, Malformed, Refused, NoReservation, NotARelay, RelayRefused, RelayDown, TimedOut, NoSuchName, HostUnreachable, BrokenOff,
		ResolverSilent, Forbidden, NoRoute, NoTransport, NotAllowed,
	}
	rank := 2 * slices.Index(order, e.Class)
	if e.Place == OtherPrivateNetwork { // a server lists its LAN address beside its public one
		rank++
	}
	return rank
}

// Inconclusive reports whether the attempt says nothing about the peer.
func (all Errors) Inconclusive() bool {
	telling := all.Telling()
	return len(telling) == 0 || telling[0].Inconclusive()
}
