package vantage_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
	"github.com/swarmvitals/swarmvitals/internal/vantage"
)

func TestWhatAVantagePointSays(t *testing.T) {
	theirNow := time.Now().Add(-3 * time.Hour).UTC() // its clock is wrong, which must not matter
	body := func(age time.Duration, more string) string {
		return fmt.Sprintf(`{"source": "live", "update_period_seconds": 60, "updated_at": %q, "servers": [{"peer_id": "a", "reached": true},
			{"peer_id": "b", "code": "port_closed"}, {"peer_id": "c", "code": "<b>"}] %s}`, theirNow.Add(-age).Format(time.RFC3339), more)
	}
	for name, c := range map[string]struct {
		status        int
		body, failure string
	}{
		"fresh":          {200, body(time.Minute, ""), ""},
		"frozen":         {200, body(5*time.Minute, ""), "stale"},
		"stale":          {200, body(0, `, "stale": true`), "stale"},
		"starting":       {200, `{"servers": []}`, "not_ready"},
		"a replay":       {200, body(0, `, "source": "replay"`), "replay"},
		"another site":   {200, "<html>", "not a monitor's"},
		"an old release": {404, "", "older release"},
		"a redirect":     {302, "", "status 302"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/base"+vantage.Route {
				t.Errorf("asked for %s", r.URL)
			}
			w.Header().Set("Date", theirNow.Format(http.TimeFormat))
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		points, err := vantage.Parse([]string{"far=" + server.URL + "/base/"})
		if err != nil {
			t.Fatal(err)
		}
		v := vantage.Reader(points)(t.Context())[0]
		server.Close()
		switch {
		case v.Label != "far" || !strings.Contains(string(v.Failure)+v.Detail, c.failure) || (c.failure == "") != (len(v.Peers) == 3):
			t.Errorf("%s: %+v", name, v)
		case c.failure == "" && (v.Peers[0].Fault != "" || v.Peers[1].Fault != "port_closed" || v.Peers[2].Fault != "dial_failed"):
			t.Errorf("%s: %+v", name, v.Peers)
		}
	}
}

func TestAVantagePointThatIsDownKeepsItsSecret(t *testing.T) {
	points, _ := vantage.Parse([]string{"http://user:secret@" + testenv.FreeAddr(t) + "/?key=secret"})
	if v := vantage.Reader(points)(t.Context())[0]; v.Failure == "" || strings.Contains(fmt.Sprint(v), "secret") {
		t.Errorf("%+v", v)
	}
}

func TestParseNamesTheMistake(t *testing.T) {
	for want, items := range map[string][]string{
		"must be a monitor's URL": {"health.example.org"},
		"vantage point 2":         {"https://a.example.org", "office="},
		"are called far":          {"far=https://example.org/a", "far=https://example.org/b"},
		"over 40 characters":      {strings.Repeat("é", 41) + "=https://example.org"},
		"over the limit":          make([]string, 17),
	} {
		if _, err := vantage.Parse(items); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", items, err, want)
		}
	}
}

func TestPointsWithoutLabelsAreToldApartByNoAddress(t *testing.T) {
	points, err := vantage.Parse([]string{"http://localhost:5001", "office=http://10.0.0.1", "http://localhost:5002"})
	if err != nil || points[0].Label != "point-1" || points[1].Label != "office" || points[2].Label != "point-3" {
		t.Errorf("Parse() = %v, %v", points, err)
	}
}
