package alert

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func (r running) reconfigure(t *testing.T, config Config) {
	t.Helper()
	if err := r.Reconfigure(config); err != nil {
		t.Fatal(err)
	}
}

func brokenModels(prefixes ...string) *judge.Report {
	var models []healthtest.Model
	for _, prefix := range prefixes {
		models = append(models, healthtest.Model{Prefix: prefix, Blocks: 2, Official: true})
	}
	return healthtest.Report(time.Now(), models...)
}

// refusing answers the messages about one subject, or all if it is empty, with a status.
func (h *hook) refusing(subject string, status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refuse = func(w http.ResponseWriter, m message) bool {
		if subject != "" && m.Subject != subject || status == http.StatusOK {
			return false
		}
		w.WriteHeader(status)
		return true
	}
}

func TestRefusedMessageIsSetAsideAndShown(t *testing.T) {
	for _, status := range []int{400, 403, 410, 413, 422} {
		withRules(t, "{when: model_broken, for: 0s}", func(t *testing.T, e running, ops *hook) {
			ops.refusing("a", status)
			e.crawls(1, brokenModels("a", "b", "c"))
			ops.expect(t, "Alert: Model b is broken", "Alert: Model c is broken")
			e.expectFinding(t, fmt.Sprint("set aside: the reply was ", status))
			r := e.Overview().Receivers[0]
			if r.Queued != 0 || r.Failing || len(r.Refused) != 1 || r.Refused[0].Headline != "Alert: Model a is broken" {
				t.Errorf("receiver = %+v", r)
			}
			time.Sleep(refusalShown)
			e.expectFinding(t, "")
			if len(ops.attempts) > 4 {
				t.Errorf("%d attempts", len(ops.attempts))
			}
		})
	}
}

func TestReceiverThatRefusesItsTokenLosesNothing(t *testing.T) {
	withRules(t, "{when: model_broken, for: 0s}", func(t *testing.T, e running, ops *hook) {
		ops.refusing("", http.StatusUnauthorized)
		e.crawls(120, brokenModels("a", "b"))
		e.expectFinding(t, "cannot be delivered")
		ops.refusing("", http.StatusOK)
		e.reconfigure(t, parseConfig(t, "receivers: [{name: ops, url: 'https://ops.test/mended'}]"))
		ops.expect(t, "Alert: Model a is broken", "Alert: Model b is broken") // at once
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, url := range []string{"https://busy.test", "ntfy://busy.test/topic"} {
		for after, want := range map[string]time.Duration{
			"600": 10 * time.Minute, "Sat, 01 Jan 2000 00:20:00 GMT": 20 * time.Minute, "1e30": time.Hour, "soon": firstRetry,
		} {
			synctest.Test(t, func(t *testing.T) {
				attempts := make(chan time.Time, 2)
				var asked atomic.Bool
				mockHost(t, "busy.test", func(w http.ResponseWriter, _ *http.Request) {
					if attempts <- time.Now(); !asked.Swap(true) {
						w.Header().Set("Retry-After", after)
						w.WriteHeader(http.StatusTooManyRequests)
					}
					fmt.Fprint(w, "{}")
				})
				leading(t, "receivers: [{url: '"+url+"'}]\nrules: [{when: model_broken, for: 0s}]", &memoryStore{}).Observe(broken())
				if first, second := <-attempts, <-attempts; second.Sub(first) != want {
					t.Errorf("%s waited %s after %q, want %s", url, second.Sub(first), after, want)
				}
			})
		}
	}
}

// requests notes each request's path and JSON body. reply can answer it.
type requests struct {
	mu     sync.Mutex
	paths  []string
	bodies []map[string]any
}

func recordRequests(t *testing.T, host string, reply func(http.ResponseWriter, *http.Request, map[string]any)) *requests {
	all := &requests{}
	mockHost(t, host, func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		all.paths, all.bodies = append(all.paths, r.URL.RequestURI()), append(all.bodies, body)
		reply(w, r, body)
	})
	return all
}

func TestOneChatThatFailsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, store, began := map[string][]string{}, &memoryStore{}, time.Now()
		recordRequests(t, "api.telegram.org", func(w http.ResponseWriter, _ *http.Request, body map[string]any) {
			switch chat, text := fmt.Sprint(body["chat_id"]), fmt.Sprint(body["text"]); {
			case chat == "2" && time.Since(began) < 10*time.Minute:
				w.WriteHeader(http.StatusBadGateway)
			case strings.Contains(text, "Model b"):
				w.WriteHeader(http.StatusBadRequest)
			default:
				got[chat] = append(got[chat], strings.Split(text, "\n")[0])
				fmt.Fprint(w, `{"ok": true}`)
			}
		})
		config := "receivers: [{url: 'telegram://12345:" + secret + "@telegram?chats=1,2,1'}]\nrules: [{when: model_broken, for: 0s}]"
		e := leading(t, config, store)
		e.crawls(5, brokenModels("a", "b", "c"))
		e.stop()
		want := []string{"Alert: Model a is broken", "Alert: Model c is broken"}
		if !slices.Equal(got["1"], want) {
			t.Errorf("the chats got %q", got)
		}
		e = leading(t, config, store)
		e.crawls(15, brokenModels("a", "b", "c"))
		if e.stop(); !slices.Equal(got["1"], want) || !slices.Equal(got["2"], want) || e.Overview().Receivers[0].Queued != 0 {
			t.Errorf("the chats got %q", got)
		}
	})
}

func TestRecoveryClosesTheIncident(t *testing.T) {
	const key = "0123456789abcdef0123456789abcdef"
	synctest.Test(t, func(t *testing.T) {
		accept := func(w http.ResponseWriter, r *http.Request, _ map[string]any) {
			if strings.Contains(r.Host, "opsgenie") && r.Header.Get("Authorization") != "GenieKey "+key {
				t.Errorf("header = %v", r.Header)
			}
			w.WriteHeader(http.StatusAccepted)
		}
		pagerDuty, opsgenie := recordRequests(t, "events.pagerduty.com", accept), recordRequests(t, "api.eu.opsgenie.com", accept)
		e := leading(t, `
receivers: [{url: "pagerduty:///`+key+`?severity=critical"}, {url: "opsgenie://api.eu.opsgenie.com/`+key+`?priority=P1"}]
rules: [{when: model_broken, for: 0s}]`, &memoryStore{})
		e.crawls(1, broken())
		id := e.Overview().Alerts[0].ID
		e.crawls(1, whole())
		e.stop()

		if len(pagerDuty.bodies) != 2 || len(opsgenie.bodies) != 2 {
			t.Fatalf("requests: %q and %q", pagerDuty.paths, opsgenie.paths)
		}
		for i, action := range []string{"trigger", "resolve"} {
			if event := pagerDuty.bodies[i]; pagerDuty.paths[i] != "/v2/enqueue" || event["event_action"] != action || event["dedup_key"] != id || event["routing_key"] != key {
				t.Errorf("PagerDuty got %v", event)
			}
		}
		if created := opsgenie.bodies[0]; created["alias"] != id || created["priority"] != "P1" || created["message"] != "Model llama is broken" ||
			!slices.Equal(opsgenie.paths, []string{"/v2/alerts", "/v2/alerts/" + id + "/close?identifierType=alias"}) {
			t.Errorf("Opsgenie got %v at %q", created, opsgenie.paths)
		}

		long := []message{{ID: id, Status: firing, Title: strings.Repeat("t", maxTitle), Summary: strings.Repeat("s", maxSummary)}}
		for _, url := range []string{"pagerduty:///" + key, "opsgenie://api.eu.opsgenie.com/" + key} {
			if _, err := mustReceiver(t, url).send(t.Context(), long); err != nil {
				t.Error(err)
			}
		}
		summary, title := pagerDuty.bodies[2]["payload"].(map[string]any)["summary"].(string), opsgenie.bodies[2]["message"].(string)
		if len(summary) != 1024 || utf8.RuneCountInString(title) != 130 {
			t.Errorf("the summary is %q, and the title %q", summary, title)
		}
	})
}

func TestNewSettingsKeepOpenAlertsAndQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ops, chat := newHook(t, "ops.test"), newHook(t, "chat.test")
		const both = "receivers: [{name: ops, url: 'https://ops.test/hook'}, {name: chat, url: 'https://chat.test'}]\n"
		e := leading(t, "", &memoryStore{})
		e.crawls(5, broken())
		id := e.Overview().Alerts[0].ID

		ops.fail(-1)
		e.reconfigure(t, parseConfig(t, toOps))
		e.crawls(1, broken())
		if err := e.Reconfigure(parseConfig(t, "receivers: [{url: nonsense}]")); err == nil {
			t.Error("a bad config is taken")
		}
		e.reconfigure(t, parseConfig(t, both))
		ops.fail(0)
		e.crawls(5, broken())
		if a, b := ops.expect(t, llamaBroken)[0], chat.expect(t, llamaBroken)[0]; a.ID != id || b.ID != id {
			t.Errorf("the alert %s was sent as %s and %s", id, a.ID, b.ID)
		}

		for _, rules := range []string{"rules: [{when: crawl_stale}]", "rules: [{when: model_broken, models: [other]}]"} {
			e.reconfigure(t, parseConfig(t, both+rules))
			e.crawls(1, broken())
			e.reconfigure(t, parseConfig(t, both))
			e.crawls(5, broken())
			ops.expect(t, "Resolved: No longer watched: Model llama is broken", llamaBroken)
		}
	})
}

func TestHeartbeatFollowsEachGoodCrawl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats, status atomic.Int32
		status.Store(http.StatusOK)
		mockHost(t, "watchdog.test", func(w http.ResponseWriter, _ *http.Request) {
			beats.Add(1)
			w.WriteHeader(int(status.Load()))
		})
		const config = "heartbeat: https://watchdog.test/" + secret
		standingBy(t, config, &memoryStore{}).crawls(3, whole())
		e := leading(t, config, &memoryStore{})
		e.polls(1, ".")
		e.crawls(3, broken())
		if e.crawls(3, stale()); beats.Load() != 3 {
			t.Errorf("%d heartbeats after 3 good crawls", beats.Load())
		}
		status.Store(http.StatusNotFound)
		e.crawls(2, whole())
		e.expectFinding(t, "heartbeat")

		status.Store(http.StatusOK)
		fleetOnly := parseConfig(t, config)
		fleetOnly.Sources[0].Period = 0
		e.reconfigure(t, fleetOnly)
		beats.Store(0)
		if time.Sleep(5*time.Minute - time.Second); beats.Load() != 5 {
			t.Errorf("%d heartbeats in 5 minutes without a swarm", beats.Load())
		}
		e.expectFinding(t, "")
		if log := e.stop(); strings.Count(log, "cannot call") != 1 || strings.Contains(log, secret) {
			t.Errorf("log:\n%s", log)
		}
	})
}
