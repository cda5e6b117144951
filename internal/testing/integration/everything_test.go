package integration

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// everything is the built binary with every feature on, and otherwise its defaults.
type everything struct {
	t *testing.T
	*testenv.Process
	swarm               *sim.Swarm
	url, folder, config string
	token               string
	// secrets are the addresses, ports and other words that only the operator may see.
	secrets  []string
	requests int
}

const everythingConfig = `
initial_peers: [%s]
dial_private: off
update_period: 300ms
inference_period: 1s
public_url: https://health.example.org
vantage_points: [%s, %s]
geoip: %s
backends: [{name: gpu-1, url: %q}, {name: gpu-2, url: %q}]
serving: {credentials: [{key: lab, secret: lab-secret, tenant: lab, public: true}]}
alerts:
  receivers: [{name: night-pager, url: %q}]
  rules: [{when: model_broken, for: 0s}, {when: server_down, servers: ["*"], for: 0s}, {when: backend_offline, for: 0s}]
`

var everyServer = []string{"left", "right", "relayed", "crashing", "unroutable", "late"}

func startEverything(t *testing.T) *everything {
	e := &everything{t: t, swarm: sim.Must(sim.Start(sim.Options{})), folder: t.TempDir()}
	t.Cleanup(e.swarm.Close)
	e.swarm.Index(sim.PetalsIndex, "tiny", 8, "http://203.0.113.50/acme/tiny")
	relay := sim.Must(e.swarm.Add("relay", sim.NodeOptions{Relay: sim.UncappedRelay}))
	e.serve("left", 0, 4, sim.NodeOptions{}, sim.Info{PublicName: "left at 203.0.113.51:8051", Extra: map[string]any{"host": "left.internal"}})
	e.serve("right", 4, 7, sim.NodeOptions{}, sim.Info{PublicName: "right"})
	e.serve("relayed", 0, 4, sim.NodeOptions{Via: relay}, sim.Info{PublicName: "relayed"})
	e.serve("crashing", 4, 8, sim.NodeOptions{}, sim.Info{PublicName: "crashing"})
	e.serve("unroutable", 0, 8, sim.NodeOptions{Announce: []ma.Multiaddr{ma.StringCast("/ip4/10.9.8.7/tcp/31987")}}, sim.Info{PublicName: "unroutable"})

	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data": [{"id": "chat"}]}`) }))
	t.Cleanup(backend.Close)
	_, vantage := testenv.Serve(t, "serve", "--initial-peers", e.swarm.InitialPeers()[0], "--dial-private", "off", "--history", "off", "--inference", "off")
	deadBackend, deadVantage, deadHook := "http://"+testenv.FreeAddr(t), "http://"+testenv.FreeAddr(t), "http://"+testenv.FreeAddr(t)
	e.config = filepath.Join(e.folder, "config.yaml")
	text := fmt.Sprintf(everythingConfig, e.swarm.InitialPeers()[0], vantage, deadVantage, testenv.GeoIP(t, "127.0.0.0/8"), backend.URL, deadBackend, deadHook)
	if err := os.WriteFile(e.config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	e.Process, e.url = testenv.Serve(t, "serve", "--config", e.config, "--data-dir", e.folder)
	e.await("/readyz", "ok")
	e.token = strings.TrimSpace(string(sim.Must(os.ReadFile(filepath.Join(e.folder, "token")))))
	e.secrets = append(e.secrets, "127.0.0.1", "203.0.113.50", "203.0.113.51", "8051", "left.internal", "10.9.8.7", "31987", "rack9.internal", "8123",
		"Oslo", "dial tcp", "night-pager", "new driver", portOf(backend.URL), portOf(deadBackend), portOf(deadVantage))
	return e
}

func portOf(address string) string { return sim.Must(url.Parse(address)).Port() }

func (e *everything) serve(name string, start, end int, options sim.NodeOptions, info sim.Info) {
	info.Throughput = 10
	node := sim.Must(e.swarm.Add(name, options))
	e.swarm.Announce(node, "tiny", start, end, info)
	if options.Via == nil && options.Announce == nil {
		e.secrets = append(e.secrets, sim.Must(node.Addrs()[0].ValueForProtocol(ma.P_TCP)))
	}
}

// ask comes through a proxy, from another address each time, so that no rate limit keeps a reply from the search.
func (e *everything) ask(authorization, method, path, content string) (status int, body string) {
	e.t.Helper()
	request := sim.Must(http.NewRequestWithContext(e.t.Context(), method, e.url+path, strings.NewReader(content)))
	e.requests++
	request.Header.Set("X-Forwarded-For", fmt.Sprint("192.0.2.", e.requests%250+1))
	request.Header.Set("Authorization", authorization)
	if strings.HasPrefix(content, "peer=") {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		e.t.Fatalf("%s %s: %v", method, path, err)
	}
	defer reply.Body.Close()
	if reply.Header.Get("Content-Type") == "text/event-stream" {
		first := make([]byte, 300) // of its first events
		n, _ := io.ReadFull(reply.Body, first)
		return reply.StatusCode, string(first[:n])
	}
	return reply.StatusCode, string(sim.Must(io.ReadAll(reply.Body)))
}

func (e *everything) await(path, text string) {
	e.t.Helper()
	testenv.WaitFor(e.t, text+" at "+path, func() bool {
		_, body := e.ask("Bearer "+e.token, http.MethodGet, path, "")
		return strings.Contains(body, text)
	})
}

// churn leaves events, an outage, open alerts and silences behind.
func (e *everything) churn() {
	e.await("/api/v2/model?model=tiny", `"tokens_per_second"`)
	e.ask("Basic bGFiOmxhYi1zZWNyZXQ=", http.MethodPost, "/serving.container_status_report",
		`{"container_id": "c1", "endpoint_name": "router", "endpoint_url": "http://rack9.internal:8123/serve", "model_name": "chat"}`)
	e.swarm.Node("crashing").Stop()
	e.await("/api/v2/events", `"model_broken"`)
	e.await("/api/v2/alerts", `"server_down"`)
	e.await("/api/v2/alerts", `"failing":true`)
	e.serve("late", 4, 8, sim.NodeOptions{}, sim.Info{PublicName: "late"})
	e.await("/api/v2/events", `"model_recovered"`)
	e.await("/api/v2/alerts", `"backend_offline"`)
	if status, body := e.ask("Bearer "+e.token, http.MethodPost, "/api/v2/silences", `{"subject": "gpu-2", "duration": "1h", "reason": "new driver"}`); status != 200 {
		e.t.Errorf("a silence got %d: %s", status, body)
	}
	for _, name := range []string{e.swarm.Bootstrap().Name(), "relay"} {
		if port := sim.Must(e.swarm.Node(name).Addrs()[0].ValueForProtocol(ma.P_TCP)); !slices.Contains(e.secrets, port) {
			e.secrets = append(e.secrets, port)
		}
	}
}

type operation struct {
	Parameters []struct {
		Name, In string
		Required bool
	}
}

// samples are values for the parameters of the API. A route with others is asked without them.
func samples() map[string][]string {
	var ids []string
	for _, name := range everyServer {
		ids = append(ids, sim.PeerID(name).String())
	}
	return map[string][]string{
		"model": {"tiny"}, "blocks": {"2"}, "peer_id": ids, "peer": ids[3:4], "stop": ids[:2], "backend": {"gpu-2"}, "endpoint": {"router"}, "format": {"csv"},
	}
}

// requestsFor returns the paths that try an operation: with its required parameters, and with each other one.
func requestsFor(path string, op operation) []string {
	values, required := samples(), url.Values{}
	for _, p := range op.Parameters {
		if p.In == "query" && (p.Required || p.Name == "blocks") && values[p.Name] != nil {
			required.Set(p.Name, values[p.Name][0])
		}
	}
	base := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x")
	paths := []string{base + "?" + required.Encode()}
	for _, p := range op.Parameters {
		for _, value := range values[p.Name] {
			query, filled := maps.Clone(required), base
			if p.In == "path" {
				filled = strings.Replace(path, "{"+p.Name+"}", value, 1)
			} else {
				query.Set(p.Name, value)
			}
			paths = append(paths, filled+"?"+query.Encode())
		}
	}
	return paths
}

var pageLink = regexp.MustCompile(`(?:href|action)="(/[^"#]*)`)

// replies asks for every route of the OpenAPI document, and for every page that links lead to.
func (e *everything) replies(authorization string) map[string]string {
	replies := map[string]string{}
	note := func(method, path, content string) string {
		status, body := e.ask(authorization, method, path, content)
		if status == http.StatusInternalServerError || status == http.StatusTooManyRequests {
			e.t.Errorf("%s %s gave %d: %.300s", method, path, status, body)
		}
		replies[method+" "+path+" "+content] = body
		return body
	}
	var document struct {
		Paths map[string]map[string]operation
	}
	_, text := e.ask(authorization, http.MethodGet, "/api/openapi.json", "")
	if err := json.Unmarshal([]byte(text), &document); err != nil || len(document.Paths) < 20 {
		e.t.Fatalf("the document has %d paths: %v", len(document.Paths), err)
	}
	for path, operations := range document.Paths {
		for method, op := range operations {
			for _, request := range slices.Compact(requestsFor(path, op)) {
				if path != "/api/openapi.json" { // whose examples have addresses
					note(strings.ToUpper(method), request, "")
				}
			}
		}
	}
	for _, name := range []string{"left", "relayed", "crashing", "unroutable"} {
		note(http.MethodPost, "/api/v2/diagnose", `{"target": "`+sim.PeerID(name).String()+`"}`)
	}
	note(http.MethodPost, "/diagnose", "peer=crashing")

	visited := map[string]bool{"/api/openapi.json[]": true}
	for queue := []string{"/", "/search?q=left", "/models/tiny?stop=left"}; len(queue) > 0; queue = queue[1:] {
		link := sim.Must(url.Parse(queue[0]))
		kind := fmt.Sprint(link.Path, slices.Sorted(maps.Keys(link.Query())))
		if strings.HasPrefix(link.Path, "/peers/") {
			kind = link.Path
		}
		if visited[kind] || strings.HasPrefix(link.Path, "/static/") {
			continue
		}
		visited[kind] = true
		for _, match := range pageLink.FindAllStringSubmatch(note(http.MethodGet, queue[0], ""), -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
	return replies
}

// run returns the output of a command, which can refuse but must not crash.
func (e *everything) run(args ...string) string {
	e.t.Helper()
	output, _ := testenv.Command(e.t, args...).CombinedOutput()
	if strings.Contains(string(output), "goroutine ") {
		e.t.Errorf("%q crashed:\n%s", args, output)
	}
	return strings.ReplaceAll(string(output), strings.TrimPrefix(e.url, "http://"), "MONITOR")
}

// addCommands runs every command that can ask a monitor. With the data folder, they find its token.
func (e *everything) addCommands(outputs map[string]string, dataFolder string) {
	arguments := map[string][][]string{
		"status": {{}, {"--json"}, {"--fleet", "--json"}}, "doctor": {{"crashing"}}, "what-if": {{"left"}}, "silence": {{"list"}},
	}
	_, list, _ := strings.Cut(e.run("--help"), "Available Commands:")
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z-]+)  `).FindAllStringSubmatch(list, -1) {
		command := match[1]
		tries, known := arguments[command]
		if !known && strings.Contains(e.run(command, "--help"), "--data-dir") && strings.Contains(e.run(command, "--help"), "--via") {
			tries = [][]string{{}}
		}
		for _, args := range tries {
			args = slices.Concat([]string{command}, args, []string{"--via", e.url, "--data-dir", dataFolder})
			outputs[strings.Join(args, " ")] = e.run(args...)
		}
	}
}

// figure matches a value in JSON or of a metric, which can equal a port by chance.
var figure = regexp.MustCompile(`(?m)"\w+": ?[\d.]+|^\w+(\{.*\})? [\d.e+]+$`)

func secretIn(text, secret string) (context string, found bool) {
	if !strings.Contains(text, secret) {
		return "", false
	}
	text = figure.ReplaceAllStringFunc(text, func(match string) string {
		if strings.Contains(match, "port") {
			return match
		}
		return match[:strings.LastIndexAny(match, ": ")]
	})
	at := regexp.MustCompile(`(?:^|[^\w.])` + regexp.QuoteMeta(secret) + `\b`).FindStringIndex(text)
	if at == nil {
		return "", false
	}
	return text[max(0, at[0]-100):min(len(text), at[1]+40)], true
}

func TestEveryFeatureTogetherAsVisitorAndAsOperator(t *testing.T) {
	t.Parallel()
	e := startEverything(t)
	e.churn()

	public, whole := e.replies(""), e.replies("Bearer "+e.token)
	e.addCommands(public, t.TempDir())
	e.addCommands(whole, e.folder)
	for _, secret := range append(e.secrets, e.token) {
		for request, reply := range public {
			if context, found := secretIn(reply, secret); found {
				t.Errorf("%s shows a visitor %s: …%s…", request, secret, context)
			}
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(whole)), func(reply string) bool { return strings.Contains(reply, secret) }) {
			t.Errorf("the operator never sees %s", secret)
		}
	}
	if own := e.run("status", "--config", e.config, "--data-dir", e.folder); !strings.Contains(own, "10.9.8.7") {
		t.Errorf("status hides an address from its own user:\n%s", own)
	}

	if err := e.Process.Process.Signal(syscall.SIGTERM); err != nil || e.Wait() != nil {
		t.Errorf("the monitor did not stop cleanly: %v, %v", err, e.Wait())
	}
	for _, unwanted := range []string{"panic", "cannot answer a request", e.token} {
		if strings.Contains(e.Output(), unwanted) {
			t.Errorf("the log has %q", unwanted)
		}
	}
}
