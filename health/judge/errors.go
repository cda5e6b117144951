package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxDetail is how many bytes of a raw error a finding keeps.
const maxDetail = 600

// meanings has the finding for each class of error whose meaning does not depend on where it came.
var meanings = map[seen.Class]finding.Case{
	seen.NoAddress:       finding.Case(finding.NoAddress),
	seen.NotAllowed:      finding.Case(finding.PrivateAddressOnly),
	seen.NoSuchName:      finding.Case(finding.DNSFailed),
	seen.Refused:         finding.Case(finding.PortClosed),
	seen.TimedOut:        finding.Case(finding.DialTimeout),
	seen.HostUnreachable: finding.HostDown,
	seen.WrongPeer:       finding.Case(finding.WrongPeerID),
	seen.RelayDown:       finding.Case(finding.RelayUnreachable),
	seen.RelayRefused:    finding.RelayRefuses,
	seen.NoReservation:   finding.Case(finding.RelayNoReservation),
	seen.NotARelay:       finding.NotARelay,
	seen.Unsupported:     finding.Case(finding.RPCMissing),
	seen.Raised:          finding.Case(finding.RPCError),
	seen.Malformed:       finding.Case(finding.NotLibp2p),
	seen.BrokenOff:       finding.Case(finding.DialFailed),

	seen.NoRoute:        finding.NoRouteFromHere,
	seen.Forbidden:      finding.DialForbidden,
	seen.NoTransport:    finding.UnspokenTransport,
	seen.ResolverSilent: finding.ResolverSilent,

	seen.Interrupted: finding.Case(finding.NotChecked),
	seen.OwnLink:     finding.OwnLinkFull,
	seen.OwnMachine:  finding.OwnMachineStalled,
	seen.OwnNetwork:  finding.OwnNetworkDown,
	seen.NoTurn:      finding.NoTurn,
	seen.NoRouting:   finding.AddressesUnasked,
	seen.RelayBusy:   finding.RelayBusy,
}

// Explain says what a failed dial or call of rpc_info means, and on which side to look.
func Explain(e seen.Error) finding.Finding {
	facts := finding.Facts{Address: e.Address, Detail: fmt.Sprintf("%.*s", maxDetail, e.Detail)}
	if e.Peer != "" {
		facts.Peers = []string{e.Peer}
	}
	addr := peeraddr.Parse(e.Address)
	if len(addr) > 0 {
		facts.Text = addr[0].Protocol().Name
	}
	kind := cmp.Or(meanings[e.Class], finding.Case(finding.DialFailed))
	switch elsewhere := e.Place == seen.OtherPrivateNetwork; {
	case e.Stage == seen.Calling && e.Class == seen.TimedOut:
		kind = finding.Case(finding.RPCTimeout)
	case e.Stage == seen.Calling && (e.Class == seen.Malformed || e.Class == seen.BrokenOff):
		kind = finding.RPCBroken
	case e.Stage == seen.Handshaking && e.Class == seen.TimedOut:
		kind = finding.HandshakeSilent
	case elsewhere && e.Class == seen.NoRoute:
		kind = finding.PrivateUnrouted
	case elsewhere && (e.Class == seen.TimedOut || e.Class == seen.HostUnreachable):
		kind = finding.PrivateSilent
	case e.Stage == seen.Resolving && e.Class == seen.OwnNetwork:
		kind = finding.OwnNetworkNoDNS
	case e.Class == seen.NoSuchName && len(addr) > 0 && isLocalName(addr[0].Value()):
		kind = finding.LocalName
	}
	return finding.New(kind, facts)
}

// isLocalName reports whether a name is one that public DNS never has.
func isLocalName(name string) bool {
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(name, ".")), ".")
	return len(labels) == 1 || slices.Contains([]string{"local", "internal", "lan", "home", "localdomain", "arpa"}, labels[len(labels)-1])
}

// explainAll returns the causes of a failed attempt, the most telling first and at least one.
func explainAll(errs seen.Errors) []finding.Finding {
	var causes []finding.Finding
	for _, e := range errs.Telling() {
		causes = append(causes, Explain(e))
	}
	if causes == nil {
		return []finding.Finding{finding.New(finding.NotChecked, finding.Facts{})}
	}
	return causes
}

// explainNode returns what is wrong with a peer as a DHT node, or nil. One that does not connect is simply gone, which is normal.
func explainNode(errs seen.Errors) *finding.Finding {
	kinds := map[seen.Class]finding.Case{
		seen.Malformed: finding.Case(finding.ReplyInvalid), seen.TimedOut: finding.DHTCallsTimeOut, seen.Raised: finding.DHTCallsFail,
	}
	for _, e := range errs {
		if kind := kinds[e.Class]; kind != "" && e.Stage == seen.Calling {
			return new(finding.New(kind, finding.Facts{Detail: Explain(e).Detail}))
		}
	}
	return nil
}

// because returns the facts of a finding that quotes another, and shows its address and raw error as its own.
func because(cause finding.Finding) finding.Facts {
	facts := finding.Facts{PeerID: cause.PeerID, Program: cause.Program, Dialect: cause.Dialect, Address: cause.Address, Detail: cause.Detail}
	facts.Causes = []finding.Finding{cause}
	return facts
}
