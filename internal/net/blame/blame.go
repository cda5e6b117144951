// Package blame keeps the monitor's own trouble from counting against a peer or a backend.
//
// It has one rule: a silence counts only if the controls answered promptly, time after time, for three quarters
// of it. One control is a timer, which shows whether this machine is running. The other is a round trip to
// somebody who has answered before. A silence that does not count is excused, and the call is repeated.
//
// With nobody else to ask, the timer and this machine's interfaces are the only controls. So the silence of
// the only peer or backend counts.
package blame

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"
)

// Tries is how often a call is made whose failures are excused.
const Tries = 3

// Trouble says what was wrong on the monitor's side. It is empty if nothing was.
type Trouble string

// The kinds of trouble.
const (
	// Machine means that this process was stalled or throttled, or ran out of sockets.
	Machine Trouble = "machine"
	// Link means that others were late or silent too. A fault that all of them share looks the same.
	Link Trouble = "link"
	// Interface means that this machine had no network, or no route to somebody who had answered before.
	Interface Trouble = "interface"
)

// ErrOurs marks a failure that says nothing about the other side.
var ErrOurs = errors.New("the monitor had trouble of its own")

// Excused is ErrOurs with the failure that it stands for. It does not unwrap to that,
// so that nobody takes it for the other side's time-out.
type Excused struct {
	Trouble Trouble
	Cause   error
}

func (e *Excused) Error() string {
	return fmt.Sprintf("the monitor had trouble with its own %s (%v)", e.Trouble, e.Cause)
}

func (e *Excused) Unwrap() error { return ErrOurs }

// TroubleOf returns the trouble that excuses err, if any does.
func TroubleOf(err error) Trouble {
	if excused, ok := errors.AsType[*Excused](err); ok {
		return excused.Trouble
	}
	return ""
}

// Repeat calls try until it succeeds or fails in a way that counts, Tries times at most, and returns its last error.
func Repeat(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		if !errors.Is(err, ErrOurs) || tries == Tries || ctx.Err() != nil {
			return err
		}
	}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || (ok && netErr.Timeout())
}

// unrouted reports whether a call found no way to the other side, which a lost network causes at once.
func unrouted(err error) bool {
	_, unresolved := errors.AsType[*net.DNSError](err)
	return unresolved || isAny(err, syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ENETDOWN, syscall.EADDRNOTAVAIL)
}

func outOfSockets(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS)
}
