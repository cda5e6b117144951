package alert

import (
	"slices"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestBadConfigIsRefusedWithoutQuotingSecrets(t *testing.T) {
	for config, want := range map[string]string{
		"rules: [{when: model_broken}]":                                          "no receivers",
		"receivers: [{name: ops}]":                                               "receiver 1: url must look like",
		"receivers: [{url: hunter2secret}]":                                      "url must look like",
		"receivers: [{url: 'smtp://me:hunter2secret%@mail.test'}]":               "percent-encoded",
		"receivers: [{url: 'hunter2secret://x'}]":                                "discord, generic",
		"receivers: [{url: 'logger://'}]":                                        "must start with",
		"receivers: [{url: 'telegram://hunter2secret@telegram?chats=1'}]":        "invalid telegram token",
		"receivers: [{url: 'slack://hunter2secret@C1'}]":                         "not valid for slack",
		"receivers: [{url: 'smtp://me:hunter2secret@mail.test'}]":                "fromAddress missing",
		"receivers: [{url: 'ntfy://ntfy.test/t?tokn=hunter2secret'}]":            "tokn",
		"receivers: [{url: 'ntfy://ntfy.test/t', headers: {A: b}}]":              "webhooks only",
		`receivers: [{url: 'https://a.test', headers: {A: "hunter2secret\nb"}}]`: "single lines",
		"receivers: [{url: 'https://a.test', name: 'https://hunter2secret'}]":    "name must be",
		"receivers: [{url: 'https://a.test'}, {url: 'https://b.test'}]":          `receiver 2: another one is called "webhook"`,
		toOps + "rules: [{when: crawl_stale}, {when: broken}]":                   "rule 2: when is \"broken\"; it must be one of ",
		toOps + "rules: [{when: model_broken, for: -1m}]":                        "negative",
		toOps + "rules: [{when: model_broken, servers: [a]}]":                    "takes no servers",
		toOps + "rules: [{when: model_broken, models: ['']}]":                    "empty item",
		toOps + "rules: [{when: model_broken, repeat: -1m}]":                     "negative",
		toOps + "rules: [{when: model_broken, below: 3}]":                        "takes no below",
		"heartbeat: hunter2secret":                                               "heartbeat must look like",
		toOps + "rules: [{when: server_down}]":                                   "needs servers",
		toOps + "rules: [{when: crawl_stale, to: ['ntfy://h/hunter2secret']}]":   "those are ops",
	} {
		err := parseConfig(t, config).Validate()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n\tgives %v, want %q", config, err, want)
		}
	}
}

func TestConfigAsPeopleTypeIt(t *testing.T) {
	id := healthtest.PeerID("mine")
	compiled, err := parseConfig(t, `
receivers: [{name: " ops", url: " HTTPS://ops.test/hook\n"}]
rules: [{when: Server-Down, to: [OPS], servers: [" `+id+`", /ip4/203.0.113.7/tcp/31330/p2p/`+id+`, "lab/gpu 1"]}]`).compile()
	if err != nil {
		t.Fatal(err)
	}
	if r := compiled.rules[0]; r.kind.Kind != "server_down" || !slices.Equal(r.to, []string{"ops"}) || !slices.Equal(r.only, []string{id, id, "lab/gpu 1"}) {
		t.Errorf("rule = %+v", r)
	}
}
