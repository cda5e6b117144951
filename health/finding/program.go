package finding

import "strings"

// Program is what a peer runs. Each takes other flags.
type Program int

// The programs. Advice is written for Server.
const (
	// Server is run_server of Petals, BloomBee or DRIFT-LLM, which agree on the flags that advice names.
	Server Program = iota
	// BootstrapPeer is their run_dht, or hivemind-dht.
	BootstrapPeer
	// ServerOrBootstrap is a peer that could be either.
	ServerOrBootstrap
	KwaaiNetNode
)

const (
	listenFlags   = "--host_maddrs /ip4/0.0.0.0/tcp/PORT"
	announceFlags = "--announce_maddrs /ip4/YOUR_ADDRESS/tcp/PORT"
	noRelay       = "A bootstrap peer must be reached directly: forward a port, and start it with " + listenFlags + " and " + announceFlags + "."
)

var bootstrapAdvice = map[Code]string{
	NoAddress:          "Give its whole multiaddr. Without --identity_path it has a new peer ID after every start.",
	PrivateAddressOnly: "Start it with " + listenFlags + " and " + announceFlags + ", and forward that port to it.",
	PortClosed:         "Start it if it has stopped. Without " + listenFlags + " it takes another port at every start.",
	DialTimeout:        "Open its port in the firewall and forward it on the router, and check that " + listenFlags + " names that port.",
	DialFailed:         "Check the address, and its --host_maddrs and --announce_maddrs, and try it from another network.",
	NotLibp2p:          "Check where the port is forwarded to, and that no proxy stands in between. Or move it to a free port with " + listenFlags + ".",
	WrongPeerID:        "Use the peer ID that answers, or start it with the --identity_path that holds the expected key.",
	RelayUnreachable:   noRelay,
	RelayNoReservation: noRelay,
	RelayLimited:       noRelay,
	RPCTimeout:         "Look at its log and memory, and restart it. The firewall is not the cause.",
	RPCError:           "Look for the error in its log, and restart it. The firewall is not the cause.",

	UnreachableByOthers: "Open its port to everyone, in its firewall and in any security group, and check its --announce_maddrs.",
}

// kwaaiNetWords turns Petals' flags into KwaaiNet's, or into words where it has none.
var kwaaiNetWords = strings.NewReplacer(
	"--public_ip", "--public-ip", "--announce_maddrs", "--announce-addr", "--host_maddrs", "--port", "--num_blocks", "--blocks",
	"Without --identity_path it has a new peer ID after every start.", "", "--identity_path", "--identity-key",
	"--initial_peers", "initial_peers", "--dht_prefix", "--model", "--expiration", "its records' lifetime",
	"--attn_cache_tokens", "cache", "--torch_dtype ", "", "--throughput eval", "kwaainet benchmark",
)

// For returns the finding with advice that fits the program.
func (f Finding) For(program Program) Finding {
	namesServerFlags := strings.Contains(f.Advice, "--p") || strings.Contains(f.Advice, "server's") || f.Code == NoAddress
	switch other, differs := bootstrapAdvice[f.Code]; {
	case program == KwaaiNetNode:
		f.Advice = strings.TrimSpace(kwaaiNetWords.Replace(f.Advice))
	case program == BootstrapPeer && differs && namesServerFlags:
		f.Advice = other
	case program == ServerOrBootstrap && strings.Contains(f.Advice, "--p"):
		f.Advice += " That is for a server. A bootstrap peer takes " + listenFlags + " and " + announceFlags + " instead."
	}
	return f
}
