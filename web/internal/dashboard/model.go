package dashboard

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// suggestedBlocks is the size of server for which a model's page gives a range before a visitor has named one.
const suggestedBlocks = 8

// maxQuery is the length in bytes of the longest search or filter.
const maxQuery = 512

var errLongQuery = httpx.Refuse(http.StatusBadRequest, "That text is too long. A search or filter can have %d bytes.", maxQuery)

func (s *dashboard) routeModels() {
	s.mux.Handle("GET /models", http.RedirectHandler(s.BasePath+"/", http.StatusTemporaryRedirect))
	s.route("GET /models/{prefix...}", s.getModelPage,
		httpx.Param{Name: "q"}, httpx.Param{Name: "state"}, httpx.Param{Name: "sort"}, httpx.Param{Name: "blocks"}, windowParam)
}

func (s *dashboard) getModelPage(v visit) error {
	prefix := v.r.PathValue("prefix")
	m := cmp.Or(v.view.Report.Model(prefix), v.view.Report.Model(strings.TrimSuffix(prefix, "/")))
	switch {
	case prefix == "":
		http.Redirect(v.w, v.r, s.BasePath+"/", http.StatusTemporaryRedirect)
		return nil
	case m == nil && !v.view.Report.HasData():
		return v.view.Unusable()
	case m == nil:
		return httpx.Refuse(http.StatusNotFound, "The swarm has no such model. No server announces the DHT prefix “%.64s”, and the operator has not listed it.", prefix)
	}
	query := templates.ModelQuery{
		Filter: v.param("q"), State: strings.ToLower(v.param("state")), Sort: strings.ToLower(v.param("sort")),
		Blocks: v.param("blocks"), Window: v.param("window"),
	}
	if len(query.Filter) > maxQuery {
		return errLongQuery
	}
	if serverOrders[strings.TrimPrefix(query.Sort, "-")] == nil {
		query.Sort = ""
	}
	page := templates.ModelView{Model: m, Query: query}
	build := func() templ.Component {
		page.Placement = placeServer(m, query.Blocks)
		page.Placement.InitialPeers = s.JoinPeers
		page.Findings = groupFindings(m.Findings, overviewFindingsEach)
		page.Lanes, page.Rows = serverLanes(m), serverRows(v.page, m, query)
		past := s.readPast(v)
		defer past.close()
		page.Past = past.of(history.Model(m.Prefix), history.Filter{Model: m.Prefix}, modelCharts)
		return v.page.Model(page)
	}
	if query == (templates.ModelQuery{}) {
		return v.renderOnce(httpx.Key{Route: "model page", Name: m.Prefix}, build)
	}
	content := build()
	if page.Placement.Refusal != "" && len(m.Unanswered) == 0 { // then the visitor's number is at fault
		return v.render(http.StatusBadRequest, content)
	}
	return v.render(http.StatusOK, content)
}

func placeServer(m *health.Model, typed string) templates.Placement {
	place := templates.Placement{Blocks: min(suggestedBlocks, m.NumBlocks)}
	if typed != "" {
		place.Blocks, _ = strconv.Atoi(typed) // what is no number is out of range too
	}
	var err error
	if place.Range, err = m.Placement(place.Blocks); err != nil {
		place.Refusal = err.Error()
	}
	for _, missing := range m.Missing {
		place.Gaps += max(0, min(missing.End, place.Range.End)-max(missing.Start, place.Range.Start))
	}
	return place
}

func byBlocks(a, b *health.Server) int { return cmp.Or(a.Start-b.Start, a.End-b.End) }

func serverLanes(m *health.Model) []*health.Server {
	lanes := make([]*health.Server, len(m.Servers))
	for i := range m.Servers {
		lanes[i] = &m.Servers[i]
	}
	slices.SortStableFunc(lanes, byBlocks)
	return lanes
}

// sortableRow is a row with its name as the page shows it, in lower case.
type sortableRow struct {
	templates.ServerRow
	name string
}

// serverOrders has the ascending order of each column. What was not announced counts as least.
var serverOrders = map[string]func(a, b sortableRow) int{
	"name": func(a, b sortableRow) int {
		if (a.name == "") != (b.name == "") {
			return len(b.name) - len(a.name) // the nameless come last
		}
		return compareNaturally(a.name, b.name)
	},
	"state":      ordering(func(r sortableRow) int { return slices.Index(statesByHealth, r.State) }),
	"blocks":     func(a, b sortableRow) int { return byBlocks(a.Server, b.Server) },
	"throughput": ordering(func(r sortableRow) float64 { return r.Info.Throughput }),
	"inference":  ordering(func(r sortableRow) float64 { return announcedOr(r.Info.InferenceRPS, -1) }),
	"ping":       ordering(func(r sortableRow) float64 { return r.MedianPing }),
	"precision": ordering(func(r sortableRow) string {
		return announcedOr(r.Info.TorchDtype, "") + " " + announcedOr(r.Info.QuantType, "")
	}),
	"cache": ordering(func(r sortableRow) int64 {
		tokens, _ := r.CacheTokensPerBlock()
		return tokens
	}),
	"version": func(a, b sortableRow) int {
		return compareNaturally(announcedOr(a.Info.Version, ""), announcedOr(b.Info.Version, ""))
	},
}

var statesByHealth = []health.State{health.Online, health.Joining, health.Unreachable, health.Offline}

func ordering[T cmp.Ordered](key func(sortableRow) T) func(a, b sortableRow) int {
	return func(a, b sortableRow) int { return cmp.Compare(key(a), key(b)) }
}

func announcedOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// compareNaturally orders runs of digits by their length first, so that gpu-9 comes before gpu-10.
func compareNaturally(a, b string) int {
	digits := func(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }
	for a != "" && b != "" {
		n := 1
		if inA, inB := digits(a), digits(b); inA > 0 && inB > 0 {
			if inA != inB {
				return inA - inB
			}
			n = inA
		}
		if order := strings.Compare(a[:n], b[:n]); order != 0 {
			return order
		}
		a, b = a[n:], b[n:]
	}
	return len(a) - len(b)
}

func serverRows(page *templates.Page, m *health.Model, query templates.ModelQuery) []templates.ServerRow {
	words := strings.Fields(strings.ToLower(query.Filter))
	var rows []sortableRow
	for _, server := range serverLanes(m) {
		row := sortableRow{templates.ServerRow{Server: server}, strings.ToLower(templates.Label(page.PeerName(server.PeerID)))}
		if (query.State == "" || query.State == string(server.State)) && row.matches(words) {
			row.MedianPing = medianPing(server)
			rows = append(rows, row)
		}
	}
	key, descending := strings.CutPrefix(cmp.Or(query.Sort, templates.DefaultSort), "-")
	slices.SortStableFunc(rows, func(a, b sortableRow) int {
		if descending {
			a, b = b, a
		}
		return serverOrders[key](a, b)
	})
	return httpx.Each(rows, func(row *sortableRow) templates.ServerRow { return row.ServerRow })
}

// matches reports whether each word is in the row's text. A short number means a block or part of the name,
// since nearly every peer ID and version has one by chance.
func (r sortableRow) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	fields := append([]string{
		r.name, r.PeerID, string(r.State),
		announcedOr(r.Info.Version, ""), announcedOr(r.Info.TorchDtype, ""), announcedOr(r.Info.QuantType, ""),
	}, r.Info.Adapters...)
	if r.Info.UsingRelay != nil {
		fields = append(fields, map[bool]string{true: "relay", false: "direct"}[*r.Info.UsingRelay])
	}
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(words, func(word string) bool {
		if block, err := strconv.Atoi(word); err == nil && len(word) <= 4 {
			return (block < r.Start || block >= r.End) && !strings.Contains(r.name, word)
		}
		return !strings.Contains(text, trimEllipsis(word))
	})
}

// medianPing returns the lower median, so that it is a round trip that was measured.
func medianPing(server *health.Server) float64 {
	pings := slices.Sorted(maps.Values(server.PingsToMe))
	if len(pings) == 0 {
		return math.Inf(1)
	}
	return pings[(len(pings)-1)/2]
}
