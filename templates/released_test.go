package templates

import (
	"strings"
	"testing"
	"time"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Another program fills in only the fields that the first release had, and passes a Report that nothing has redacted.
func TestPagesRenderWithTheFirstReleasesFields(t *testing.T) {
	server := health.Server{PeerID: "12D3KooWRoJsPay4bca3uPFs5JPmja3FDTsjqXswa816UgcUbpuR", Model: "tiny", State: health.Online, Range: health.Range{End: 4}, Info: &announce.Server{}}
	report := &health.Report{
		UpdatedAt: time.Now(),
		Models:    []health.Model{{Prefix: "tiny", ShortName: "tiny", NumBlocks: 4, Blocks: make([]health.Block, 4), Servers: []health.Server{server}}},
		Peers:     []health.Peer{{ID: server.PeerID, Name: "north-lab", State: health.Online, Servers: []health.Server{server}}},
	}
	model, peer := &report.Models[0], &report.Peers[0]
	groups := []FindingGroup{{Findings: []finding.Finding{finding.New(finding.PortClosed, finding.Facts{})}}}
	p := &Page{Report: report, NameMinBlocks: 10}
	for want, page := range map[string]templ.Component{
		"Nothing listens.": p.Findings("port_closed", groups, nil),
		"7 more match":     p.Search(SearchView{Query: "lab", Peers: []*health.Peer{peer}, More: 7}),
		"<table":           p.Model(ModelView{Model: model, Lanes: []*health.Server{&server}, Rows: []ServerRow{{Server: &server}}}),
		"UbpuR":            p.Peer(PeerView{Peer: peer}),
		"All is well":      p.Overview(Overview{Verdict: health.Healthy, Headline: "All is well"}),
		"Diagnose":         p.Diagnose(DiagnosisView{}),
		"Events":           p.Events(EventsView{}),
	} {
		var html strings.Builder
		if err := page.Render(t.Context(), &html); err != nil || !strings.Contains(html.String(), want) {
			t.Errorf("the page lacks %q: %v", want, err)
		}
		if strings.Contains(html.String(), peer.Name) {
			t.Errorf("the page with %q names a server of fewer than NameMinBlocks", want)
		}
	}
}
