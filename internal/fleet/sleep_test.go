package fleet

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

func TestAVLLMThatIsAsleepIsNeitherPickedNorTriedNorDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, past := step(t, BackendConfig{TrialPeriod: time.Minute}, replies{"/health": "200 ", "/v1/models": vllmModels, chatPath: completion}), &record{}
		metrics := func(awake int) string {
			const state = "vllm:engine_sleep_state{engine=\"0\",sleep_state=%q} %d\n"
			return vllmMetrics(1-awake, 5, 5) + fmt.Sprintf(state, "awake", awake) + fmt.Sprintf(state, "weights_offloaded", 1-awake)
		}
		s.replies["/metrics"] = metrics(1)
		s.polls(1)
		past.want(t, s.fleet.Report())
		for _, reply := range []string{metrics(0), "500 ", metrics(0), metrics(0)} {
			s.replies["/metrics"] = reply
			if b := s.polls(15); b.State != Asleep || b.Status().State != subject.Unknown || s.picks("chat") || s.posts != 1 {
				t.Fatalf("it is %s after %d trials", b.State, s.posts)
			}
		}
		past.want(t, s.fleet.Report(), "Backend gpu1 is asleep.")
		wantFindings(t, s.fleet.Report(), "broken: gpu1 is asleep", "info backend_asleep: Backend gpu1 is asleep.")
		for _, c := range conditions(s.fleet.Report(), subject.Query{}).List {
			if c.State == subject.Down && !c.Unwatched {
				t.Errorf("it raises %q", c.Title)
			}
		}
		s.replies["/metrics"] = metrics(1)
		if s.polls(1); !s.picks("chat") || s.posts != 2 {
			t.Errorf("woken, it has had %d trials", s.posts)
		}
		past.want(t, s.fleet.Report(), "Backend gpu1 is online.")
	})
}

// napper is a llama.cpp for which a request for /metrics is use. Without a timer it never sleeps.
type napper struct {
	timer            time.Duration
	usedAt           time.Time
	running, wakings int
}

func (n *napper) asleep() bool {
	return n.timer > 0 && n.running == 0 && time.Since(n.usedAt) >= n.timer
}

func (n *napper) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/metrics" {
		if n.asleep() {
			n.wakings++
		}
		n.usedAt = time.Now()
	}
	replies{
		"/health": "200 ", "/v1/models": llamaModels,
		"/props":   fmt.Sprintf(`200 {"endpoint_metrics":true,"is_sleeping":%v}`, n.asleep()),
		"/metrics": fmt.Sprintf("200 llamacpp:requests_processing %d\nllamacpp:tokens_predicted_total 9\n", n.running),
	}.ServeHTTP(w, r)
}

func TestPollsLetAnIdleLlamaCppSleep(t *testing.T) {
	for _, timer := range []time.Duration{20 * time.Second, 5 * time.Minute, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			s, llama := step(t, BackendConfig{}, nil), &napper{timer: timer, usedAt: time.Now()}
			s.poller.http.Transport = inProcess(llama.ServeHTTP)
			polls := int(timer/defaultPollPeriod) + 2
			if b := s.polls(3 * polls); !llama.asleep() || b.Models[0].State != ModelIdle {
				t.Fatalf("with a timer of %s, it is kept awake", timer)
			}
			llama.running = 1
			for range 3 {
				if b := s.polls(1); orZero(b.Load.Running) != 1 {
					t.Errorf("woken by a user, it has the load %s", b.Load)
				}
			}
			llama.running = 0
			if s.polls(polls + 2); !llama.asleep() || llama.wakings > 0 {
				t.Errorf("with a timer of %s, it is not left to sleep the second time, or was woken %d times", timer, llama.wakings)
			}
		})
	}
}

func TestALlamaCppThatNeverSleepsIsReadAtEachPollAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{}, nil)
		s.poller.http.Transport = inProcess((&napper{}).ServeHTTP)
		s.polls(3 * 240)
		for range 5 {
			if !s.polls(1).Load.Known() {
				t.Fatal("its load is not known")
			}
		}
	})
}

func TestAnSGLangWhoseSchedulerHangsIsOffline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step(t, BackendConfig{}, replies{"*": "200 ", "/v1/models": sglangModels})
		s.hangs = "/server_info"
		if b := s.polls(2); b.State != Offline {
			t.Errorf("it is %s", b.State)
		}
	})
}
