package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func unlikeServers(t *testing.T) testSite {
	s := emptySite(t, Options{})
	s.Publish(healthtest.Report(time.Now(), healthtest.Model{Prefix: "m", Blocks: 4, Servers: []healthtest.Server{
		{Name: "mute", End: 4, Fields: map[string]any{"public_name": nil, "version": nil, "torch_dtype": nil}},
		{Name: "half", End: 4, Fields: map[string]any{"version": "2.3.0.dev2", "torch_dtype": "float16", "next_pings": map[string]any{idOf("brain"): 0.2}}},
		{Name: "brain", End: 4, Fields: map[string]any{"version": "1.2.3", "torch_dtype": "bfloat16", "next_pings": map[string]any{idOf("half"): 0.1}}},
	}}), everyMinute)
	return s
}

func TestAFilterMatchesNoMiddleOfAFactOrScrapOfAnID(t *testing.T) {
	s, id := unlikeServers(t), idOf("half")
	for _, filter := range []string{"float16", "FLOAT", "2.3", "dev2", "alf", id[len(id)-6:], id[20:30]} {
		s.get("/models/m?q="+filter).says("servers", "1 of 3", "half")
	}
	for _, scrap := range []string{"loat16", id[20:24], "koo"} {
		s.get("/models/m?q="+scrap).says("servers", "0 of 3")
		s.get("/search?q="+scrap).says("main", "No server in the swarm matches")
	}
}

func TestServersWithNothingInAColumnSortLastBothWays(t *testing.T) {
	s := unlikeServers(t)
	for _, sort := range []string{"ping", "-name", "-version", "-precision"} {
		reversed := strings.TrimPrefix("-"+sort, "--")
		s.get("/models/m?sort="+sort).says("servers", "half", "brain", finding.ShortID(idOf("mute")))
		s.get("/models/m?sort="+reversed).says("servers", "brain", "half", finding.ShortID(idOf("mute")))
	}
}

func TestAPinnedServerIsListedOnceWithItsTrouble(t *testing.T) {
	s := fullSite(t, Options{})
	pins := s.get("/search?pin=rack-1&pin=" + idOf("rack-1"))
	if n := strings.Count(pins.Body.String(), `class="result"`); n != 1 {
		t.Errorf("it is listed %d times", n)
	}
	pins.says("pins", "capped", "relay", "Pin name", "Pin ID")
}

func TestNoSentenceLeavesAKnownPeerAsABareID(t *testing.T) {
	s := fullSite(t, Options{})
	for path, page := range s.everyPage() {
		for _, element := range page.elements() {
			if element.Data != "p" && element.Data != "dd" && element.Data != "bdi" || attribute(element, "class") == "name" {
				continue
			}
			for node := range element.ChildNodes() {
				if attribute(node, "class") == "word" {
					node = node.FirstChild
				}
				for _, peer := range s.view().Report.Peers {
					if strings.Contains(node.Data, " "+finding.ShortID(peer.ID)) && !strings.Contains(path, peer.ID) {
						t.Errorf("%s says %q", path, node.Data)
					}
				}
			}
		}
	}
}

func TestTheStartOfAnAddressLeadsToAPage(t *testing.T) {
	s := fullSite(t, Options{BasePath: "/swarm"})
	for path, want := range map[string]string{"/swarms": "/", "/swarms/": "/", "/peers/": "/search"} {
		if got := s.get("/swarm" + path); got.Code != http.StatusTemporaryRedirect || got.Header().Get("Location") != "/swarm"+want {
			t.Errorf("%s answers %d to %q", path, got.Code, got.Header().Get("Location"))
		}
	}
}
