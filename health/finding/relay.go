package finding

// Faults in reaching a peer through a relay.
const (
	RelayUnreachable   Code = "relay_unreachable"
	RelayNoReservation Code = "relay_no_reservation"
	WaitingForRelay    Code = "waiting_for_relay"
	RelayLimited       Code = "relay_limited"
	RelayUnneeded      Code = "relay_unneeded"
)

// Their cases.
const (
	RelayRefuses      Case = "relay_unreachable/refuses"
	NotARelay         Case = "relay_no_reservation/not_a_relay"
	RelayUnadvertised Case = "relay_no_reservation/unadvertised"
	RelayLimitsBytes  Case = "relay_limited/bytes"
	RelayStopsLogits  Case = "relay_limited/logits"
	BlocksOnlyCapped  Case = "relay_limited/blocks"
	PublicPortShut    Case = "relay_unneeded/port_shut"
)

const bootstrapNeedsAPort = "A bootstrap peer must be reached directly: forward a port, and start it with --host_maddrs /ip4/0.0.0.0/tcp/PORT and " +
	"--announce_maddrs /ip4/YOUR_ADDRESS/tcp/PORT."

var relayEntries = entries{
	Case(RelayUnreachable): {
		severity:  Error,
		means:     "Its relay is down, or refuses the connection.",
		summary:   "Its relay $peers cannot be reached.",
		advice:    "Restart the server so that it picks another relay. To need none, forward a port and pass --public_ip and --port.",
		bootstrap: bootstrapNeedsAPort,
		kwaaiNet:  "Restart the node so that it picks another relay. To need none, forward a port and pass --public-ip and --port.",
	},
	RelayRefuses: {
		summary: "Its relay $peers refuses the connection.",
	},
	Case(RelayNoReservation): {
		severity: Error,
		means:    "Its relay is up, and does not hold a place for it.",
		summary:  "Its relay $peers is up, and does not hold a place for it.",
		advice: "Check that the server is running, and restart it so that it reserves a place on a relay. To need none, forward a port and pass " +
			"--public_ip and --port.",
		bootstrap: bootstrapNeedsAPort,
		kwaaiNet: "Check that the node is running, and restart it so that it reserves a place on a relay. To need none, forward a port and pass " +
			"--public-ip and --port.",
	},
	NotARelay: {
		summary: "The peer $peers that it names as its relay relays for nobody.",
	},
	RelayUnadvertised: {
		severity: Warning,
		summary:  "It holds a place on relay $peers, which it does not advertise, so clients may not find it.",
		advice:   "Wait a few minutes for the new address to spread. If it does not, restart the server without any relay in --announce_maddrs.",
		kwaaiNet: "Wait a few minutes for the new address to spread. If it does not, restart the node without any relay in --announce-addr.",
	},
	Case(WaitingForRelay): {
		severity: Info,
		summary:  "It is behind NAT, and is not yet reachable through a relay.",
		advice: "Wait: a server behind NAT can take 10 minutes to get a relay. If it has run for longer, forward a port and pass --public_ip and " +
			"--port.",
		kwaaiNet: "Wait: a node behind NAT can take 10 minutes to get a relay. If it has run for longer, forward a port and pass --public-ip and " +
			"--port.",
	},
	Case(RelayLimited): {
		severity: Warning,
		means:    "It is reachable only through a relay whose cap is too small for inference.",
		summary:  "It is reachable only through a relay that caps a connection at $count KiB and $duration, too little for inference.",
		advice: "Forward a port and pass --public_ip and --port, so that clients connect directly. Or have the relay announce a public address " +
			"with --announce_maddrs, which lifts its cap.",
		bootstrap: bootstrapNeedsAPort,
		kwaaiNet: "Forward a port to the node, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT. Or update the relay: " +
			"that of KwaaiNet 0.6 has this cap whatever its address, and that of 0.7.2 does not.",
	},
	RelayLimitsBytes: {
		summary: "It is reachable only through a relay that caps a connection too tightly for inference.",
	},
	RelayStopsLogits: {
		severity: Error,
		summary:  "It ends the model, and its relay's cap is too tight for the scores of a real vocabulary, which come with every token.",
		explains: []Case{Case(RelayLimited), RelayLimitsBytes},
	},
	BlocksOnlyCapped: {
		summary: "$name has $blocks only behind relays that are capped too tightly for inference.",
	},
	Case(RelayUnneeded): {
		severity: Warning,
		summary:  "It announces that it uses a relay, and accepts direct connections at a public address.",
		advice: "Restart the server with --public_ip and --port. While it believes that it needs a relay, it announces a fifth of its network " +
			"speed and stays out of the DHT.",
		kwaaiNet: "Restart the node with --public-ip and --port.",
	},
	PublicPortShut: {
		summary:  "It has a public address, and is reached through a relay.",
		advice:   "Open its port in the firewall, then restart the server with that --port and its --public_ip.",
		kwaaiNet: "Open its port in the firewall, then restart the node with that --port and its --public-ip.",
	},
}
