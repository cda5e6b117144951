// Package templates holds the dashboard's pages as templ components.
// They format what they are given: every judgement is made in health, and every selection in web.
package templates

import (
	"net/url"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// Page is what every page has in common. Its methods are the pages.
type Page struct {
	// Diagnosis is the one that the address of a peer's page names, if it names one.
	Diagnosis DiagnosisView
	// Title names the site.
	Title string
	// Notice and NoticeURL are the operator's, and can be empty.
	Notice, NoticeURL string
	// ListPath leads to the list of swarms, and is empty unless this swarm is one of several.
	ListPath string
	// BasePath is empty, or starts with a slash and does not end with one.
	BasePath string
	// HideNames says that public names were left out of the data, but for online spans of NameMinBlocks, if that is set.
	HideNames     bool
	NameMinBlocks int
	// Operator says that the viewer is signed in.
	Operator bool
	// HideAddresses and Checks say whether addresses were left out of the data, and whether peers can be diagnosed.
	HideAddresses, Checks bool
	// Version is the release, and Assets changes whenever a static file does.
	Version, Assets string
	// SwarmVersion and FleetVersion name the published states on show, as the live stream does.
	// FleetVersion is empty on a page that shows nothing of the fleet.
	SwarmVersion, FleetVersion string
	// Report is nil if no swarm is watched.
	Report *judge.Report
	Status monitor.Status
	// HasFleet, HasHistory and HasAlerts say which optional pages exist.
	HasFleet, HasHistory, HasAlerts bool
	PlannedWork                     PlannedWork
}

const feedPath = "/events.atom"

// frame is what a page tells the layout about itself.
type frame struct {
	title string
	// section is the path of the navigation entry that the page belongs to.
	section string
	// search is the text in the search box.
	search string
	// noLiveUpdates keeps live updates from replacing the content, which would be lost if fetched again.
	noLiveUpdates bool
}

func (p *Page) documentTitle(f frame) string {
	title := p.Title
	if f.title != "" {
		title = f.title + " · " + title
	}
	if p.stale() {
		title = "Stale: " + title
	}
	return title
}

func (p *Page) hasData() bool { return p.Report != nil && p.Report.HasData() }

func (p *Page) awaitsFirstCrawl() bool { return p.Report != nil && !p.hasData() && !p.Report.Stale() }

func (p *Page) stale() bool { return p.hasData() && p.Report.Stale() }

// link returns the URL of a path on this site. The pairs are the names and values of its query; empty values are left out.
func (p *Page) link(path string, pairs ...string) string {
	return p.BasePath + path + query(pairs...)
}

func query(pairs ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

func (p *Page) asset(name string) string { return p.link("/static/"+name, "v", p.Assets) }

func (p *Page) peerURL(id string, pairs ...string) string {
	return p.link("/peers/"+url.PathEscape(id), pairs...)
}

// modelURL keeps a prefix's slashes, unless a router or proxy would tidy some of them away.
func (p *Page) modelURL(prefix string) string {
	path := url.PathEscape(prefix)
	if !slices.Contains(strings.Split(prefix, "/"), "") {
		path = strings.ReplaceAll(path, "%2F", "/")
	}
	return p.link("/models/" + path)
}

// PeerName returns a peer's public name, or "" if it has none or is not in the Report.
func (p *Page) PeerName(id string) string {
	if p.Report == nil || p.Report.Peer(id) == nil {
		return ""
	}
	return p.Report.Peer(id).Name
}

// model returns nil unless the Report has this model.
func (p *Page) model(prefix string) *judge.Model {
	if p.Report == nil {
		return nil
	}
	return p.Report.Model(prefix)
}

func (p *Page) modelName(prefix string) string {
	if m := p.model(prefix); m != nil {
		return Label(m.ShortName)
	}
	return Label(prefix)
}

// unofficial is true only where the operator has named official models.
func unofficial(m *judge.Model) bool { return !m.Official && !m.Watched }
