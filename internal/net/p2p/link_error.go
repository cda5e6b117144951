package p2p

import (
	"fmt"

	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// ErrCongested marks a failure that the monitor's own link may have caused. It says nothing about the peer.
var ErrCongested = blame.ErrOurs

// CongestedError is ErrCongested with the failure that it stands for. It does not unwrap to that,
// so that nobody takes it for the peer's time-out.
type CongestedError struct {
	Cause error
	// Proven means that other peers were late too. Without it, we were merely downloading at the time.
	Proven bool
}

func (e *CongestedError) Error() string { return fmt.Sprintf("%v (%v)", ErrCongested, e.Cause) }

func (e *CongestedError) Unwrap() error { return ErrCongested }
