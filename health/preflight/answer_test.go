package preflight_test

import (
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/preflight"
)

func TestJudge(t *testing.T) {
	type opinion = preflight.Opinion
	yes, no, right := new(true), new(false), new(0.2)
	for name, c := range map[string]struct {
		opinions []opinion
		want     preflight.Outcome
		says     string
	}{
		"nobody answers": {nil, preflight.NotChecked, "No initial peer"},
		"an open port":   {[]opinion{{Direct: yes, Outside: true, ClockOffset: right}}, preflight.Passed, "directly"},
		"a forwarded port": {
			[]opinion{{Direct: yes, Outside: true, Translated: true, SeenAt: "192.0.2.1", ClockOffset: right}},
			preflight.Passed, "192.0.2.1 as its public address",
		},
		"a firewall":      {[]opinion{{Direct: no, Outside: true, ClockOffset: right}}, preflight.Failed, "Allow TCP port 31330"},
		"NAT and a relay": {[]opinion{{Direct: no, Translated: true, Relay: preflight.SoundRelay, ClockOffset: right}}, preflight.Passed, "Forward TCP"},
		"a capped relay":  {[]opinion{{Direct: no, Relay: preflight.CappedRelay, ClockOffset: right}}, preflight.Failed, "too few bytes"},
		"a private relay": {[]opinion{{Direct: no, Relay: preflight.PrivateRelay, ClockOffset: right}}, preflight.Failed, "does not announce"},
		"only neighbours get in": {
			[]opinion{{Direct: yes}, {Direct: yes}, {Direct: no, Outside: true, ClockOffset: right}}, preflight.Failed, "0 of 1",
		},
		"a private swarm":    {[]opinion{{Direct: yes, ClockOffset: right}}, preflight.Passed, "proves nothing for users on other networks"},
		"nobody can try":     {[]opinion{{ClockOffset: right}}, preflight.NotChecked, "No peer could try"},
		"no time is given":   {[]opinion{{Direct: yes}}, preflight.NotChecked, "clock could not be checked"},
		"a slow clock":       {[]opinion{{Direct: yes, ClockOffset: new(40.0)}, {ClockOffset: new(41.0)}}, preflight.Failed, "40.0 s behind"},
		"one peer's is fast": {[]opinion{{Direct: yes, ClockOffset: new(-40.0)}, {ClockOffset: right}}, preflight.Passed, "within 0.3 s"},
	} {
		a := preflight.Judge(preflight.Seen{Port: 31330, Opinions: c.opinions})
		said := strings.Join([]string{a.Summary, a.Direct.Summary, a.Direct.Advice, a.Relay.Summary, a.Clock.Summary}, " ")
		if a.Outcome != c.want || !strings.Contains(said, c.says) {
			t.Errorf("%s: %s: %s", name, a.Outcome, said)
		}
	}
}
