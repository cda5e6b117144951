package finding

// NotChecked is a check that could not be made, which says nothing about the peer.
const NotChecked Code = "not_checked"

// Its cases.
const (
	OwnLinkFull         Case = "not_checked/own_link"
	OwnMachineStalled   Case = "not_checked/own_machine"
	OwnNetworkDown      Case = "not_checked/own_network"
	OwnNetworkNoDNS     Case = "not_checked/own_network_dns"
	NoTurn              Case = "not_checked/no_turn"
	AddressesUnasked    Case = "not_checked/addresses"
	NoRouteFromHere     Case = "not_checked/no_route"
	DialForbidden       Case = "not_checked/forbidden"
	UnspokenTransport   Case = "not_checked/transport"
	RelayBusy           Case = "not_checked/relay_busy"
	BootstrapNotChecked Case = "not_checked/bootstrap"
)

var uncheckedEntries = entries{
	Case(NotChecked): {
		severity: Warning,
		means:    "The monitor could not make the check, which says nothing about the peer.",
		summary:  "The check was interrupted, or the machine that ran it is out of sockets.",
		advice:   "Try again. If it lasts, check the monitor's open-file limit, load and network.",
	},
	OwnLinkFull: {
		summary: "No answer came while the monitor's own link was congested.",
		advice:  "Do not restart the peer for this. Give the monitor a faster link, or less to read.",
	},
	OwnMachineStalled: {
		summary: "No answer came while the monitor's own machine was stalled or short of CPU time.",
		advice:  "Do not restart the peer for this. Give the monitor more CPU time.",
	},
	OwnNetworkDown: {
		summary: "No answer came while the monitor's own network was down.",
		advice:  "Do not restart the peer for this. Check the network of the monitor's machine.",
	},
	OwnNetworkNoDNS: {
		summary: "The name in its /$text address could not be looked up, and the checking machine has no network beyond itself.",
		advice:  "Check this machine's network and its name server. A numeric address, as in /ip4/ADDRESS/tcp/PORT, needs no name server.",
	},
	NoTurn: {
		summary: "So many servers were announced that its turn did not come.",
	},
	AddressesUnasked: {
		summary: "Too few nodes of the swarm could be asked for its addresses.",
		advice:  "Check the bootstrap peers and this machine's network, and try again.",
	},
	NoRouteFromHere: {
		summary: "The checking machine has no route to its /$text address.",
		advice:  "Give this machine a route, which for /ip6 means IPv6, or have the peer announce an address of the other family too.",
	},
	DialForbidden: {
		summary: "The checking machine's own firewall or sandbox forbids the connection.",
		advice:  "Allow this machine's outgoing connections to the swarm's peers.",
	},
	UnspokenTransport: {
		summary:  "Its address uses a transport that the monitor does not speak.",
		advice:   "Have it listen on TCP or QUIC too, with --host_maddrs.",
		kwaaiNet: "Have it listen on TCP or QUIC too, with --port.",
	},
	RelayBusy: {
		summary: "Its relay $peers had no room for another connection.",
		advice:  "Try again. If it lasts, the relay is overloaded, and clients cannot connect either.",
	},
	BootstrapNotChecked: {
		summary: "Bootstrap peer $peer was not checked. $causes",
		advice:  "$causes_advice",
	},
}
