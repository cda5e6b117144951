package swarm

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const (
	// missedFor is how long a server that has left counts as down, unless the roster or a rule has its ID.
	missedFor = 7 * 24 * time.Hour
	// successorWithin is how long before a server is missed its successor can have come. Its own records linger meanwhile.
	successorWithin = 15 * time.Minute
)

// serverJudge makes the conditions about the servers of one Report.
type serverJudge struct {
	report *judge.Report
	query  subject.Query
}

func serverConditions(r *judge.Report, q subject.Query) []subject.Condition {
	j := serverJudge{r, q}
	eachDown := slices.Contains(q.EachServer, ServerDown)
	var all []subject.Condition
	var servers map[string]subject.SeenServer
	if len(q.EachServer) > 0 {
		servers = j.servers()
	}
	for _, id := range slices.Sorted(maps.Keys(servers)) {
		if eachDown && !j.isForgotten(id) {
			all = append(all, j.oneServer(id, servers[id]))
		}
		if slices.Contains(q.EachServer, StrangerJoined) {
			all = append(all, j.stranger(id, servers[id]))
		}
	}
	if len(q.Names[ServerDown]) == 0 {
		return all
	}
	directory := resolve.New(Entries(r), j.departed())
	for _, name := range q.Names[ServerDown] {
		if _, judged := servers[name]; judged && eachDown {
			continue
		}
		c := j.named(name, directory)
		if eachDown && c.PeerID != "" { // so that two rules for one server send one message
			c.Follows = append(c.Follows, subject.Fault{Kind: ServerDown, Names: c.Aliases})
		}
		all = append(all, c)
	}
	return all
}

// servers returns those that are listed, remembered or in the roster.
func (j serverJudge) servers() map[string]subject.SeenServer {
	servers := map[string]subject.SeenServer{}
	for _, id := range j.query.Known {
		if p := j.report.Peer(id); p == nil || !p.Bootstrap { // which need not serve
			servers[id] = subject.SeenServer{}
		}
	}
	maps.Copy(servers, j.query.Servers)
	for i := range j.report.Peers {
		if p := &j.report.Peers[i]; p.State != "" {
			before := servers[p.ID]
			servers[p.ID] = subject.SeenServer{
				Name: cmp.Or(sanitize.Clip(nameOf(j.report, p.ID), longestName), before.Name), FirstSeen: cmp.Or(before.FirstSeen, p.FirstSeen),
			}
		}
	}
	return servers
}

func (j serverJudge) isKnown(id string) bool {
	_, known := slices.BinarySearch(j.query.Known, id)
	return known
}

// isPinned reports whether the operator has asked for this very ID.
func (j serverJudge) isPinned(id string) bool {
	return j.isKnown(id) || slices.Contains(j.query.Names[ServerDown], id)
}

func (j serverJudge) isForgotten(id string) bool {
	since, open := j.query.Since[ServerDown][id]
	p := j.report.Peer(id)
	return open && j.report.AttemptedAt.Sub(since) > missedFor && !j.isPinned(id) && (p == nil || p.State == "")
}

// oneServer judges a peer ID. One that has come back under a new ID has recovered, unless it is pinned.
func (j serverJudge) oneServer(id string, seen subject.SeenServer) subject.Condition {
	c := j.judge(id, []subject.Entry{{Subject: subject.Peer(id), Name: seen.Name}})
	c.Subject, c.Aliases, c.Server, c.Unwatched = subject.Peer(id), serverNames(id, seen.Name), &seen, !j.isKnown(id)
	if c.State != subject.Down || seen.Name == "" || j.isPinned(id) {
		return c
	}
	missedSince := cmp.Or(j.query.Since[ServerDown][id], j.report.AttemptedAt)
	for i := range j.report.Peers {
		p := &j.report.Peers[i]
		isNew := p.FirstSeen.After(seen.FirstSeen) && p.FirstSeen.After(missedSince.Add(-successorWithin))
		if isNew && p.ID != id && resolve.Same(p.Name, seen.Name) && isAtWork(p) {
			c.Gone = true
			return c.Clear("Server "+serverLabel(id, seen.Name)+" is back under a new ID", "It is now "+serverLabel(p.ID, p.Name)+".")
		}
	}
	return c
}

// named judges what a rule names. It is up while any server that it stands for is: one that restarts
// without its identity file leaves a dead namesake behind.
func (j serverJudge) named(name string, directory *resolve.Directory) subject.Condition {
	found, err := directory.All(name, subject.PeerKind)
	if id, isID := resolve.PeerID(name); isID && err != nil {
		found = []subject.Entry{{Subject: subject.Peer(id)}}
	}
	c := j.judge(name, found)
	c.Unwatched = true
	if refusal, ok := errors.AsType[*resolve.Refusal](err); ok && len(found) == 0 && len(refusal.Nearest) > 0 && c.State == subject.Down {
		c.Advice += " If the rule misspells it, the nearest name is " + refusal.Nearest[0] + "."
	}
	return c
}

func (j serverJudge) judge(name string, servers []subject.Entry) subject.Condition {
	var down *judge.Peer
	var undecided bool
	for _, server := range servers {
		switch p := j.report.Peer(server.ID); {
		case p == nil:
		case p.Silent, p.State == judge.Online && !slices.ContainsFunc(p.Servers, mayDoItsJob):
			down = p
		case isAtWork(p):
			c, title := aboutServer(name, p.ID, p.Name)
			return c.Clear(title+" is online again", "")
		case p.State == judge.Joining, p.State == judge.Online, p.State == judge.Unreachable && p.Reach.Outcome == judge.NotChecked:
			undecided = true
		case p.State != "":
			down = p
		}
	}
	// Records that no node answered for may be this server's.
	if undecided || down == nil && slices.ContainsFunc(j.report.Models, func(m judge.Model) bool { return m.PartlyRead }) {
		return subject.Condition{Kind: ServerDown, Name: name}
	}
	if down != nil {
		return listedServerDown(j.report, name, down)
	}
	var gone subject.Entry
	if len(servers) > 0 {
		gone = servers[len(servers)-1]
	}
	c, title := aboutServer(name, gone.ID, gone.Name)
	c.Cause, c.Follows = "It announces no blocks in the swarm.", deadBootstrapBehind(j.report, gone.ID)
	c.Advice = "Check that it is running, and look in its log. If it was stopped on purpose, silence it, or take it out of the rule or the roster."
	return c.Holds(title+" is down", "")
}

func isAtWork(p *judge.Peer) bool {
	return p.Reach.Outcome == judge.Passed && (p.State == judge.WholeModel || slices.ContainsFunc(p.Servers, doesItsJob))
}

// stranger judges whether a server that the roster does not have by its ID is in the swarm.
func (j serverJudge) stranger(id string, seen subject.SeenServer) subject.Condition {
	c, title := aboutServer(id, id, seen.Name)
	c.Kind, c.Server = StrangerJoined, &seen
	switch p := j.report.Peer(id); {
	case j.isKnown(id):
		c.Gone = true
		return c.Clear(title+" is now in the roster", "")
	case p != nil && p.State != "" && p.State != judge.Offline:
		c.Advice = "If you know its owner, add its peer ID to the roster. Otherwise someone else has an initial peer's address, and clients may send it their input."
		return c.Holds(title+" has joined, and is not in the roster", "It announces "+cmp.Or(peerEntry(p).Note, "no blocks")+". A name proves nothing.")
	case p == nil && slices.ContainsFunc(j.report.Models, func(m judge.Model) bool { return m.PartlyRead }):
		return c
	default:
		c.Gone = true
		return c.Clear(title+", which is not in the roster, has left", "")
	}
}

// departed returns the servers that the alerts remember, and those that the Report has lost.
func (j serverJudge) departed() []subject.Entry {
	var entries []subject.Entry
	for _, id := range slices.Sorted(maps.Keys(j.query.Servers)) {
		entries = append(entries, subject.Entry{Subject: subject.Peer(id), Name: j.query.Servers[id].Name, Departed: true})
	}
	for i := range j.report.Models {
		for _, lost := range j.report.Models[i].Losses {
			entries = append(entries, subject.Entry{Subject: subject.Peer(lost.PeerID), Name: lost.Name, Departed: true})
		}
	}
	return entries
}

func listedServerDown(r *judge.Report, name string, p *judge.Peer) subject.Condition {
	c, title := aboutServer(name, p.ID, p.Name)
	if c.Follows = deadBootstrapBehind(r, p.ID); p.State == judge.Offline {
		c.Cause, c.Advice = "It has announced that it is offline.", "Start it again, or look in its log for why it stopped."
		return c.Holds(title+" is down", "")
	}
	if !p.State.Holds() && !p.Silent {
		c.Cause, c.Advice = "Its node serves no blocks, and lists no whole model to the monitor.", "Start its shard, or its Ollama, again."
		return c.Holds(title+" serves nothing", "")
	}
	why := *cmp.Or(p.Obstacle(), new(firstFinding(p.Findings)))
	c.Cause, c.Advice = why.Summary(), why.Advice()
	if p.Silent {
		return c.Holds(title+" is running and announces nothing", "")
	}
	if p.State == judge.Online {
		return c.Holds(title+" is online and does not work", "")
	}
	return c.Holds(title+" is unreachable", "")
}

// aboutServer starts the condition of the server that a rule names, and returns the start of its title.
// Its ID and its public name are empty if they are not known.
func aboutServer(name, id, publicName string) (subject.Condition, string) {
	c := subject.Condition{Kind: ServerDown, Name: name}
	if id == "" {
		return c, "Server “" + quotable(name) + "”"
	}
	c.Subject, c.PeerID = subject.Peer(id), id
	if id != name || publicName != "" {
		c.Aliases = serverNames(id, publicName)
	}
	return c, "Server " + serverLabel(id, publicName)
}
