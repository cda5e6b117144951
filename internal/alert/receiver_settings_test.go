package alert

import (
	"bytes"
	"io"
	"net/http"
	"net/mail"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const rulesetKey = "R0123ABCDEFGHIJKLMNOPQRSTUVWXYZ0"

func TestSettingsThatNoServiceWouldTakeAreRefused(t *testing.T) {
	for url, want := range map[string]string{
		"pagerduty:///" + rulesetKey + "?severity=high":                                  "critical, error, warning or info",
		"pagerduty:///u+aRestKeyOf20Chars0":                                              "32 letters and digits",
		"opsgenie://api.opsgenie.com/" + secret + "?priority=urgent":                     "P1 to P5",
		"teams+https://lab.webhook.office.com/webhookb2/a@b/IncomingWebhook/c/" + secret: "retired",
		"https://outlook.office.com/webhook/a@b/IncomingWebhook/c/" + secret:             "retired",
		"teams+https://prod-1.westus.logic.azure.com:443/workflows/a?sig=" + secret:      "retired",
		"teams+https://teams.test/" + secret:                                             "workflow",
		"generic://other.test/?template=mine":                                            "only be json",
	} {
		if _, err := newReceiver(Receiver{URL: url}, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gives %v, want %q", url, err, want)
		}
	}
}

func TestWhereEachURLSends(t *testing.T) {
	for url, want := range map[string][]string{
		"pagerduty:///" + rulesetKey + "/?severity=Critical":        {"https://events.pagerduty.com/v2/enqueue ", `"routing_key":"` + rulesetKey, `"severity":"critical"`},
		"opsgenie://api.atlassian.com/k3y?priority=p2":              {"https://api.atlassian.com/jsm/ops/integration/v2/alerts ", "GenieKey k3y", `"priority":"P2"`},
		"opsgenie://api.atlassian.com/jsm/ops/integration/k3y":      {"https://api.atlassian.com/jsm/ops/integration/v2/alerts ", "GenieKey k3y"},
		"generic+http://other.test/a?b=c&@authorization=Bearer%20d": {"http://other.test/a?b=c ", "Bearer d", "text/plain"},
		"generic://other.test/a?template=json&messagekey=text&$e=f": {"https://other.test/a ", `"text":"Alert: `, `"e":"f"`, "application/json"},
	} {
		var got string
		for _, host := range []string{"events.pagerduty.com", "api.atlassian.com", "other.test"} {
			mockHost(t, host, func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				got = strings.Join([]string{r.URL.String(), r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body)}, " ")
			})
		}
		_, err := mustReceiver(t, url).send(t.Context(), hostileAlert())
		for _, part := range want {
			if err != nil || !strings.Contains(got, part) {
				t.Errorf("%s sent %s, %v; want %s", url, got, err, part)
			}
		}
	}
}

func TestWrongKeyKeepsTheAlertsUntilItIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mockHost(t, "events.pagerduty.com", func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); !bytes.Contains(body, []byte(rulesetKey)) {
				http.Error(w, "Invalid routing key", http.StatusBadRequest)
			}
		})
		withKey := func(key string) string {
			return "receivers: [{url: 'pagerduty:///" + key + "'}]\nrules: [{when: model_broken, for: 0s}]"
		}
		e := leading(t, withKey(strings.Repeat("a", 32)), &memoryStore{})
		e.crawls(30, broken())
		if r := e.Overview().Receivers[0]; r.Queued != 1 || len(r.Refused) > 0 || !r.Failing {
			t.Fatalf("with the wrong key: %+v", r)
		}
		if err := e.Reconfigure(parseConfig(t, withKey(rulesetKey))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		if r := e.Overview().Receivers[0]; r.Queued != 0 || r.LastSent.Headline != llamaBroken {
			t.Errorf("with the right key: %+v", r)
		}
	})
}

func TestEachMailHasAnIDThatOnlyItsRepeatShares(t *testing.T) {
	addr, received := mailServer(t)
	r := mustReceiver(t, "smtp://"+addr+"/?from=monitor@example.org&to=ops@example.org")
	alert := hostileAlert()[0]
	recovery := alert
	recovery.Status = resolved
	var ids []string
	for _, m := range []message{alert, alert, recovery} {
		if _, err := r.send(t.Context(), []message{m}); err != nil {
			t.Fatal(err)
		}
		sent, err := mail.ReadMessage(bytes.NewReader(<-received))
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, sent.Header.Get("Message-ID"))
	}
	if !regexp.MustCompile(`^<\w+@example\.org>$`).MatchString(ids[0]) || ids[0] != ids[1] || ids[0] == ids[2] {
		t.Errorf("IDs = %q", ids)
	}
}
