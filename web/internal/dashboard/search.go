package dashboard

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const (
	maxResults = 100
	maxPins    = 50
	// Pins share maxResults, but each can list this many servers.
	leastPerPin = 10
)

func (s *dashboard) routeSearch() {
	state := stateParam
	for _, counted := range []judge.Condition{templates.Working, judge.Failing, judge.Unfound, judge.Unverified} {
		state.OneOf = append(slices.Clip(state.OneOf), string(counted))
	}
	s.route("GET /search", s.getSearchPage, httpx.Param{Name: "q"}, state, pageParam, httpx.Param{Name: "pin", Repeats: true})
}

func (s *dashboard) getSearchPage(v visit) error {
	query, state := v.param("q"), judge.Condition(strings.ToLower(v.param("state")))
	paging, err := v.paging(maxResults)
	switch pins := v.r.URL.Query()["pin"]; {
	case err != nil:
		return err
	case len(pins) > 0 && (query != "" || state != "" || paging.Page > 1):
		return httpx.Refuse(http.StatusBadRequest, "That is two requests in one. Give pins or a search, not both.")
	case len(pins) > 0:
		return s.getPins(v, pins)
	case len(query) > maxQuery:
		return errLongQuery
	}
	if id, ok := resolve.PeerID(query); ok {
		http.Redirect(v.w, v.r, s.BasePath+"/peers/"+id, http.StatusSeeOther)
		return nil
	}
	past := s.readPast(v)
	defer past.close()
	var found templates.SearchView
	for _, text := range resolve.Clues(query) {
		if found = search(v.view.Report, text, state); state == "" && paging.Page == 1 {
			found.Departed = past.departed(trimEllipsis(text))
		}
		if len(found.Peers)+len(found.Models)+len(found.Departed) > 0 {
			break
		}
	}
	found.Query, found.State, found.PastFailed = query, state, past.failed
	found.Paging = paging
	found.Peers = pageOf(found.Peers, &found.Paging)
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

// search puts whole names first, then parts of names, then parts of peer IDs, then the holders of an adapter. Letter case does not matter.
// With a state, it finds only the peers that have it or are counted as that, and all of them if there is no text.
func search(report *judge.Report, query string, state judge.Condition) templates.SearchView {
	var found templates.SearchView
	label := templates.Label(query)
	wanted := trimEllipsis(label)
	if wanted == "" && state == "" {
		return found
	}
	has := func(text string) bool { return containsFolded(text, wanted) }
	isAdapter := func(a judge.Adapter) bool { return has(a.Name) }
	offersAdapter := func(s judge.Server) bool { return slices.ContainsFunc(s.Info.Adapters, has) }
	var whole, partly, byID, byAdapter []*judge.Peer
	for i := range report.Peers {
		peer := &report.Peers[i]
		switch name := peer.Name; {
		case state != "" && state != judge.Condition(peer.State) && state != countedAs(peer):
		case wanted != "" && strings.EqualFold(templates.Label(name), label):
			whole, found.Name = append(whole, peer), templates.Label(name)
		case has(name):
			partly = append(partly, peer)
		case inPeerID(peer.ID, wanted):
			byID = append(byID, peer)
		case slices.ContainsFunc(peer.Servers, offersAdapter):
			byAdapter = append(byAdapter, peer)
		}
	}
	slices.SortStableFunc(partly, func(a, b *judge.Peer) int { return compareNaturally(a.Name, b.Name) })
	found.Peers = slices.Concat(whole, partly, byID, byAdapter)
	for i := range report.Models {
		if m := &report.Models[i]; state == "" && (has(m.Name) || has(m.Prefix) || slices.ContainsFunc(m.Adapters, isAdapter)) {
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
			_, isID := resolve.PeerID(text)
			pins = append(pins, templates.Pin{Text: text, IsID: isID})
			index[text] = len(pins)
		}
	}
	for i := range v.view.Report.Peers {
		peer := &v.view.Report.Peers[i]
		for _, n := range []int{index[peer.ID], index[templates.Label(v.page.PeerName(peer.ID))]} {
			switch {
			case n == 0:
			case len(pins[n-1].Peers) < max(maxResults/len(pins), leastPerPin):
				pins[n-1].Peers = append(pins[n-1].Peers, peer)
			default:
				pins[n-1].More++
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
