package finding

// Faults in reaching a peer.
const (
	AddressInvalid      Code = "address_invalid"
	NoAddress           Code = "no_address"
	PrivateAddressOnly  Code = "private_address_only"
	DNSFailed           Code = "dns_failed"
	PortClosed          Code = "port_closed"
	DialTimeout         Code = "dial_timeout"
	DialFailed          Code = "dial_failed"
	NotLibp2p           Code = "not_libp2p"
	WrongPeerID         Code = "wrong_peer_id"
	RPCMissing          Code = "rpc_missing"
	RPCTimeout          Code = "rpc_timeout"
	RPCError            Code = "rpc_error"
	ReachableByOthers   Code = "reachable_by_others"
	UnreachableByOthers Code = "unreachable_by_others"
	LinkSlow            Code = "link_slow"
)

// Their cases.
const (
	AnnouncesWithoutAddress Case = "no_address/announcing"
	NoRelayFound            Case = "no_address/no_relay"
	PrivateUnrouted         Case = "private_address_only/no_route"
	PrivateToUsers          Case = "private_address_only/own_network"
	HidesPublicAddress      Case = "private_address_only/hides_public"
	BlocksOnlyPrivate       Case = "private_address_only/blocks"
	LocalName               Case = "dns_failed/local_name"
	ResolverSilent          Case = "dns_failed/resolver"
	HandshakeSilent         Case = "dial_timeout/handshake"
	PrivateSilent           Case = "dial_timeout/private"
	HostDown                Case = "dial_failed/host_down"
	DHTCallsTimeOut         Case = "rpc_timeout/dht"
	RPCBroken               Case = "rpc_error/broken"
	DHTCallsFail            Case = "rpc_error/dht"
	ReachedByVantage        Case = "reachable_by_others/vantage"
	UnreachableBySome       Case = "unreachable_by_others/some"
	PeersCannotReach        Case = "unreachable_by_others/peers"
	VantageCannotReach      Case = "unreachable_by_others/vantage"
	PingsFail               Case = "unreachable_by_others/pings"
	EitherLinkSlow          Case = "link_slow/either"
)

var reachEntries = entries{
	Case(AddressInvalid): {
		severity: Error,
		means:    "A pasted address is malformed. The finding offers the correction.",
		summary:  "$text.",
		advice:   "Copy the whole address from the server's log. It has the form /ip4/ADDRESS/tcp/PORT/p2p/PEER_ID.",
	},
	Case(NoAddress): {
		severity: Error,
		summary:  "No node of the swarm knows an address for it.",
		advice: "Check that the server is running and joined through this swarm's --initial_peers. Without --identity_path it has a new peer ID " +
			"after every start.",
		bootstrap: "Give its whole multiaddr. Without --identity_path it has a new peer ID after every start.",
		kwaaiNet:  "Check that the node is running, and that its initial_peers are this swarm's.",
	},
	AnnouncesWithoutAddress: {
		summary: "It announces blocks, and no node knows an address for it: it is behind NAT, or has only a private address, which public nodes do " +
			"not pass on.",
		advice: "Start the server with --public_ip YOUR_ADDRESS --port PORT, and forward that port to it. If it has stopped, its records will " +
			"soon expire.",
		kwaaiNet: "Forward a port to it, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT. If it has stopped, its records will soon " +
			"expire.",
	},
	NoRelayFound: {
		summary: "It announces blocks from behind NAT, and has not found a relay, so no node knows an address for it.",
		advice: "Start the server with --public_ip YOUR_ADDRESS --port PORT, and forward that port to it. If it has stopped, its records will " +
			"soon expire.",
		kwaaiNet: "Forward a port to it, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT. If it has stopped, its records will soon " +
			"expire.",
	},
	Case(PrivateAddressOnly): {
		severity: Error,
		summary:  "It advertises only loopback or private addresses, which this swarm cannot use.",
		advice: "Start the server with --public_ip YOUR_ADDRESS --port PORT, or with --announce_maddrs, and forward that port to it. If the swarm " +
			"lives on a private network, start the monitor with --dial-private on.",
		bootstrap: "Start it with --host_maddrs /ip4/0.0.0.0/tcp/PORT and --announce_maddrs /ip4/YOUR_ADDRESS/tcp/PORT, and forward that port to it.",
		kwaaiNet: "Forward a port to it, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT. If the swarm lives on a private network, " +
			"start the monitor with --dial-private on.",
	},
	PrivateUnrouted: {
		severity: Warning,
		summary: "It advertises only a private address to which the checking machine has no route, as a server in WSL, in Docker or behind NAT " +
			"does.",
		advice: "Start the server with --public_ip YOUR_ADDRESS --port PORT, or with --announce_maddrs, giving an address that other machines can " +
			"route to, and forward that port to it. If clients do reach that network, give this machine a route to it.",
		bootstrap: "Use an address of it that this machine can route to, or give this machine a route to that network.",
		kwaaiNet: "Forward a port to it, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT, giving an address that other machines " +
			"can route to.",
	},
	PrivateToUsers: {
		severity:  Warning,
		summary:   "It has only addresses on the checking machine's own network, and the bootstrap peers admit users from beyond that.",
		advice:    "Start the server with --public_ip YOUR_ADDRESS --port PORT, or with --announce_maddrs, and forward that port to it.",
		bootstrap: "Start it with --host_maddrs /ip4/0.0.0.0/tcp/PORT and --announce_maddrs /ip4/YOUR_ADDRESS/tcp/PORT, and forward that port to it.",
		kwaaiNet:  "Forward a port to it, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT.",
	},
	HidesPublicAddress: {
		severity: Warning,
		summary:  "It answers at a public address, and advertises only loopback or private ones.",
	},
	BlocksOnlyPrivate: {
		severity: Warning,
		summary:  "$name has $blocks only at private addresses, which users on other networks cannot reach.",
		advice:   "Start their servers with --public_ip YOUR_ADDRESS --port PORT, and forward that port.",
		kwaaiNet: "Forward a port to each of their nodes, and run kwaainet start with --public-ip YOUR_ADDRESS --port PORT.",
	},
	Case(DNSFailed): {
		severity: Error,
		means:    "The name in its address does not resolve.",
		summary:  "The name in its /$text address does not resolve.",
		advice:   "Check the name's spelling and records: /dns4 needs an A record, /dns6 an AAAA record, /dnsaddr a TXT record.",
	},
	LocalName: {
		summary: "The name in its /$text address is one that only its own network resolves, such as that of a container or a LAN.",
		advice:  "Give it a numeric address, as in /ip4/ADDRESS/tcp/PORT, or a name that every machine's DNS knows.",
	},
	ResolverSilent: {
		severity: Warning,
		summary:  "The checking machine's name server gives no answer for the name in its /$text address, so the peer was not dialled.",
		advice: "Check this machine's DNS: the name server in /etc/resolv.conf, or a container's DNS settings. A numeric address, as in " +
			"/ip4/ADDRESS/tcp/PORT, needs none. If other names do resolve, that name's own name servers are failing.",
	},
	Case(PortClosed): {
		severity: Error,
		means:    "Its host refuses the connection.",
		summary:  "The connection was refused: nothing listens on $port.",
		advice: "Start the server if it has stopped. If it is running, start it with --port $port_number and forward that port to it, or announce " +
			"the right address with --public_ip or --announce_maddrs.",
		bootstrap: "Start it if it has stopped. Without --host_maddrs /ip4/0.0.0.0/tcp/PORT it takes another port at every start.",
		kwaaiNet: "Start the node if it has stopped. If it is running, run kwaainet start with --port $port_number and forward that port to it, or " +
			"announce the right address with --public-ip.",
	},
	Case(DialTimeout): {
		severity:  Error,
		means:     "Nothing answers on its port: a firewall drops the connection, or the port is not forwarded.",
		summary:   "Nothing answers on $port: a firewall drops the connection, or the port is not forwarded.",
		advice:    "Open $port in the firewall and forward it on the router. Start the server with --public_ip YOUR_ADDRESS --port $port_number.",
		bootstrap: "Open its port in the firewall and forward it on the router, and check that --host_maddrs /ip4/0.0.0.0/tcp/PORT names that port.",
		kwaaiNet:  "Open $port in the firewall and forward it on the router. Run kwaainet start with --public-ip YOUR_ADDRESS --port $port_number.",
	},
	HandshakeSilent: {
		summary: "The connection is accepted, and nothing answers the libp2p handshake.",
		advice:  "Restart the server, which may be frozen. If a proxy or tunnel holds the port, check where it forwards to.",
	},
	PrivateSilent: {
		summary: "Nothing answers on $port of a private address that is on none of the checking machine's networks.",
		advice: "If the server is in WSL, in Docker or behind NAT, that address is known only there: start it with --public_ip YOUR_ADDRESS " +
			"--port $port_number, and forward that port to it. Otherwise check the firewall and the routes between the two networks.",
		bootstrap: "Use an address of it that this machine can route to, or check the firewall and the routes between the two networks.",
		kwaaiNet: "If the node is in WSL, in Docker or behind NAT, that address is known only there: forward a port to it, and run kwaainet start " +
			"with --public-ip YOUR_ADDRESS --port PORT. Otherwise check the firewall and the routes between the two networks.",
	},
	Case(DialFailed): {
		severity:  Error,
		summary:   "The connection failed.",
		advice:    "Check the announced address (--public_ip, --announce_maddrs), and try it from another network.",
		bootstrap: "Check the address, and its --host_maddrs and --announce_maddrs, and try it from another network.",
		kwaaiNet:  "Check the announced address (--public-ip, --announce-addr), and try it from another network.",
	},
	HostDown: {
		summary: "Its host is down, or a firewall rejects $port.",
	},
	Case(NotLibp2p): {
		severity: Error,
		means:    "Something else answers on its port.",
		summary:  "Something accepts the connection on $port, and fails the libp2p handshake.",
		advice:   "Check where the port is forwarded to, and that no proxy stands in between. Or move the server to a free --port.",
		bootstrap: "Check where the port is forwarded to, and that no proxy stands in between. Or move it to a free port with --host_maddrs " +
			"/ip4/0.0.0.0/tcp/PORT.",
	},
	Case(WrongPeerID): {
		severity: Error,
		means:    "Another peer answers on its port.",
		summary:  "Another peer answers on $port: $whole_ids.",
		advice: "Use the peer ID that answers, or start the server with the --identity_path that holds the expected key. Two servers on one " +
			"machine each need their own --port.",
		bootstrap: "Use the peer ID that answers, or start it with the --identity_path that holds the expected key.",
		kwaaiNet: "Use the peer ID that answers, or start the node with the --identity-key that holds the expected key. Two nodes on one machine " +
			"each need their own --port.",
	},
	Case(RPCMissing): {
		severity: Info,
		summary:  "It connects, and does not offer rpc_info.",
		advice:   "Nothing, for a bootstrap peer, a server that is still loading, or a fork that lacks this call.",
	},
	Case(RPCTimeout): {
		severity:  Error,
		summary:   "It connects, and never answers rpc_info: the process hangs or is overloaded.",
		advice:    "Look at the server's log, memory and GPU, and restart it. The firewall is not the cause.",
		bootstrap: "Look at its log and memory, and restart it. The firewall is not the cause.",
	},
	DHTCallsTimeOut: {
		severity: Warning,
		summary:  "It connects, and never answers some DHT calls: the process hangs or is overloaded.",
	},
	Case(RPCError): {
		severity:  Error,
		summary:   "It connects, and answers rpc_info with an error.",
		advice:    "Look for the error in the server's log, and restart it. The firewall is not the cause.",
		bootstrap: "Look for the error in its log, and restart it. The firewall is not the cause.",
	},
	RPCBroken: {
		summary: "It connects, and breaks off rpc_info or answers it with nonsense.",
	},
	DHTCallsFail: {
		severity: Warning,
		summary:  "It connects, and answers DHT calls with an error.",
	},
	Case(ReachableByOthers): {
		severity: Warning,
		means:    "The check failed here, and others reach it.",
		summary:  "$count of $total other servers reach it, so it is running: the fault is in the address tried, or on the path from here.",
		advice:   "Check the firewall, routes and IPv6 of the machine that ran this check, and any address filter at the peer.",
	},
	ReachedByVantage: {
		summary: "Vantage point $name reaches it, so it is running: the fault is on the path from this monitor, or in a filter at the peer.",
	},
	Case(UnreachableByOthers): {
		severity: Error,
		means:    "The monitor reaches it, and other servers or vantage points do not.",
		summary:  "It is reached from here, and not by others. $causes",
		advice: "Open the server's port to everyone, in its firewall and in any security group, and check that --public_ip is the address that " +
			"the outside sees. A restart will not help.",
		bootstrap: "Open its port to everyone, in its firewall and in any security group, and check its --announce_maddrs.",
		kwaaiNet: "Open the node's port to everyone, in its firewall and in any security group, and check that --public-ip is the address that the " +
			"outside sees. A restart will not help.",
	},
	UnreachableBySome: {
		severity: Warning,
		summary:  "It is reached from here, and not from everywhere. $causes",
	},
	PeersCannotReach: {
		summary: "${count:other peer} cannot reach it.",
	},
	VantageCannotReach: {
		summary: "It fails from vantage point $name ($text).",
	},
	PingsFail: {
		summary: "Of the ${total:ping} that servers sent to it, $count failed.",
	},
	Case(LinkSlow): {
		severity: Warning,
		means:    "Its link is slow, lossy or saturated, while its machine answers.",
		summary:  "Its link is slow, lossy or saturated: $text.",
		advice:   "Look for uploads or downloads that fill its link, and for packet loss, as on Wi-Fi. A restart will not help.",
		explains: []Case{Case(InferenceSlow), DHTCallsTimeOut},
	},
	EitherLinkSlow: {
		summary: "Its link, or that of the checking machine, is slow, lossy or saturated: $text.",
	},
}
