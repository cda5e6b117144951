package web

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

// crowdedModels have 10,000 servers, of which a fifth are unreachable, many share a name, and a quarter ping one.
func crowdedModels() []healthtest.Model {
	models := healthtest.Large(10_000)
	for _, m := range models {
		for i := range m.Servers {
			switch s := &m.Servers[i]; i % 5 {
			case 1:
				s.State = judge.Unreachable
			case 2:
				s.Fields["public_name"] = fmt.Sprint("farm-", i/5%50)
			}
		}
	}
	for _, s := range models[0].Servers {
		s.Fields["next_pings"].(map[string]any)[idOf("host-0")] = s.Throughput / 1e4
	}
	return models
}

func TestEveryPageOfTenThousandServersIsSmall(t *testing.T) {
	const mostBytes, mostElements = 300_000, 15_000
	s := fullSite(t, Options{Fleet: demoFleet(t), GeoIP: writeGeoIP(t)})
	report := healthtest.Report(time.Now(), crowdedModels()...)
	s.site.History.Observe(swarm.Lists(report, time.Minute))
	if err := s.site.History.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.Publish(report, everyMinute)
	pins := "/search?pin=farm-0"
	for i := 1; i < 50; i++ {
		pins += fmt.Sprint("&pin=farm-", i)
	}
	pages := s.pagesFrom([]string{"/", "/peers/" + idOf("host-0"), "/search?q=host", pins}, kindOfPage)
	largest := 0
	for link, page := range pages {
		size, elements := s.get(link, "Accept-Encoding", "gzip").Body.Len(), len(page.elements())
		if largest = max(largest, size); size >= mostBytes || elements >= mostElements {
			t.Errorf("%.100s has %d bytes gzipped and %d elements; the limits are %d and %d", link, size, elements, mostBytes, mostElements)
		}
	}
	t.Logf("the largest of %d pages has %d bytes gzipped", len(pages), largest)

	s.get("/").says("main", "2,000 unreachable")
	s.get("/search?state=unreachable&page=20").says("main", "Servers that are unreachable 2,000", "1,901–2,000 of 2,000")
	s.get("/findings?code=port_closed&page=4").says("pager", "1,501–2,000 of 2,000")
	s.get("/models/model-3?q=host-9999").says("servers", "1 of 2,500", "host-9999")
}

func TestPagingShowsEachServerOnce(t *testing.T) {
	s := emptySite(t, Options{})
	s.Publish(healthtest.Report(time.Now(), healthtest.Large(480)...), everyMinute)
	var listed, want []string
	for link := "/models/model-0?sort=-name&q=host"; link != ""; {
		page := s.get(link).is(200)
		link = ""
		for _, element := range page.elements() {
			if element.Data == "tr" && attribute(element, "data-peer") != "" {
				listed = append(listed, attribute(element, "data-peer"))
			} else if attribute(element, "rel") == "next" {
				link, _, _ = strings.Cut(attribute(element, "href"), "#")
			}
		}
	}
	for i := 476; i >= 0; i -= 4 {
		want = append(want, idOf(fmt.Sprint("host-", i)))
	}
	if fmt.Sprint(listed) != fmt.Sprint(want) {
		t.Errorf("the pages list %d servers, want all %d once and in order", len(listed), len(want))
	}
	s.get("/models/model-0?page=9").is(200).says("pager", "There is no page 9. The list has 3 pages.").
		says("lane-legend", "Of 120 servers, 50 are drawn")
}

// BenchmarkViewers measures one viewer's request when a model has 1,000 servers.
func BenchmarkViewers(b *testing.B) {
	s := emptySite(b, Options{})
	s.Publish(healthtest.Report(time.Now(), healthtest.Large(4000)...), everyMinute)
	for name, link := range map[string]func(viewer int) string{
		"overview":          func(int) string { return "/" },
		"model, same query": func(int) string { return "/models/model-0?sort=name" },
		"model, new queries": func(viewer int) string {
			return fmt.Sprintf("/models/model-0?sort=name&q=%d&blocks=%d", viewer%101, 1+viewer%97)
		},
	} {
		b.Run(name, func(b *testing.B) {
			for viewer := 0; b.Loop(); viewer++ {
				r := httptest.NewRequest(http.MethodGet, link(viewer), nil)
				r.Header.Set("Accept-Encoding", "gzip")
				s.ServeHTTP(discard{}, r)
			}
		})
	}
}

// kindOfPage is the same for links that differ only in a peer, a model or the values of their parameters.
func kindOfPage(link *url.URL) string {
	section, _, _ := strings.Cut(link.Path[1:], "/")
	params := slices.Sorted(maps.Keys(link.Query()))
	if len(params) > 1 {
		params = []string{"several"}
	}
	return fmt.Sprint(section, strings.Count(link.Path, "/"), params)
}
