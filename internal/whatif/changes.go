package whatif

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// maxChanges is how many servers a question can add and move.
const maxChanges = 64

// A range is typed as Petals takes it, 40:80, or as the pages print it, 40–79.
const typedRange = `(\d{1,6})\s*(:|-|–)\s*(\d{1,6})`

var (
	typedAddition = regexp.MustCompile(`^` + typedRange + `(?:\s*@\s*(\d{1,9}(?:\.\d+)?))?$`)
	typedMove     = regexp.MustCompile(`(?i)^(.+?)\s*(?:[=@:→]|\sto\s|\s)\s*` + typedRange + `$`)
)

// placed is a server to add or to move, as typed.
type placed struct {
	// server is empty for one to add.
	server string
	blocks.Range
	throughput float64
}

// placements reads the servers to add and to move.
func (q Question) placements() ([]placed, error) {
	var all []placed
	for _, item := range splitItems(q.Add) {
		match := typedAddition.FindStringSubmatch(item)
		if match == nil {
			return nil, fmt.Errorf("a server to add is START:END, or START:END@THROUGHPUT, and not %.64q", item)
		}
		throughput, _ := strconv.ParseFloat(match[4], 64) // it is 0 if none is given
		all = append(all, placed{Range: readRange(match[1:4]), throughput: throughput})
	}
	for _, item := range splitItems(q.Move) {
		match := typedMove.FindStringSubmatch(item)
		if match == nil {
			return nil, fmt.Errorf("a server to move is SERVER=START:END, and not %.64q", item)
		}
		all = append(all, placed{server: match[1], Range: readRange(match[2:5])})
	}
	if len(all) > maxChanges {
		return nil, fmt.Errorf("a question can add and move %d servers", maxChanges)
	}
	return all, nil
}

// splitItems keeps repeats, since two servers can be added on the same blocks.
func splitItems(texts []string) []string {
	var items []string
	separates := func(c rune) bool { return strings.ContainsRune(",;\t\r\n\uFEFF", c) }
	for _, item := range strings.FieldsFunc(strings.Join(texts, ","), separates) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// readRange takes the three groups of typedRange.
func readRange(groups []string) blocks.Range {
	start, _ := strconv.Atoi(groups[0]) // both are short runs of digits
	end, _ := strconv.Atoi(groups[2])
	if groups[1] != ":" {
		end++
	}
	return blocks.Range{Start: start, End: end}
}

// change finds what a question names.
func (q Question) change(r *judge.Report, directory *resolve.Directory) (ask.Change, error) {
	var c ask.Change
	if q.Model != "" {
		model, err := directory.One(q.Model, subject.ModelKind)
		if err != nil {
			return c, err
		}
		c.Only = model.ID
	}
	servers, err := directory.List(q.Servers, subject.PeerKind)
	if err != nil {
		return c, err
	}
	c.Stop = resolve.IDs(servers)
	about := r.Model(c.Only)
	if about == nil {
		about = r.Model(q.About)
	}
	if q.All {
		c.Stop = onlineServers(r, about)
	}
	placements, _ := q.placements() // Check has passed them
	for _, p := range placements {
		if p.server == "" {
			err = add(&c, r, about, p)
		} else {
			err = move(&c, r, about, directory, p)
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// onlineServers returns those of one model, or of all if it is nil.
func onlineServers(r *judge.Report, m *judge.Model) []string {
	var ids []string
	for _, p := range r.Peers {
		if p.State == judge.Online && (m == nil || m.Server(p.ID) != nil) {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func add(c *ask.Change, r *judge.Report, m *judge.Model, p placed) error {
	if m == nil {
		var err error
		if m, err = ModelOf(r, ""); err != nil {
			return err
		}
	}
	return c.Add(m, p.Range, p.throughput)
}

func move(c *ask.Change, r *judge.Report, m *judge.Model, directory *resolve.Directory, p placed) error {
	found, err := directory.One(p.server, subject.PeerKind)
	if err != nil {
		return err
	}
	switch spans := r.Peer(found.ID).Servers; {
	case m != nil && m.Server(found.ID) != nil:
	case len(spans) == 1:
		m = r.Model(spans[0].Model)
	default:
		return fmt.Errorf("%.64q must serve the model that is named, or else exactly one", p.server)
	}
	return c.Move(m, m.Server(found.ID), p.Range)
}
