package blame

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// beat is the period of the timer. When it fires more than a beat late, the machine has stalled for that long.
	beat = 20 * time.Millisecond
	// askEvery is the shortest pause between two round trips. The first comes after it, so quick calls cause none.
	askEvery = 500 * time.Millisecond
	// longSilence is from when any failure is a silence: a connection that was kept waiting can end in many ways.
	longSilence = time.Second
)

// Watch runs the controls for as long as anybody waits for an answer. Its zero value is ready, and it is safe
// for concurrent use.
type Watch struct {
	mu    sync.Mutex
	waits map[*Wait]struct{}
	// due is when the timer should fire next, and zero while it is not running.
	due       time.Time
	lastBegun time.Time
	lastHeard time.Time
	lastLate  time.Time
	zones     [zoneCount]zone
}

// Wait is the time in which one answer, or several, are awaited. The Watch's lock guards it.
type Wait struct {
	watch   *Watch
	name    string
	started time.Time
	// stalled is how much of it the machine has lost, and late how much the controls of each zone have.
	stalled time.Duration
	late    [zoneCount]time.Duration
	// trouble says why each zone was last late.
	trouble [zoneCount]Trouble
}

// Begin starts a wait for whoever has this name as a Control, or would have. The name is empty for a wait that
// stands for many calls. The caller calls End.
func (w *Watch) Begin(name string) *Wait {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait := &Wait{watch: w, name: name, started: time.Now()}
	if w.waits == nil {
		w.waits = map[*Wait]struct{}{}
	}
	w.waits[wait], w.lastBegun = struct{}{}, wait.started
	if w.due.IsZero() {
		for i := range w.zones {
			w.zones[i].askedAt = wait.started
		}
		w.setTimer()
	}
	return wait
}

// End lets the controls rest, unless others wait.
func (wait *Wait) End() {
	wait.watch.mu.Lock()
	defer wait.watch.mu.Unlock()
	delete(wait.watch.waits, wait)
}

func (w *Watch) setTimer() {
	w.due = time.Now().Add(beat)
	time.AfterFunc(beat, w.onTimer)
}

func (w *Watch) onTimer() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteStall()
	if len(w.waits) == 0 {
		w.due = time.Time{}
		return
	}
	pause := max(askEvery, time.Since(w.lastBegun)/4) // a long wait needs no fine grain
	for i := range w.zones {
		if time.Since(w.zones[i].askedAt) >= pause {
			w.ask(i)
		}
	}
	w.setTimer()
}

// noteStall charges the waits with the time by which the timer is overdue. It needs the lock held.
func (w *Watch) noteStall() {
	now := time.Now()
	if overdue := now.Sub(w.due); !w.due.IsZero() && overdue > beat {
		for wait := range w.waits {
			wait.stalled += min(overdue, now.Sub(wait.started))
		}
		w.due = now
	}
}

// LastLate returns when the link was last found late.
func (w *Watch) LastLate() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastLate
}

// Lost returns how much of the wait so far our own trouble has taken, and which trouble mostly.
// addr is where the answer comes from. If that is not known, the zero value stands for anywhere.
func (wait *Wait) Lost(addr netip.Addr) (time.Duration, Trouble) {
	wait.watch.mu.Lock()
	defer wait.watch.mu.Unlock()
	wait.watch.noteStall() // after a stall, the caller can run before the timer does
	var (
		late    time.Duration
		trouble Trouble
	)
	for _, i := range zonesOf(addr) {
		if wait.late[i] > late {
			late, trouble = wait.late[i], wait.trouble[i]
		}
	}
	if 2*wait.stalled > late { // a stalled machine makes round trips late as well
		trouble = Machine
	}
	return max(late, wait.stalled), trouble
}

// Trouble returns our own trouble if it has taken over a quarter of the wait so far.
// An answer that came late is then no more the other side's fault than a silence is.
func (wait *Wait) Trouble(addr netip.Addr) Trouble {
	if lost, trouble := wait.Lost(addr); 4*lost > time.Since(wait.started) {
		return trouble
	}
	return ""
}

// Excuse returns an *Excused in place of a failure that our own trouble may have caused, and otherwise err.
// It asks the controls once more, unless ctx has ended. An answer is no failure here, however bad it is.
func (wait *Wait) Excuse(ctx context.Context, addr netip.Addr, err error) error {
	if trouble := wait.explain(ctx, addr, err); trouble != "" {
		return &Excused{Trouble: trouble, Cause: err}
	}
	return err
}

func (wait *Wait) explain(ctx context.Context, addr netip.Addr, err error) Trouble {
	waited := timedOut(err) || time.Since(wait.started) >= longSilence
	switch {
	case err == nil || errors.Is(err, ErrOurs):
		return ""
	case outOfSockets(err):
		return Machine
	case !unrouted(err) && (!waited || isAny(err, context.Canceled, syscall.ECONNREFUSED)):
		return ""
	case (addr.IsValid() || unrouted(err)) && zoneOf(addr) != thisMachine && unplugged():
		return Interface
	}
	wait.watch.askNow(ctx, addr)
	trouble := wait.Trouble(addr)
	if trouble == Machine && !waited { // no stall takes a route away
		return ""
	}
	if trouble == "" {
		wait.watch.forget(wait.name)
	}
	return trouble
}
