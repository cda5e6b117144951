package judge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// printedID matches a peer ID after dots or in a multiaddr, with whatever stands before it: “name” (…abcdef).
var printedID = regexp.MustCompile(`(?:…|\.{2,}|/p2p/)(\w+)\)?$`)

// Directory finds a Report's peers by what people call them.
type Directory struct {
	byName, byShortID map[string][]*Peer
}

// Directory indexes the Report's peers.
func (r *Report) Directory() Directory {
	d := Directory{map[string][]*Peer{}, map[string][]*Peer{}}
	for i := range r.Peers {
		p := &r.Peers[i]
		d.byShortID[finding.ShortID(p.ID)] = append(d.byShortID[finding.ShortID(p.ID)], p)
		for _, s := range p.Servers {
			name := bareName(s.Info.Name())
			if known := d.byName[name]; name != "" && (known == nil || known[len(known)-1] != p) {
				d.byName[name] = append(known, p)
			}
		}
	}
	return d
}

// Named returns the peers that announce a public name, in any letter case. Anyone can announce any name.
func (d Directory) Named(name string) []*Peer { return slices.Clone(d.byName[bareName(name)]) }

// Find returns the peers that a text stands for: a public name, a peer ID or its last six or more characters,
// a multiaddr, or a server as the pages print it.
func (d Directory) Find(text string) []*Peer {
	found, id := d.Named(text), sanitize.Words(text)
	if match := printedID.FindStringSubmatch(id); match != nil {
		id = match[1]
	}
	for _, p := range d.byShortID[finding.ShortID(id)] {
		if strings.HasSuffix(p.ID, id) && !slices.Contains(found, p) {
			found = append(found, p)
		}
	}
	return found
}

// bareName leaves out letter case, spacing, and what the pages leave out of a name that is a web address.
func bareName(name string) string {
	name = strings.ToLower(sanitize.Words(name))
	return strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
}
