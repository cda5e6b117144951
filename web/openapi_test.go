package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// contract checks replies against the served OpenAPI document, and notes which routes have answered 200.
type contract struct {
	testSite
	compiler *jsonschema.Compiler
	answered map[string]bool
}

func newContract(s testSite) *contract {
	var doc map[string]any
	s.get("/api/openapi.json").is(200).decode(&doc)
	for _, schema := range doc["components"].(map[string]any)["schemas"].(map[string]any) {
		schema.(map[string]any)["additionalProperties"] = false // so that a field left out of the document fails
	}
	c := &contract{s, jsonschema.NewCompiler(), map[string]bool{}}
	c.compiler.AssertFormat()
	if err := c.compiler.AddResource("openapi.json", doc); err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (c *contract) validate(content string, pointer ...string) error {
	location := "openapi.json#"
	for _, part := range pointer {
		location += "/" + url.PathEscape(strings.ReplaceAll(part, "/", "~1"))
	}
	schema, err := c.compiler.Compile(location)
	if err != nil || !strings.HasPrefix(content, "{") {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(content))
	return cmp.Or(err, schema.Validate(value))
}

func (c *contract) holds(method, path string, a answer) {
	c.t.Helper()
	mediaType, _, _ := strings.Cut(a.Header().Get("Content-Type"), ";")
	if err := c.validate(a.Body.String(), "paths", path, method, "responses", fmt.Sprint(a.Code), "content", mediaType, "schema"); err != nil {
		c.t.Errorf("%s gave %d, against the document: %v", path, a.Code, err)
	}
	c.answered[path] = c.answered[path] || a.Code == 200
}

// tryAll asks every endpoint, in ways that succeed and ways that fail.
func (c *contract) tryAll(queries ...string) {
	ids := []string{idOf("north"), idOf("gone"), idOf("left"), idOf("bootstrap"), idOf("unlucky"), idOf("0"), "nonsense"}
	for _, e := range c.routes() {
		switch {
		case e.Method == http.MethodPost && e.NeedsToken:
			c.trySilences()
		case e.NeedsToken: // trySilences ends them too
		case e.Method == http.MethodPost:
			for _, target := range append(ids, "/ip4/203.0.113.1") {
				c.holds("post", e.Path, c.askDiagnosis(target))
			}
		case e.ContentType == httpx.TypeStream:
			c.holds("get", e.Path, c.ask(http.MethodHead, e.Path, ""))
		case strings.Contains(e.Path, "{"):
			for _, id := range ids {
				c.holds("get", e.Path, c.get(strings.Replace(e.Path, "{peer_id}", id, 1)))
			}
		case e.Params == nil:
			c.holds("get", e.Path, c.get(e.Path))
		default:
			for _, query := range append(queries, "", "model=nope") {
				c.holds("get", e.Path, c.get(e.Path+"?"+query))
			}
		}
	}
}

func TestRepliesMatchTheOpenAPIDocument(t *testing.T) {
	s := recordedSite(t, Options{Token: token, Alerts: alertsOn(t, apiModels()...), Checker: &scriptedChecker{}, GeoIP: writeGeoIP(t), Fleet: demoFleet(t)})
	c := newContract(s)
	c.tryAll("model=lab/whole&blocks=2", "model=lab/whole", "model=gappy", "limit=1", "stop=north,east", "peer="+idOf("north"))
	c.Publish(healthtest.Report(time.Now(), apiModels()...), everyMinute)
	c.tryAll("model=lab/whole", "stop=gone", "stop=nobody")
	for _, e := range s.routes() {
		if !c.answered[e.Path] {
			t.Errorf("%s never answered 200", e.Path)
		}
	}
	ended, end := context.WithCancel(t.Context())
	end()
	stream := httptest.NewRecorder()
	s.ServeHTTP(stream, httptest.NewRequestWithContext(ended, http.MethodGet, "/api/v2/stream", nil))
	_, data, _ := strings.Cut(stream.Body.String(), "event: swarm\ndata: ")
	data, _, _ = strings.Cut(data, "\n")
	if err := c.validate(data, "components", "schemas", "SwarmUpdate"); err != nil || data == "" {
		t.Errorf("%v in %q", err, data)
	}
	if c.validate(`{"start": 0, "end": null}`, "components", "schemas", "Range") == nil {
		t.Error("the document accepts anything")
	}

	hostile := hostileReport()
	s.Publish(hostile, everyMinute)
	c.tryAll("blocks=2&model=" + url.QueryEscape(hostile.Models[0].Prefix))
	s.Publish(nil, everyMinute)
	c.tryAll()
}
