package blame

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// control is late whenever late says so, given the time since it was made and the number of the echo. It dials nothing.
func control(name string, addr netip.Addr, late func(since time.Duration, echo int) bool) Control {
	made, echoes := time.Now(), new(atomic.Int64)
	return Control{Name: name, Addr: netip.AddrPortFrom(addr, 1), Echo: func(ctx context.Context) error {
		if late(time.Since(made), int(echoes.Add(1))) {
			<-ctx.Done()
			return context.DeadlineExceeded
		}
		return nil
	}}
}

func never(time.Duration, int) bool  { return false }
func always(time.Duration, int) bool { return true }

// silence waits for "subject" until a time-out of 8 s, and returns what excuses that.
func silence(t *testing.T, w *Watch) Trouble {
	t.Helper()
	wait := w.Begin("subject")
	defer time.Sleep(time.Minute) // for the controls to come to rest
	defer wait.End()
	time.Sleep(8 * time.Second)
	err := wait.Excuse(t.Context(), loopback, context.DeadlineExceeded)
	if errors.Is(err, ErrOurs) == errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v must be either ours or a time-out", err)
	}
	return TroubleOf(err)
}

func TestASilenceCountsOnlyWhileAControlIsPrompt(t *testing.T) {
	type lateness = func(time.Duration, int) bool
	until := func(end time.Duration) lateness {
		return func(since time.Duration, _ int) bool { return since < end }
	}
	lossy := func(_ time.Duration, echo int) bool { return echo%2 == 0 }
	for name, c := range map[string]struct {
		subject lateness // nil unless it is a control itself, and then the first
		others  []lateness
		want    Trouble
	}{
		"nobody has ever answered":      {},
		"it is the only one":            {subject: always},
		"its own machine answers":       {subject: never, others: []lateness{always}},
		"another is prompt":             {subject: always, others: []lateness{never}},
		"one of four others is prompt":  {others: []lateness{always, always, never, always}},
		"the others are late a moment":  {others: []lateness{until(time.Second), until(time.Second)}},
		"the only other is silent too":  {subject: always, others: []lateness{always}, want: Link},
		"a stranger, beside one silent": {others: []lateness{always}, want: Link},
		"the others are late for half":  {others: []lateness{until(4 * time.Second), until(4 * time.Second)}, want: Link},
		"every second echo is lost":     {others: []lateness{lossy, lossy, lossy}, want: Link},
	} {
		synctest.Test(t, func(t *testing.T) {
			var w Watch
			if c.subject != nil {
				w.Heard(control("subject", loopback, c.subject))
			}
			for i, late := range c.others {
				w.Heard(control(fmt.Sprint(i), loopback, late))
			}
			if got := silence(t, &w); got != c.want {
				t.Errorf("%s: the trouble is %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestAControlThatIsKnownToBeGoneExcusesNobody(t *testing.T) {
	for name, leave := range map[string]func(*Watch){
		"its silence has counted": func(w *Watch) {
			w.Heard(control("subject", loopback, func(since time.Duration, _ int) bool { return since > 0 }))
			wait := w.Begin("gone")
			defer wait.End()
			_ = wait.Excuse(context.Background(), loopback, context.DeadlineExceeded)
		},
		"long unheard": func(w *Watch) {
			time.Sleep(2 * controlLife)
			w.Heard(control("subject", loopback, always))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var w Watch
			w.Heard(control("subject", loopback, always))
			w.Heard(control("gone", loopback, always))
			leave(&w)
			if got := silence(t, &w); got != "" {
				t.Errorf("%s: the trouble is %q", name, got)
			}
		})
	}
}

func TestAControlSpeaksOnlyForItsOwnZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		far := netip.MustParseAddr("203.0.113.7")
		w.Heard(control("near", loopback, never))
		w.Heard(control("far", far, always))
		wait := w.Begin("subject")
		time.Sleep(8 * time.Second)
		wait.End()
		if near, far := wait.Trouble(loopback), wait.Trouble(far); near != "" || far == "" {
			t.Errorf("the trouble is %q on this machine and %q beyond it", near, far)
		}
		time.Sleep(time.Minute)
	})
}

func TestWhichFailuresAStallExcuses(t *testing.T) {
	for _, c := range []struct {
		waited, stalled time.Duration
		err             error
		want            Trouble
	}{
		{12 * time.Second, 12 * time.Second, context.DeadlineExceeded, Machine},
		{12 * time.Second, 12 * time.Second, syscall.ECONNRESET, Machine},
		{12 * time.Second, 12 * time.Second, syscall.ECONNREFUSED, ""},
		{12 * time.Second, 12 * time.Second, context.Canceled, ""},
		{12 * time.Second, 12 * time.Second, nil, ""},
		{8 * time.Second, time.Second, context.DeadlineExceeded, ""},
		{time.Second / 2, time.Second / 2, syscall.ECONNRESET, ""},
		{time.Second / 2, time.Second / 2, syscall.EHOSTUNREACH, ""},
		{0, 0, syscall.EMFILE, Machine},
	} {
		synctest.Test(t, func(t *testing.T) {
			var w Watch
			wait := w.Begin("subject")
			time.Sleep(c.waited)
			synctest.Wait()
			w.mu.Lock()
			w.due = time.Now().Add(-c.stalled) // fake time is never late
			w.mu.Unlock()
			if got := TroubleOf(wait.Excuse(t.Context(), loopback, c.err)); got != c.want {
				t.Errorf("%v after %s with %s stalled: the trouble is %q, want %q", c.err, c.waited, c.stalled, got, c.want)
			}
			wait.End()
			time.Sleep(time.Minute)
		})
	}
}

func TestAQuickFailureToFindARouteAsksTheControlsAtOnce(t *testing.T) {
	for want, late := range map[Trouble]func(time.Duration, int) bool{"": never, Link: always} {
		synctest.Test(t, func(t *testing.T) {
			var w Watch
			w.Heard(control("other", loopback, late))
			wait := w.Begin("subject")
			if got := TroubleOf(wait.Excuse(t.Context(), loopback, syscall.EHOSTUNREACH)); got != want {
				t.Errorf("the trouble is %q, want %q", got, want)
			}
			wait.End()
			time.Sleep(time.Minute)
		})
	}
}

func TestAControlWithoutAConnectionIsAnsweredByItsKernel(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // which never accepts
	if err != nil {
		t.Fatal(err)
	}
	c := Control{
		Addr: netip.MustParseAddrPort(listener.Addr().String()), RoundTrip: time.Second,
		Echo: func(context.Context) error { return net.ErrClosed },
	}
	open := c.isPrompt(t.Context())
	listener.Close()
	if closed := c.isPrompt(t.Context()); !open || !closed {
		t.Errorf("prompt with an open port: %t; with a closed one: %t", open, closed)
	}
}

func TestOnlyAnExcusedFailureIsRepeated(t *testing.T) {
	excused := &Excused{Trouble: Link, Cause: context.DeadlineExceeded}
	for _, errs := range [][]error{{nil}, {context.DeadlineExceeded}, {excused, nil}, {excused, excused, excused}} {
		tries := 0
		err := Repeat(t.Context(), func() error {
			tries++
			return errs[tries-1]
		})
		if tries != len(errs) || !errors.Is(err, errs[len(errs)-1]) {
			t.Errorf("%v: %d tries gave %v", errs, tries, err)
		}
	}
}
