package dashboard

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// serversPerPage is how many servers a model's page has in its table, and in the lanes beneath its coverage.
const serversPerPage = 50

// serverTable is a model's servers, ready to be filtered in any order. It is made once for each publication.
type serverTable struct {
	// lanes are the servers that the coverage chart has room for.
	lanes []*judge.Server
	// sorted has all rows under each value of the sort parameter.
	sorted map[string]func() []*sortableRow
}

func (v visit) serverTable(m *judge.Model) *serverTable {
	table, _ := httpx.Keep(v.view.Cache, httpx.Key{Route: "server table", Name: m.Prefix}, func() (*serverTable, error) {
		return newServerTable(v.page, m), nil
	})
	return table
}

func newServerTable(page *templates.Page, m *judge.Model) *serverTable {
	servers := make([]*judge.Server, len(m.Servers))
	for i := range m.Servers {
		servers[i] = &m.Servers[i]
	}
	slices.SortStableFunc(servers, byBlocks)
	rows := httpx.Each(servers, func(s **judge.Server) *sortableRow { return newSortableRow(*s, page.PeerName((*s).PeerID)) })
	table := &serverTable{lanes: chooseLanes(m, servers), sorted: map[string]func() []*sortableRow{}}
	for key, ascending := range serverOrders {
		descending := func(a, b *sortableRow) int { return ascending(b, a) }
		table.sorted[key] = sync.OnceValue(func() []*sortableRow { return sortRows(rows, key, ascending) })
		table.sorted["-"+key] = sync.OnceValue(func() []*sortableRow { return sortRows(rows, key, descending) })
	}
	return table
}

// sortRows puts the rows that have nothing in the column last, whichever way it is sorted.
func sortRows(rows []*sortableRow, column string, order func(a, b *sortableRow) int) []*sortableRow {
	var filled, blank []*sortableRow
	for _, row := range rows {
		if row.isBlank(column) {
			blank = append(blank, row)
		} else {
			filled = append(filled, row)
		}
	}
	slices.SortStableFunc(filled, order)
	return append(filled, blank...)
}

func (r *sortableRow) isBlank(column string) bool {
	switch column {
	case "name":
		return r.name == ""
	case "inference":
		return r.Info.InferenceRPS == nil
	case "ping":
		return len(r.PingsToMe) == 0
	case "precision":
		return announcedOr(r.Info.TorchDtype, "") == ""
	case "cache":
		return r.CacheTokens == nil
	case "version":
		return announcedOr(r.Info.Version, "") == ""
	}
	return false
}

// rows returns the chosen page of the rows that a query selects.
func (t *serverTable) rows(query templates.ModelQuery, paging *templates.Paging) []templates.ServerRow {
	words := filterWords(query.Filter)
	var selected []*sortableRow
	for _, row := range t.sorted[cmp.Or(query.Sort, templates.DefaultSort)]() {
		if (query.State == "" || query.State == string(row.State)) && row.matches(words) {
			selected = append(selected, row)
		}
	}
	return httpx.Each(pageOf(selected, paging), func(row **sortableRow) templates.ServerRow { return (*row).ServerRow })
}

func byBlocks(a, b *judge.Server) int { return cmp.Or(a.Start-b.Start, a.End-b.End) }

// chooseLanes takes the servers that the model depends on, a few that do not work, and then the longest.
func chooseLanes(m *judge.Model, servers []*judge.Server) []*judge.Server {
	needed := map[string]bool{}
	for _, hop := range m.SingleServer {
		needed[hop.PeerID] = true
	}
	if m.FastestRoute != nil {
		for _, hop := range m.FastestRoute.Hops {
			needed[hop.PeerID] = true
		}
	}
	var first, rest []*judge.Server
	troubled := 0
	for _, s := range slices.SortedStableFunc(slices.Values(servers), func(a, b *judge.Server) int { return b.Len() - a.Len() }) {
		switch {
		case needed[s.PeerID]:
			first = append(first, s)
		case !s.Works() && troubled < serversPerPage/10:
			first, troubled = append(first, s), troubled+1
		default:
			rest = append(rest, s)
		}
	}
	lanes := firstOf(append(first, rest...), serversPerPage)
	slices.SortStableFunc(lanes, byBlocks)
	return lanes
}

// sortableRow is a row with its name as the page shows it, and the text that a filter looks at, in lower case.
type sortableRow struct {
	templates.ServerRow
	name, wholeName string
	// facts has its state, version, precision and so on, with a space before each of their words.
	facts string
}

func newSortableRow(s *judge.Server, name string) *sortableRow {
	fields := append([]string{
		templates.ConditionWords(s.Condition()),
		announcedOr(s.Info.Version, ""), announcedOr(s.Info.TorchDtype, ""), announcedOr(s.Info.QuantType, ""),
	}, s.Info.Adapters...)
	if s.Info.UsingRelay != nil {
		fields = append(fields, map[bool]string{true: "relay", false: "direct"}[*s.Info.UsingRelay])
	}
	return &sortableRow{
		ServerRow: templates.ServerRow{Server: s, MedianPing: medianPing(s)},
		name:      strings.ToLower(templates.Label(name)),
		wholeName: strings.ToLower(sanitize.Clip(name, maxQuery)),
		facts:     markWords(strings.Join(fields, " ")),
	}
}

// wordBreaks are the marks between the words of a fact. A version's numbers are one word.
var wordBreaks = regexp.MustCompile(`[^\pL\pN.]+|\.(\pL)`)

// markWords puts one space before each word, so that a search for a marked text finds only starts of words.
func markWords(text string) string {
	return wordBreaks.ReplaceAllString(" "+strings.ToLower(text), " $1")
}

// inPeerID reports whether a text is the end of a peer ID, or a part too long to be there by chance.
func inPeerID(id, text string) bool {
	id, text = strings.ToLower(id), strings.ToLower(text)
	return len(text) >= 4 && strings.HasSuffix(id, text) || len(text) >= 6 && strings.Contains(id, text)
}

// filterWord is one word of a filter. A short number means a block or part of the name,
// since nearly every peer ID and version has one by chance.
type filterWord struct {
	text, marked string
	block        int
	isBlock      bool
}

// filterWords also reads a server as the pages and logs print it, and a name that is a URL in any of its forms.
func filterWords(filter string) []filterWord {
	var words []filterWord
	for word := range strings.FieldsSeq(ellipses.ReplaceAllString(strings.ToLower(sanitize.Words(filter)), " ")) {
		word = strings.TrimSuffix(templates.Label(strings.Trim(word, aroundNames)), "…")
		block, err := strconv.Atoi(word)
		words = append(words, filterWord{word, markWords(word), block, err == nil && len(word) <= 4})
	}
	return words
}

func (r *sortableRow) matches(words []filterWord) bool {
	return !slices.ContainsFunc(words, func(word filterWord) bool {
		if word.isBlock {
			return (word.block < r.Start || word.block >= r.End) && !strings.Contains(r.name, word.text)
		}
		inFacts := word.marked != " " && strings.Contains(r.facts, word.marked)
		return !inFacts && !strings.Contains(r.wholeName, word.text) && !inPeerID(r.PeerID, word.text)
	})
}

// serverOrders has the ascending order of each column.
var serverOrders = map[string]func(a, b *sortableRow) int{
	"name":       func(a, b *sortableRow) int { return compareNaturally(a.name, b.name) },
	"state":      ordering(func(r *sortableRow) int { return slices.Index(statesByHealth, r.State) }),
	"blocks":     func(a, b *sortableRow) int { return byBlocks(a.Server, b.Server) },
	"throughput": ordering(func(r *sortableRow) float64 { return r.Claims.Throughput }),
	"inference":  ordering(func(r *sortableRow) float64 { return announcedOr(r.Info.InferenceRPS, -1) }),
	"ping":       ordering(func(r *sortableRow) float64 { return r.MedianPing }),
	"precision": ordering(func(r *sortableRow) string {
		return announcedOr(r.Info.TorchDtype, "") + " " + announcedOr(r.Info.QuantType, "")
	}),
	"cache": ordering(func(r *sortableRow) int64 { return announcedOr(r.CacheTokens, 0) }),
	"version": func(a, b *sortableRow) int {
		return compareNaturally(announcedOr(a.Info.Version, ""), announcedOr(b.Info.Version, ""))
	},
}

func sortParam() httpx.Param {
	param := httpx.Param{Name: "sort"}
	for _, key := range slices.Sorted(maps.Keys(serverOrders)) {
		param.OneOf = append(param.OneOf, key, "-"+key)
	}
	return param
}

var stateParam = httpx.Param{Name: "state", OneOf: httpx.Each(statesByHealth, func(s *judge.State) string { return string(*s) })}

var statesByHealth = []judge.State{judge.Online, judge.WholeModel, judge.Joining, judge.Unreachable, judge.Idle, judge.Offline}

func ordering[T cmp.Ordered](key func(*sortableRow) T) func(a, b *sortableRow) int {
	return func(a, b *sortableRow) int { return cmp.Compare(key(a), key(b)) }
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

// medianPing returns the lower median, so that it is a round trip that was measured.
func medianPing(server *judge.Server) float64 {
	pings := slices.Sorted(maps.Values(server.PingsToMe))
	if len(pings) == 0 {
		return math.Inf(1)
	}
	return pings[(len(pings)-1)/2]
}
