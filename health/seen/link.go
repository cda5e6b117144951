package seen

import "time"

const (
	// SlowRoundTrip is more than any distance on Earth explains.
	SlowRoundTrip = 500 * time.Millisecond
	// slowStep is what one lost packet costs at least, and what 8 KiB take at about 1 Mbit/s.
	slowStep = 200 * time.Millisecond
)

// Link is a measurement of the path to a peer. Its kernel and its libp2p daemon give the answers,
// so a hung server process has a fast Link. A time is zero if it was not measured.
type Link struct {
	// RoundTrip is the best time of a few bytes.
	RoundTrip time.Duration `json:"round_trip_ns,omitempty"`
	// Step is the second worst time of 8 KiB there and back. One that did not end counts with the time that it had taken.
	Step time.Duration `json:"step_ns,omitempty"`
	// Connect is the worst time to open a TCP connection, measured only if no echo came and some connection opened.
	Connect time.Duration `json:"connect_ns,omitempty"`
	// Compared means that another peer's link was fast just afterwards, so that a slow path is slow at this peer's end.
	Compared bool `json:"compared,omitempty"`
}

// Measured reports whether the peer answered at all.
func (l Link) Measured() bool { return l.RoundTrip+l.Connect > 0 }

// Slow reports whether the path is slow, lossy or saturated.
func (l Link) Slow() bool {
	return max(l.RoundTrip, l.Connect) >= SlowRoundTrip || l.Step > l.RoundTrip*3/2+slowStep
}

// LinkReading is the latest measurement of the path to a server.
type LinkReading struct {
	Link
	// Time is when it was made, Age crawls ago.
	Time time.Time `json:"time"`
	Age  int       `json:"age,omitempty"`
}

// Explains reports whether the path was measured, and is slow enough to be why a call got no answer within the time-out.
func (l *LinkReading) Explains(timeout time.Duration) bool {
	return l != nil && l.Slow() && (l.Step == 0 || l.Step >= timeout/8)
}
