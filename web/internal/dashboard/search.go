package dashboard

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const (
	maxResults = 100
	maxPins    = 50
)

func (s *dashboard) routeSearch() {
	s.route("GET /search", s.getSearchPage, httpx.Param{Name: "q"}, httpx.Param{Name: "pin", Repeats: true})
}

func (s *dashboard) getSearchPage(v visit) error {
	if pins := v.r.URL.Query()["pin"]; len(pins) > 0 {
		return s.getPins(v, pins)
	}
	query := v.param("q")
	if len(query) > maxQuery {
		return errLongQuery
	}
	if id, ok := peerIDIn(query); ok {
		http.Redirect(v.w, v.r, s.BasePath+"/peers/"+id, http.StatusSeeOther)
		return nil
	}
	found := search(v.page, query)
	past := s.readPast(v)
	defer past.close()
	found.Departed = past.departed(trimEllipsis(query))
	found.PastFailed = past.failed
	return v.render(http.StatusOK, v.page.Search(found))
}

// aroundNames are the marks that pages and sentences put around a server's name and short ID.
const aroundNames = "“”\"()★,"

// ellipses matches the dots before the end of a peer ID.
var ellipses = regexp.MustCompile(`…|\.{2,}`)

// trimEllipsis removes the dots that logs and pages put before the end of a peer ID.
func trimEllipsis(text string) string { return strings.Trim(text, ".…") }

// containsFolded ignores letter case and the amount of spacing.
func containsFolded(text, part string) bool {
	fold := func(s string) string { return strings.ToLower(sanitize.Words(s)) }
	return strings.Contains(fold(text), fold(part))
}

// search puts whole names first, then parts of names, then parts of peer IDs. Letter case does not matter.
func search(page *templates.Page, query string) templates.SearchView {
	found := templates.SearchView{Query: query}
	label := templates.Label(query)
	wanted := trimEllipsis(label)
	if wanted == "" {
		return found
	}
	has := func(text string) bool { return containsFolded(text, wanted) }
	var whole, partly, byID []*health.Peer
	for i := range page.Report.Peers {
		peer := &page.Report.Peers[i]
		switch name := page.PeerName(peer.ID); {
		case strings.EqualFold(templates.Label(name), label):
			whole, found.Name = append(whole, peer), templates.Label(name)
		case has(name):
			partly = append(partly, peer)
		case has(peer.ID):
			byID = append(byID, peer)
		}
	}
	slices.SortStableFunc(partly, func(a, b *health.Peer) int { return compareNaturally(a.Name, b.Name) })
	peers := slices.Concat(whole, partly, byID)
	found.Peers, found.More = peers[:min(len(peers), maxResults)], max(0, len(peers)-maxResults)
	for i := range page.Report.Models {
		if m := &page.Report.Models[i]; has(m.Name) || has(m.Prefix) {
			found.Models = append(found.Models, m)
		}
	}
	return found
}

// getPins lists the peers that have exactly these IDs or names.
func (s *dashboard) getPins(v visit, texts []string) error {
	if len(texts) > maxPins {
		return httpx.Refuse(http.StatusBadRequest, "That is too many pins. A page can show %d.", maxPins)
	}
	pins, index := []templates.Pin{}, map[string]int{}
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" && index[text] == 0 {
			pins = append(pins, templates.Pin{Text: text})
			index[text] = len(pins)
		}
	}
	for i := range v.view.Report.Peers {
		peer := &v.view.Report.Peers[i]
		for _, n := range []int{index[peer.ID], index[templates.Label(v.page.PeerName(peer.ID))]} {
			if n > 0 && len(pins[n-1].Peers) < maxResults {
				pins[n-1].Peers = append(pins[n-1].Peers, peer)
			}
		}
	}
	past := s.readPast(v)
	defer past.close()
	for i := range pins {
		if len(pins[i].Peers) == 0 {
			pins[i].Departed = past.lastWith(pins[i].Text)
		}
	}
	return v.render(http.StatusOK, v.page.Pins(pins))
}
