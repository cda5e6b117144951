package web

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/leader"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

const (
	token        = "open sesame"
	silencesPath = "/api/v2/silences"
)

var withToken = []string{"Authorization", "Bearer " + token}

// alertsOn returns an engine that has seen one crawl. In apiModels, gappy's alert is then firing and sent,
// that of the server "gone" is refused, and that of whole's single servers is pending.
func alertsOn(t *testing.T, models ...healthtest.Model) *alert.Engine {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct{ Kind string }
		if json.NewDecoder(r.Body).Decode(&m) != nil || m.Kind == "server_down" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(hook.Close)
	var leadership leader.State
	leadership.Lead(0)
	atOnce := new(time.Duration(0))
	engine, err := alert.New(alert.Config{
		Sources:   []alert.Source{{Name: subject.Swarm, Types: swarm.AlertTypes, Period: time.Minute}, {Name: subject.Fleet, Types: fleet.AlertTypes, Period: time.Minute}},
		Receivers: []alert.Receiver{{Name: "ops", URL: hook.URL + "/hunter2"}},
		Rules: []alert.Rule{
			{When: swarm.ModelBroken, For: atOnce, Models: []string{models[len(models)-1].Prefix}},
			{When: swarm.ServerDown, For: atOnce, Servers: []string{"gone"}},
			{When: swarm.ModelSingleServer},
		},
	}, alert.Options{Store: alert.Files(filepath.Join(t.TempDir(), "lab")), Leadership: &leadership, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { engine.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	engine.Observe(swarm.Lists(healthtest.Report(time.Now(), models...), time.Minute))
	testenv.WaitFor(t, "the deliveries", func() bool {
		r := engine.Overview().Receivers
		return len(r) == 1 && len(r[0].Refused) == 1 && r[0].Queued == 0
	})
	return engine
}

func (s testSite) silence(content string) (added struct{ ID, State string }) {
	s.t.Helper()
	s.ask(http.MethodPost, silencesPath, content, withToken...).is(200).decode(&added)
	return added
}

// trySilences leaves one silence in place.
func (c *contract) trySilences() {
	for _, headers := range [][]string{nil, withToken} {
		c.holds("post", silencesPath, c.ask(http.MethodPost, silencesPath, "{}", headers...))
		c.holds("post", silencesPath, c.ask(http.MethodPost, silencesPath, `{"subject": "gappy", "duration": "1h"}`, headers...))
		for _, id := range []string{"nonsense", c.silence(`{"kind": "crawl_stale", "duration": "1h"}`).ID} {
			c.holds("delete", silencesPath+"/{id}", c.ask(http.MethodDelete, silencesPath+"/"+id, "", headers...))
		}
	}
}

func TestOpenAlertsOnEverySurface(t *testing.T) {
	s := crawledSite(t, Options{Token: token, Alerts: alertsOn(t, apiModels()...)})
	silence := s.silence(`{"subject": "GAPPY", "duration": "2 hours", "reason": "<b>New</b> driver"}`)
	var reply struct {
		Alerts []struct {
			Kind, Subject, State string
			Silenced             bool
		}
	}
	s.get("/api/v2/alerts", withToken...).is(200, `"headline":"Alert: Model gappy is broken"`, `"reason":"the reply was 400 Bad Request"`, silence.ID).lacks("hunter2").decode(&reply)
	got, _ := json.Marshal(reply.Alerts)
	if want := `[{"Kind":"server_down","Subject":"gone","State":"firing","Silenced":false},` +
		`{"Kind":"model_broken","Subject":"gappy","State":"firing","Silenced":true},` +
		`{"Kind":"model_single_server","Subject":"lab/whole","State":"pending","Silenced":false}]`; string(got) != want {
		t.Errorf("alerts = %s", got)
	}
	s.get("/alerts", withToken...).is(200, "1 alert is firing", "Model gappy is broken", "Refused and set aside", "&lt;b&gt;New", silence.ID).lacks("hunter2", "<b>New")
	for _, page := range []string{"/", "/models/gappy"} {
		s.get(page, withToken...).is(200, "Planned work under way", "&lt;b&gt;New")
	}
	for _, path := range []string{"/", "/alerts", "/api/v2/alerts", silencesPath, "/metrics"} {
		s.get(path).is(200).lacks("driver", `"ops"`, ">ops<", "to ops", "Bad Request")
	}
	s.get("/").is(200, "Planned work under way")
	s.get("/metrics", withToken...).is(200, `swarmvitals_alerts{kind="model_broken",state="silenced"} 1`, `swarmvitals_alerts{kind="server_down",state="firing"} 1`,
		`swarmvitals_silences{state="active"} 1`, `swarmvitals_receiver_failing{receiver="ops"} 0`)

	s.ask(http.MethodDelete, silencesPath+"/"+silence.ID, "", withToken...).is(200, `"state":"ended"`)
	s.get(silencesPath).is(200, `{"silences":[]}`)
	s.get("/alerts").is(200, "2 alerts are firing")
}

func TestSilenceRequests(t *testing.T) {
	engine := alertsOn(t, apiModels()...)
	s := crawledSite(t, Options{Token: token, Alerts: engine})
	const valid = `{"subject": "north", "duration": "1h"}`
	s.ask(http.MethodPost, silencesPath, valid).is(401)
	s.ask(http.MethodPost, silencesPath, valid, "Authorization", "Bearer guess").is(401)
	crawledSite(t, Options{Alerts: engine}).ask(http.MethodPost, silencesPath, valid, "Authorization", "Bearer ").is(401, "--token")
	for content, want := range map[string]string{
		`subject=north`: "must be JSON",
		`{"subjct": "north", "kind": "server_down", "duration": "1h"}`: "subjct",
		`{"subject": "north", "duration": 3600}`:                       "duration",
		`{"subject": "north", "duration": "60"}`:                       "with its unit",
		`{"subject": "north", "duration": "1h", "start": "tonight"}`:   "a time such as",
		`{"subject": "north", "duration": "1h", "start": "-30m"}`:      "a time such as",
		`{"duration": "1h"}`: "a subject, a kind or both",
	} {
		s.ask(http.MethodPost, silencesPath, content, withToken...).is(400, want)
	}
	if len(engine.Silences()) != 0 {
		t.Errorf("refused requests made %+v", engine.Silences())
	}
	tomorrow := time.Now().Add(24 * time.Hour).UTC()
	for start, want := range map[string]string{
		"": "active", "now": "active", "2h": "planned", "in 2 days": "planned", tomorrow.Format(time.RFC3339): "planned", tomorrow.Format("2006-01-02 15:04 UTC"): "planned",
	} {
		added := s.silence("\uFEFF" + `{"subject": "north", "duration": "1h", "start": "` + start + `"}`)
		if added.State != want {
			t.Errorf("a silence that starts %q is %s", start, added.State)
		}
		s.ask(http.MethodDelete, silencesPath+"/"+added.ID, "").is(401)
	}
	s.get("/").is(200, "4 more")
}

func TestAlertsAreRedacted(t *testing.T) {
	s := crawledSite(t, Options{Token: token, Alerts: alertsOn(t, apiModels()...), HideAddresses: true, HideNames: true})
	s.PublishFleet(&fleet.Report{Backends: []fleet.Backend{{Hash: "a1", URL: "http://gpu.internal", State: fleet.Online, CheckedAt: time.Now()}}})
	s.silence(`{"subject": "http://gpu.internal", "duration": "1h", "reason": "Moves gpu.internal to 203.0.113.9"}`)
	for _, path := range []string{"/", "/alerts", "/api/v2/alerts", silencesPath, "/metrics"} {
		s.get(path).is(200).lacks("gpu.internal", "203.0.113", "“gone”", `"gone"`)
	}
	s.get(silencesPath, withToken...).is(200, `"subject":"a1"`, "gpu.internal")
}

func TestSilencesShowNoWithheldName(t *testing.T) {
	s := crawledSite(t, Options{Token: token, Alerts: alertsOn(t, apiModels()...), HideNames: true})
	for _, subject := range []string{"gone", "sou*", "gappy", idOf("north")} {
		s.silence(`{"subject": "` + subject + `", "duration": "1h"}`)
	}
	for _, path := range []string{"/", "/alerts", "/api/v2/alerts", silencesPath} {
		s.get(path).is(200).lacks("sou*", ">gone<", `"gone"`)
	}
	s.get(silencesPath).is(200, "a server", "gappy", idOf("north"))
	s.get(silencesPath, withToken...).is(200, "sou*", `"gone"`)
}

func TestAlertForAnAbsentServerShowsNoWithheldName(t *testing.T) {
	withoutGone := healthtest.Model{Prefix: "empty", Blocks: 4}
	s := crawledSite(t, Options{Token: token, Alerts: alertsOn(t, withoutGone), HideNames: true})
	for _, path := range []string{"/alerts", "/api/v2/alerts"} {
		s.get(path).is(200, "Server [hidden] is down").lacks("“gone”", `"gone"`)
	}
	s.get("/api/v2/alerts", withToken...).is(200, "Server “gone” is down")
}

func TestMirrorSaysThatItHasNoAlerts(t *testing.T) {
	engine, err := alert.New(alert.Config{}, alert.Options{Detached: true})
	if err != nil {
		t.Fatal(err)
	}
	s := crawledSite(t, Options{Token: token, Alerts: engine})
	s.get("/api/v2/alerts").is(409, "Ask the instance that crawls")
	s.ask(http.MethodPost, silencesPath, `{"subject": "north", "duration": "1h"}`, withToken...).is(409, "Ask the instance that crawls")
	s.get("/").is(200).lacks(`href="/alerts"`)
}

func TestSilencingFromThePage(t *testing.T) {
	engine := alertsOn(t, apiModels()...)
	s := crawledSite(t, Options{Token: token, Alerts: engine})
	session, form := s.signIn(token), url.Values{"subject": {"gappy"}, "duration": {"2h"}, "reason": {"<b>Disk"}}
	s.get("/alerts?subject=gappy").says("silences", "Signing in shows").lacks("add-silence")
	s.post("/alerts", form).is(401, "Sign in")
	s.post("/alerts", form, append(session, "Sec-Fetch-Site", "cross-site")...).is(403)
	s.post("/alerts", url.Values{"subject": {"gappy"}, "duration": {"soon"}, "reason": {"Kept"}}, session...).is(400, `value="Kept"`, "The duration is")
	if got := engine.Silences(); len(got) > 0 {
		t.Fatalf("refused forms made %+v", got)
	}

	const link = "/alerts?kind=model_broken&subject=gappy"
	s.get("/alerts", session...).is(200, strings.ReplaceAll(link, "&", "&amp;"))
	s.get(link, session...).is(200, `name="subject" value="gappy"`, "<option selected>model_broken")
	s.post("/alerts", form, session...).is(303).header("Location", "/alerts#silences")
	s.get("/alerts", session...).says("silenced", "gappy").says("silences", "End", "<b>Disk")
	end := url.Values{"end": {engine.Silences()[0].ID}}
	s.post("/alerts", end).is(401)
	s.post("/alerts", end, session...).is(303)
	s.post("/alerts", end, session...).is(404, "No silence")
}
