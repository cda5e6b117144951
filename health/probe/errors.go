package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// maxDetail is how many characters of a raw error are kept.
const maxDetail = 600

// Classify turns the error of a dial or a call into data: one Error for each address that failed, or one for the call.
func Classify(err error) seen.Errors {
	dialErr, unconnected := errors.AsType[*p2p.DialError](err)
	switch {
	case err == nil:
		return nil
	case !unconnected:
		return seen.Errors{ClassifyCall(err)}
	case len(dialErr.Attempts) == 0:
		return seen.Errors{{Class: seen.NoAddress}}
	}
	errs := make(seen.Errors, len(dialErr.Attempts))
	for i, a := range dialErr.Attempts {
		errs[i] = ClassifyAttempt(a)
	}
	return errs
}

// ClassifyCall is for the error of a call on an open connection.
func ClassifyCall(err error) seen.Error {
	e := seen.Error{Stage: seen.Calling, Class: ownTrouble(err), Detail: detail(err)}
	switch _, raised := errors.AsType[p2p.RemoteError](err); {
	case e.Class != "":
	case isAny(err, wire.ErrMalformed, wire.ErrTooLarge):
		e.Class = seen.Malformed
	case errors.Is(err, p2p.ErrUnsupported):
		e.Class, e.Detail = seen.Unsupported, ""
	case errors.Is(err, context.DeadlineExceeded):
		e.Class = seen.TimedOut
	case raised:
		e.Class = seen.Raised
	default:
		e.Class = seen.BrokenOff
	}
	return e
}

// ClassifyAttempt is for the failed dial of one address.
func ClassifyAttempt(a p2p.Attempt) seen.Error {
	stages := map[p2p.Stage]seen.Stage{p2p.Resolving: seen.Resolving, p2p.Connecting: seen.Connecting, p2p.Handshaking: seen.Handshaking}
	e := seen.Error{Stage: stages[a.Stage], Class: ownTrouble(a.Err), Address: a.Source.String(), Place: placeOf(a.Addr), Detail: detail(a.Err)}
	mismatch, isOtherPeer := errors.AsType[sec.ErrPeerIDMismatch](a.Err)
	relayErr, atRelay := errors.AsType[*p2p.RelayError](a.Err)
	switch {
	case e.Class != "":
	case isOtherPeer:
		e.Class, e.Peer = seen.WrongPeer, mismatch.Actual.String()
	case atRelay:
		e.Class, e.Peer = relayClass(relayErr), relayErr.Relay.String()
	default:
		e.Class = dialClass(a)
	}
	return e
}

// ownTrouble returns the class of an error by which the monitor itself stopped a dial or a call, or "".
func ownTrouble(err error) seen.Class {
	switch {
	case errors.Is(err, blame.ErrOurs):
		return ClassOf(blame.TroubleOf(err))
	case errors.Is(err, p2p.ErrNoRouting):
		return seen.NoRouting
	case isAny(err, context.Canceled, network.ErrResourceLimitExceeded, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS):
		return seen.Interrupted
	}
	return ""
}

// ClassOf returns the class of the errors that some trouble of ours causes, or "" for none.
func ClassOf(trouble blame.Trouble) seen.Class {
	return map[blame.Trouble]seen.Class{blame.Link: seen.OwnLink, blame.Machine: seen.OwnMachine, blame.Interface: seen.OwnNetwork}[trouble]
}

func dialClass(a p2p.Attempt) seen.Class {
	dnsErr, ofDNS := errors.AsType[*net.DNSError](a.Err)
	switch {
	case a.Stage == p2p.Resolving && (timedOut(a.Err) || ofDNS && !dnsErr.IsNotFound):
		return seen.ResolverSilent
	case a.Stage == p2p.Resolving:
		return seen.NoSuchName
	case errors.Is(a.Err, p2p.ErrNotAllowed):
		return seen.NotAllowed
	case errors.Is(a.Err, p2p.ErrNoTransport):
		return seen.NoTransport
	case a.Stage == p2p.Connecting && isAny(a.Err, syscall.ENETUNREACH, syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT):
		return seen.NoRoute
	case a.Stage == p2p.Connecting && errors.Is(a.Err, syscall.EPERM):
		return seen.Forbidden
	case errors.Is(a.Err, syscall.ECONNREFUSED):
		return seen.Refused
	case timedOut(a.Err):
		return seen.TimedOut
	case a.Stage == p2p.Handshaking && !peeraddr.IsRelayed(a.Addr):
		return seen.Malformed
	case errors.Is(a.Err, syscall.EHOSTUNREACH):
		return seen.HostUnreachable
	}
	return seen.BrokenOff
}

func relayClass(e *p2p.RelayError) seen.Class {
	if _, unconnected := errors.AsType[*p2p.DialError](e.Err); unconnected {
		if cause := Classify(e.Err).Telling()[0]; cause.Undialled() {
			return cause.Class
		}
	}
	switch {
	case e.Busy():
		return seen.RelayBusy
	case e.NoReservation():
		return seen.NoReservation
	case errors.Is(e.Err, p2p.ErrUnsupported):
		return seen.NotARelay
	case e.Err == nil:
		return seen.RelayRefused
	}
	return seen.RelayDown
}

var ownNetworks = sync.OnceValues(net.InterfaceAddrs)

// placeOf says where an address lies, as seen from this machine.
func placeOf(addr ma.Multiaddr) seen.Place {
	if !peeraddr.IsIP(addr) || peeraddr.IsRelayed(addr) {
		return ""
	}
	class, ip := peeraddr.Classify(addr), net.IP(addr[0].RawValue())
	networks, _ := ownNetworks() // without them, loopback is still known
	isOwn, isNear := class == peeraddr.Loopback, false
	for _, own := range networks {
		if network, ok := own.(*net.IPNet); ok {
			isOwn, isNear = isOwn || network.IP.Equal(ip), isNear || network.Contains(ip)
		}
	}
	switch {
	case isOwn:
		return seen.ThisMachine
	case class == peeraddr.Private && !isNear:
		return seen.OtherPrivateNetwork
	}
	return ""
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || (ok && netErr.Timeout())
}

func detail(err error) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.*v", maxDetail, err), "\uFFFD")
}
