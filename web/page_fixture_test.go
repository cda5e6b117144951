package web

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// hostilePrefix passes for a DHT prefix, which can have no dot, space or control character.
const hostilePrefix = "-x//$(id)'\"\\<script>?#%41\u202e"

var hostileNames = []string{
	`<img src=x onerror="alert(1)">`, "javascript:alert(1)", "\u202egnp.exe\x1b[31m\x00\r\n", "https://good.example.org@evil.example.org/",
	strings.Repeat("W", 5000),
}

const longServers = 30

// pageModels adds a long model and a hostile one to apiModels.
func pageModels() []healthtest.Model {
	long := healthtest.Model{Prefix: "long", Blocks: 126, Repository: "https://huggingface.co/lab/Long-405B", Official: true, Limited: true}
	for i := range longServers {
		start := min(i*4, 106)
		long.Servers = append(long.Servers, healthtest.Server{Name: fmt.Sprint("rack-", i), Start: start, End: start + 20, Throughput: float64(100 + i)})
	}
	long.Servers[0].Fields = map[string]any{"public_name": "https://lab.example.org/"}
	long.Servers[1].Capped = true
	hostile := healthtest.Model{Prefix: hostilePrefix, Blocks: 60, Repository: "javascript:alert(1)", Official: true}
	for i, name := range hostileNames {
		hostile.Servers = append(hostile.Servers, healthtest.Server{
			Name: fmt.Sprint("hostile-", i), Start: 10 * i, End: 10*i + 10, Throughput: math.MaxFloat64,
			Fields: map[string]any{
				"public_name": name, "version": name, "torch_dtype": name, "quant_type": name, "adapters": []any{name}, name: name,
				"next_pings": map[string]any{name: 0.1, idOf("hostile-0"): math.MaxFloat64},
			},
		})
	}
	return append(apiModels(), long, hostile)
}

// fullSite shows pageModels, with checks and ten minutes of history in which "north" had another peer ID, "former".
func fullSite(t *testing.T, opts Options) testSite {
	t.Helper()
	h, err := history.Open(t.Context(), history.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	opts.History, opts.Checker = h, &scriptedChecker{}
	s, now := emptySite(t, opts), time.Now()
	h.Lead(0)
	for age := 10; age >= 0; age-- {
		models := pageModels()
		if age > 5 {
			models[0].Servers[0] = healthtest.Server{Name: "former", End: 12, State: judge.Unreachable, Fields: map[string]any{"public_name": "north"}}
			models[1].Servers = append(models[1].Servers, healthtest.Server{Name: "tiny-visitor", End: 2})
		}
		report := healthtest.Report(now.Add(-time.Duration(age)*time.Minute), models...)
		h.Observe(swarm.Lists(report, time.Minute))
		if err := h.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.Publish(report, everyMinute)
	}
	return s
}

var hostileModelPath = "/models/" + url.PathEscape(hostilePrefix)

// elements returns a page's elements in order, as a browser would parse them.
func (a answer) elements() []*html.Node {
	a.t.Helper()
	page, err := html.Parse(strings.NewReader(a.Body.String()))
	if err != nil {
		a.t.Fatal(err)
	}
	var elements []*html.Node
	for node := range page.Descendants() {
		if node.Type == html.ElementNode {
			elements = append(elements, node)
		}
	}
	return elements
}

func attribute(element *html.Node, name string) string {
	for _, a := range element.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// words returns the text of the element with this ID, with single spaces and one between any two nodes.
func (a answer) words(id string) string {
	a.t.Helper()
	for _, element := range a.elements() {
		if attribute(element, "id") != id {
			continue
		}
		var words []string
		for node := range element.Descendants() {
			if node.Type == html.TextNode {
				words = append(words, strings.Fields(node.Data)...)
			}
		}
		return strings.Join(words, " ")
	}
	a.t.Errorf("the page has no #%s", id)
	return ""
}

// says checks that the element with this ID has the phrases, in this order.
func (a answer) says(id string, phrases ...string) answer {
	a.t.Helper()
	words := a.words(id)
	rest := words
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			a.t.Errorf("#%s lacks %q, or has it too early: %.1500s", id, phrase, words)
			break
		}
	}
	return a
}

// omits checks that the element with this ID has none of the phrases.
func (a answer) omits(id string, phrases ...string) {
	a.t.Helper()
	words := a.words(id)
	for _, phrase := range phrases {
		if strings.Contains(words, phrase) {
			a.t.Errorf("#%s has %q: %.1500s", id, phrase, words)
		}
	}
}

// everyPage follows the links from the front page, one for each path.
func (s testSite) everyPage() map[string]answer {
	s.t.Helper()
	alike := map[string]string{} // the long model's servers differ in nothing that matters, after the first few
	for i := 3; i < longServers; i++ {
		alike[s.BasePath()+"/peers/"+idOf(fmt.Sprint("rack-", i))] = "another rack"
	}
	return s.pagesFrom([]string{s.BasePath() + "/"}, func(link *url.URL) string { return cmp.Or(alike[link.Path], link.Path) })
}

// pagesFrom follows links from the first ones, one of each kind, and returns the pages by their URLs.
// It fails the test for a link that leaves the base path or leads nowhere.
func (s testSite) pagesFrom(first []string, kind func(*url.URL) string) map[string]answer {
	s.t.Helper()
	pages, seen := map[string]answer{}, map[string]bool{}
	for queue := first; len(queue) > 0; queue = queue[1:] {
		got := s.get(queue[0])
		if got.Code >= 400 {
			s.t.Errorf("a page links to %s, which answers %d", queue[0], got.Code)
		}
		if got.Header().Get("Content-Type") != httpx.TypeHTML {
			continue
		}
		pages[queue[0]] = got
		for _, element := range got.elements() {
			link, _, _ := strings.Cut(attribute(element, "href")+attribute(element, "src")+attribute(element, "action"), "#")
			if link == "" || strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://") {
				continue
			}
			parsed, err := url.Parse(link)
			if err != nil || !strings.HasPrefix(link, s.BasePath()+"/") {
				s.t.Fatalf("%s links to %q, outside the site", queue[0], link)
			}
			if !seen[kind(parsed)] {
				seen[kind(parsed)], queue = true, append(queue, link)
			}
		}
	}
	return pages
}
