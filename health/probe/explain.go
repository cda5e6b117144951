package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// maxDetail is how many bytes of a raw error a finding keeps.
const maxDetail = 600

// telling orders the causes of a failed dial by how much they say.
var telling = []finding.Code{
	finding.WrongPeerID, finding.NotLibp2p, finding.PortClosed, finding.RelayNoReservation, finding.RelayUnreachable,
	finding.DialTimeout, finding.DNSFailed, finding.DialFailed, finding.NotChecked, finding.PrivateAddressOnly,
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// ourFault reports whether the monitor itself stopped a dial or a call.
func ourFault(err error) bool {
	if relayErr, ok := errors.AsType[*p2p.RelayError](err); ok && relayErr.Busy() {
		return true
	}
	return isAny(err, context.Canceled, p2p.ErrNoRouting, p2p.ErrCongested, network.ErrResourceLimitExceeded, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS)
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || (ok && netErr.Timeout())
}

func withDetail(f finding.Finding, err error) finding.Finding {
	f.Detail = fmt.Sprintf("%.*v", maxDetail, err)
	return f
}

// explainDial returns the causes of a failure to connect, the most telling first and at least one.
// The first is NotChecked if the failure says nothing about the peer.
func explainDial(attempts []p2p.Attempt) []finding.Finding {
	if len(attempts) == 0 {
		return []finding.Finding{finding.New(finding.NoAddress, "No node of the swarm knows an address for it.")}
	}
	// A server also lists 127.0.0.1 and Docker's bridge. On a private swarm those are dialled, and lead to this machine.
	elsewhere := slices.DeleteFunc(slices.Clone(attempts), func(a p2p.Attempt) bool { return isOwn(a.Addr) })
	if slices.ContainsFunc(elsewhere, func(a p2p.Attempt) bool { return !untried(classifyAttempt(a)) }) {
		attempts = elsewhere
	}
	var causes []finding.Finding
	for _, a := range attempts {
		f := explainAttempt(a)
		if ourFault(a.Err) { // that address might have worked
			return []finding.Finding{f}
		}
		repeated := slices.ContainsFunc(causes, func(c finding.Finding) bool { return c.Summary == f.Summary })
		if !repeated && !closedOverTCP(a, attempts) {
			causes = append(causes, f)
		}
	}
	slices.SortStableFunc(causes, func(a, b finding.Finding) int { return slices.Index(telling, a.Code) - slices.Index(telling, b.Code) })
	return append(causes[:1], slices.DeleteFunc(causes[1:], untried)...)
}

// explainProbe is explainDial for a crawl, whose verdict makes clients restart their server. A name for which DNS
// gave no answer might have worked, and the fault can be our resolver's. A diagnosis says so to a person instead.
func explainProbe(attempts []p2p.Attempt) []finding.Finding {
	if i := slices.IndexFunc(attempts, unresolved); i >= 0 && !slices.ContainsFunc(attempts, dialledElsewhere) {
		f := explainAttempt(attempts[i])
		unchecked := finding.New(finding.NotChecked, "%s", f.Summary)
		unchecked.Address, unchecked.Detail = f.Address, f.Detail
		return []finding.Finding{unchecked}
	}
	return explainDial(attempts)
}

// unresolved reports whether DNS said neither what a name stands for nor that it has no record.
func unresolved(a p2p.Attempt) bool {
	dnsErr, ok := errors.AsType[*net.DNSError](a.Err)
	return a.Stage == p2p.Resolving && (timedOut(a.Err) || ok && !dnsErr.IsNotFound)
}

// dialledElsewhere reports whether a is a real dial of another machine, whose failure is an observation of the peer.
func dialledElsewhere(a p2p.Attempt) bool {
	return a.Stage != p2p.Resolving && !isOwn(a.Addr) && !untried(classifyAttempt(a))
}

// untried reports whether f is about an address that was not really dialled. Nearly every peer lists some.
func untried(f finding.Finding) bool {
	return f.Code == finding.PrivateAddressOnly || f.Code == finding.NotChecked
}

var ownAddrs = sync.OnceValues(manet.InterfaceMultiaddrs)

func isOwn(addr ma.Multiaddr) bool {
	own, _ := ownAddrs() // without them, loopback is still known
	return !peeraddr.IsRelayed(addr) && (peeraddr.Classify(addr) == peeraddr.Loopback || ma.Contains(own, addr[:1]))
}

// closedOverTCP reports whether a is a silent UDP address of a host that refused TCP: a closed UDP port never answers.
func closedOverTCP(a p2p.Attempt, all []p2p.Attempt) bool {
	_, notUDP := a.Addr.ValueForProtocol(ma.P_UDP)
	return notUDP == nil && timedOut(a.Err) && slices.ContainsFunc(all, func(b p2p.Attempt) bool {
		return errors.Is(b.Err, syscall.ECONNREFUSED) && a.Addr[:1].Equal(b.Addr[:1])
	})
}

// explainAttempt says why the dial of one address failed.
func explainAttempt(a p2p.Attempt) finding.Finding {
	f := withDetail(classifyAttempt(a), a.Err)
	f.Address = a.Source.String()
	return f
}

func classifyAttempt(a p2p.Attempt) finding.Finding {
	transport, port := portOf(a.Addr)
	if mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](a.Err); ok {
		return finding.New(finding.WrongPeerID, "Another peer answers on %s port %s: %s.", transport, port, mismatch.Actual)
	}
	if relayErr, ok := errors.AsType[*p2p.RelayError](a.Err); ok && (relayErr.Busy() || !ourFault(a.Err)) {
		return classifyRelay(relayErr)
	}
	switch {
	case ourFault(a.Err):
		return finding.New(finding.NotChecked, "The check was interrupted, or the machine that ran it is out of sockets.")
	case unresolved(a):
		return finding.New(finding.DNSFailed, "DNS gives the checking machine no answer for the name in its /%s address.", a.Source[0].Protocol().Name)
	case a.Stage == p2p.Resolving:
		return finding.New(finding.DNSFailed, "The name in its /%s address does not resolve.", a.Source[0].Protocol().Name)
	case errors.Is(a.Err, p2p.ErrNotAllowed):
		return finding.New(finding.PrivateAddressOnly, "It advertises only loopback or private addresses, which this swarm cannot use.")
	case errors.Is(a.Err, p2p.ErrNoTransport):
		f := finding.New(finding.NotChecked, "Its address uses a transport that the monitor does not speak.")
		f.Advice = "Have it listen on TCP or QUIC too, with --host_maddrs."
		return f
	case a.Stage == p2p.Connecting && isAny(a.Err, syscall.ENETUNREACH, syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT):
		return finding.New(finding.NotChecked, "The machine that ran the check has no route to its /%s address.", a.Addr[0].Protocol().Name)
	case errors.Is(a.Err, syscall.ECONNREFUSED):
		f := finding.New(finding.PortClosed, "The connection was refused: nothing listens on %s port %s.", transport, port)
		f.Advice = fmt.Sprintf("Start the server if it has stopped. If it is running, start it with --port %s and forward that port to it, "+
			"or announce the right address with --public_ip or --announce_maddrs.", port)
		return f
	case a.Stage == p2p.Handshaking && timedOut(a.Err):
		f := finding.New(finding.DialTimeout, "The connection is accepted, and nothing answers the libp2p handshake.")
		f.Advice = AdviceIfFrozen
		return f
	case timedOut(a.Err):
		f := finding.New(finding.DialTimeout, "Nothing answers on %s port %s: a firewall drops the connection, or the port is not forwarded.", transport, port)
		f.Advice = fmt.Sprintf("Open %s port %s in the firewall and forward it on the router. "+
			"Start the server with --public_ip YOUR_ADDRESS --port %[2]s.", transport, port)
		return f
	case a.Stage == p2p.Handshaking && !peeraddr.IsRelayed(a.Addr):
		return finding.New(finding.NotLibp2p, "Something accepts the connection on %s port %s, and fails the libp2p handshake.", transport, port)
	case errors.Is(a.Err, syscall.EHOSTUNREACH):
		return finding.New(finding.DialFailed, "Its host is down, or a firewall rejects %s port %s.", transport, port)
	default:
		return finding.New(finding.DialFailed, "The connection failed.")
	}
}

func classifyRelay(e *p2p.RelayError) finding.Finding {
	relay := finding.ShortID(e.Relay.String())
	if dialErr, ok := errors.AsType[*p2p.DialError](e.Err); ok {
		if cause := explainDial(dialErr.Attempts)[0]; untried(cause) {
			return cause
		}
	}
	switch {
	case e.Busy():
		f := finding.New(finding.NotChecked, "Its relay %s had no room for another connection.", relay)
		f.Advice = "Try again. If it lasts, the relay is overloaded, and clients cannot connect either."
		return f
	case e.NoReservation():
		return finding.New(finding.RelayNoReservation, "Its relay %s is up, and does not hold a place for it.", relay)
	case errors.Is(e.Err, p2p.ErrUnsupported):
		return finding.New(finding.RelayNoReservation, "The peer %s that it names as its relay relays for nobody.", relay)
	case e.Err == nil:
		return finding.New(finding.RelayUnreachable, "Its relay %s refuses the connection with %s.", relay, e.Status)
	default:
		return finding.New(finding.RelayUnreachable, "Its relay %s cannot be reached.", relay)
	}
}

func portOf(addr ma.Multiaddr) (transport, port string) {
	if port, err := addr.ValueForProtocol(ma.P_UDP); err == nil {
		return "UDP", port
	}
	port, _ = addr.ValueForProtocol(ma.P_TCP) // an address with neither fails before its port matters
	return "TCP", port
}

// explainCall says why a call on an open connection failed. call names it for a sentence.
func explainCall(call string, err error) finding.Finding {
	var f finding.Finding
	switch _, refused := errors.AsType[p2p.RemoteError](err); {
	case errors.Is(err, p2p.ErrCongested):
		f = finding.New(finding.NotChecked, "No answer came while the monitor's own link was congested.")
	case ourFault(err):
		f = finding.New(finding.NotChecked, "The check was interrupted, or too few nodes could be asked for its address.")
	case errors.Is(err, p2p.ErrUnsupported):
		return finding.New(finding.RPCMissing, "It connects, and does not offer %s.", call)
	case errors.Is(err, context.DeadlineExceeded):
		f = finding.New(finding.RPCTimeout, "It connects, and never answers %s: the process hangs or is overloaded.", call)
	case refused:
		f = finding.New(finding.RPCError, "It connects, and answers %s with an error.", call)
	default:
		f = finding.New(finding.RPCError, "It connects, and breaks off %s or answers it with nonsense.", call)
	}
	return withDetail(f, err)
}

func explainCap(conn *p2p.Conn) finding.Finding {
	limit := fmt.Sprintf("%d KiB", conn.Limit.Bytes>>10)
	if conn.Limit.Duration > 0 {
		limit += fmt.Sprintf(" and %.0f s", conn.Limit.Duration.Seconds())
	}
	f := finding.New(finding.RelayLimited, "It is reachable only through a relay that caps a connection at %s, too little for inference.", limit)
	f.Address = conn.Addr.String()
	return f
}
