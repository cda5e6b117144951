package alert

import (
	"log/slog"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

func TestTimeForWhichTheMonitorWasFrozenIsNoPartOfADelay(t *testing.T) {
	const between = 15 * time.Second
	for name, test := range map[string]struct {
		waited time.Duration
		fires  bool
	}{
		"frozen while it waited": {between, false},
		"held up by the store":   {time.Second, true},
	} {
		e, err := New(parseConfig(t, toOps+"rules: [{when: backend_offline, for: 8s}]"), Options{Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		l, now := newLeaderLoop(e, nil, &persistedState{state: newState()}), time.Now()
		lists := fleet.Lists(&fleet.Report{Backends: []fleet.Backend{{Name: "gpu1", State: fleet.Offline, CheckedAt: now}}}, now, time.Minute)
		l.applySettings()
		l.judge(observation{Lists: &lists, at: now})
		l.noteWait(test.waited)
		l.judge(observation{Lists: &lists, at: now.Add(between)})
		if fires := l.state.Alerts[0].Firing; fires != test.fires {
			t.Errorf("%s: firing is %t", name, fires)
		}
	}
}
