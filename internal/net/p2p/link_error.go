package p2p

import (
	"errors"
	"fmt"
)

// ErrCongested marks a failure that the monitor's own link may have caused. It says nothing about the peer.
var ErrCongested = errors.New("the monitor's own link was congested")

// CongestedError is ErrCongested with the failure that it stands for. It does not unwrap to that,
// so that nobody takes it for the peer's time-out.
type CongestedError struct {
	Cause error
	// Proven means that other peers were late too. Without it, we were merely downloading at the time.
	Proven bool
}

func (e *CongestedError) Error() string { return fmt.Sprintf("%v (%v)", ErrCongested, e.Cause) }

func (e *CongestedError) Unwrap() error { return ErrCongested }

// LastTry returns the error to report when no further try will follow. Only proof excuses that one,
// or a node that keeps sending could hide every other node's silence.
func LastTry(err error) error {
	if congested, ok := errors.AsType[*CongestedError](err); ok && !congested.Proven {
		return congested.Cause
	}
	return err
}
