package fleet

import (
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// outOfSockets is a transport on which the monitor cannot send requests of one method.
type outOfSockets struct {
	http.RoundTripper
	method string
}

func (o outOfSockets) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == o.method {
		return nil, syscall.EMFILE
	}
	return o.RoundTripper.RoundTrip(r)
}

func TestTheMonitorsOwnTroubleIsNoBackendsOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{TrialPeriod: time.Second}, replies{"/health": "200 ", "/v1/models": vllmModels, chatPath: completion}), &record{}
		sound := s.poller.http.Transport
		s.poller.http.Transport = outOfSockets{sound, http.MethodPost}
		if b := s.polls(2); b.State != Online || b.Trial.Outcome != judge.NotChecked {
			t.Errorf("it is %s (%s), and its trial %s", b.State, b.Reason, b.Trial.Outcome)
		}
		past.want(t, s.fleet.Report())

		s.poller.http.Transport = outOfSockets{sound, http.MethodGet}
		b := s.polls(3)
		if shown, _, _ := b.Shown(); shown != Unchecked || b.Status().State != subject.Unknown || !s.picks("chat") {
			t.Errorf("it is %+v", b)
		}
		wantFindings(t, s.fleet.Report(), "unknown: The monitor cannot check its backends",
			"warning backends_unchecked: The monitor cannot check 1 backend: the monitor's machine was stalled or out of sockets.")
		faults := filter(conditions(s.fleet.Report(), subject.Query{}).List, func(c subject.Condition) bool { return c.State != subject.Unknown })
		if len(faults) != 1 || faults[0].Title != "The monitor cannot check its backends" {
			t.Errorf("the conditions are %+v", faults)
		}
		past.want(t, s.fleet.Report())

		s.poller.http.Transport = sound
		if b := s.polls(1); !b.Current() || b.Status().State != subject.Up {
			t.Errorf("afterwards it is %+v", b)
		}
		past.want(t, s.fleet.Report())
	})
}
