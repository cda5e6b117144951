package blame

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const (
	// Prompt is by how much a round trip may exceed the usual one. It allows for a queue, and not for lost packets besides.
	Prompt = 400 * time.Millisecond
	// longestRoundTrip is the most that counts as usual, since a first contact can fall into a bad time.
	longestRoundTrip = 700 * time.Millisecond
	// maxControls is how many are kept for each zone.
	maxControls = 5
	// controlLife is how long a control is kept while only others answer.
	controlLife = time.Hour
)

// Control is somebody who has answered, and can be asked again to test the way there.
type Control struct {
	// Name is the same for all that fall silent together: a peer's ID, or a backend's host.
	Name string
	Addr netip.AddrPort
	// RoundTrip is the usual time of one.
	RoundTrip time.Duration
	// Echo makes a round trip over an open connection, and fails with context.DeadlineExceeded if that is late.
	// If it is nil or fails otherwise, a TCP connection to Addr is opened and closed.
	Echo func(context.Context) error

	heard time.Time
}

// zone has the controls at one distance. The Watch's lock guards it.
type zone struct {
	// controls begin with the one that is asked, for as long as it is prompt. The rest are from the latest heard.
	controls []Control
	// asking is closed when the round trips under way have ended, and nil if there are none. askedAt is when the last did.
	asking  chan struct{}
	askedAt time.Time
}

// Heard offers somebody who has just answered as a control.
func (w *Watch) Heard(c Control) {
	z := &w.zones[zoneOf(c.Addr.Addr())]
	w.mu.Lock()
	defer w.mu.Unlock()
	c.heard = time.Now()
	w.lastHeard = c.heard
	if i := z.index(c.Name); i >= 0 {
		z.controls[i] = c
		return
	}
	z.controls = z.controls[:min(len(z.controls), maxControls-1)]
	z.controls = slices.Insert(z.controls, min(len(z.controls), 1), c)
}

// forget drops a control that is known to be gone, so that its silence excuses nobody else's.
func (w *Watch) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.zones {
		w.zones[i].forget(name)
	}
}

func (z *zone) index(name string) int {
	return slices.IndexFunc(z.controls, func(c Control) bool { return c.Name == name })
}

// forget keeps the last control of a zone, whose silence no other has confirmed.
func (z *zone) forget(name string) {
	if i := z.index(name); i >= 0 && len(z.controls) > 1 {
		z.controls = slices.Delete(z.controls, i, i+1)
	}
}

// askNow returns when the controls on the way to addr have been asked, or ctx has ended.
func (w *Watch) askNow(ctx context.Context, addr netip.Addr) {
	var asking []chan struct{}
	w.mu.Lock()
	for _, i := range zonesOf(addr) {
		if w.ask(i); w.zones[i].asking != nil {
			asking = append(asking, w.zones[i].asking)
		}
	}
	w.mu.Unlock()
	for _, done := range asking {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// ask starts to test a zone, unless that is under way or it has no control. It needs the lock held.
func (w *Watch) ask(i int) {
	z := &w.zones[i]
	z.controls = slices.DeleteFunc(z.controls, func(c Control) bool { return w.lastHeard.Sub(c.heard) > controlLife })
	if z.asking != nil || len(z.controls) == 0 {
		return
	}
	z.asking = make(chan struct{})
	controls := slices.Clone(z.controls)
	go func() {
		found := test(controls)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.note(i, found)
		close(z.asking)
		z.asking, z.askedAt = nil, time.Now()
	}()
}

// outcome is what a test of one zone found.
type outcome struct {
	trouble Trouble
	// alone names the control that was late if no other was, and successor one that was prompt in its place.
	alone, successor string
}

// test asks the first control, and the others only if that one is late. Its lateness is trouble even if
// another is prompt, since on a link that loses half its packets, one of five always is.
func test(controls []Control) outcome {
	first, others := controls[0], controls[1:]
	if first.isPrompt(context.Background()) {
		return outcome{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	answers := make(chan string, len(others))
	for _, other := range others {
		go func() {
			if other.isPrompt(ctx) {
				answers <- other.Name
			} else {
				answers <- ""
			}
		}()
	}
	for range others {
		if name := <-answers; name != "" {
			return outcome{trouble: Link, alone: first.Name, successor: name}
		}
	}
	switch {
	case !hasRoute(first.Addr):
		return outcome{trouble: Interface}
	case len(others) == 0:
		return outcome{trouble: Link, alone: first.Name}
	default:
		return outcome{trouble: Link}
	}
}

// note charges the waits with the time since the zone's last test, if this one found trouble. It needs the lock held.
func (w *Watch) note(i int, found outcome) {
	z, now := &w.zones[i], time.Now()
	if found.trouble == "" {
		return
	}
	for wait := range w.waits {
		// Nobody is their own control, and one late control says nothing about many calls.
		if found.alone == "" || cmp.Or(wait.name, found.alone) != found.alone {
			wait.late[i] += min(now.Sub(z.askedAt), now.Sub(wait.started))
			wait.trouble[i] = found.trouble
		}
	}
	if found.alone == "" {
		w.lastLate = now
	}
	if next := z.index(found.successor); next >= 0 {
		z.controls[0], z.controls[next] = z.controls[next], z.controls[0]
		z.forget(found.alone)
	}
}

func (c Control) isPrompt(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, min(c.RoundTrip, longestRoundTrip)+Prompt)
	defer cancel()
	if c.Echo != nil {
		if err := c.Echo(ctx); err == nil || errors.Is(err, context.DeadlineExceeded) {
			return err == nil
		}
	}
	// The other machine's kernel answers this, however its programs fare, and a refusal is an answer too.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Addr.String())
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}
