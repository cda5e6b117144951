package integration

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// printed returns the distinct matches of a pattern in everything that the monitor shows, and fails if there is none.
func printed(t *testing.T, shown, pattern string) []string {
	t.Helper()
	found := slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(pattern).FindAllString(shown, -1))))
	if len(found) == 0 {
		t.Fatalf("nothing like %s is printed", pattern)
	}
	return found
}

func TestWhatIsPrintedIsAccepted(t *testing.T) {
	t.Parallel()
	e := startEverything(t)
	e.churn()
	operator, shown := "Bearer "+e.token, ""
	for _, path := range []string{"/", "/events", "/outages", "/report", "/alerts", "/models/tiny", "/api/v2/events", "/api/v2/alerts", "/api/v1/state"} {
		_, body := e.ask(operator, http.MethodGet, path, "")
		shown += html.UnescapeString(body)
	}
	accepts := func(method, path, content, want string) {
		t.Helper()
		if status, body := e.ask(operator, method, path, content); status != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s %s %s gives %d without %q: %.300s", method, path, content, status, want, body)
		}
	}
	quoted := func(text string) string { return string(sim.Must(json.Marshal(text))) }

	id := sim.PeerID("crashing").String()
	end := id[len(id)-6:]
	servers := slices.Concat(printed(t, shown, `(?:Server )?“crashing” \(…\w+\)`), printed(t, shown, `(?:…|\.\.\.)`+end))
	for _, name := range append(servers, "crashing", "CRASHING\r\n", strings.ToLower(end), end[2:], id) {
		for _, route := range []string{"/api/v2/events?peer=", "/api/v2/outages?peer=", "/api/v2/what-if?stop="} {
			accepts(http.MethodGet, route+url.QueryEscape(name), "", id)
		}
		accepts(http.MethodPost, "/api/v2/diagnose", `{"target": `+quoted(name)+`}`, id)
		accepts(http.MethodPost, "/api/v2/silences", `{"duration": "1m", "subject": `+quoted(name)+`}`, `"id"`)
	}
	for _, name := range slices.Concat(printed(t, shown, `acme/tiny`), []string{"Model tiny", "TINY"}) {
		accepts(http.MethodGet, "/api/v2/events?model="+url.QueryEscape(name), "", "model_broken")
		accepts(http.MethodGet, "/api/v2/outages?model="+url.QueryEscape(name), "", `"total":1`)
		accepts(http.MethodGet, "/api/v2/plan?model="+url.QueryEscape(name), "", `"moves"`)
	}
	for _, pattern := range []string{
		`\d{1,2} [A-Z][a-z]{2} \d{4}, [\d:]+ UTC`, `\d{1,2} [A-Z][a-z]{2},? \d\d:\d\d\b`, `\d{4}-\d\d-\d\dT[\d:.]+Z`,
	} {
		times := printed(t, shown, pattern)
		accepts(http.MethodGet, "/api/v2/events?until="+url.QueryEscape(times[0]), "", `"events"`)
	}
	accepts(http.MethodGet, "/api/v2/events?until="+url.QueryEscape("5 min ago"), "", `"events"`)
	for _, length := range append(printed(t, shown, `\b[1-9]\d* (?:hours|days)\b`), "1d12h", "2 h 5 min") {
		accepts(http.MethodPost, "/api/v2/silences", `{"subject": "crashing", "duration": `+quoted(length)+`}`, `"id"`)
	}

	for path, nearest := range map[string]string{"/api/v2/events?peer=crasing": "“crashing”", "/api/v2/outages?model=tinny": "“tiny”"} {
		if status, body := e.ask(operator, http.MethodGet, path, ""); status/100 != 4 || !strings.Contains(body, nearest) {
			t.Errorf("%s gives %d without %s: %s", path, status, nearest, body)
		}
	}
}
