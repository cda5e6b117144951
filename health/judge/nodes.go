package judge

import (
	"cmp"
	"slices"
)

// NodesWithoutBlocks returns the nodes that are up and serve no blocks: those that serve whole models, then the idle ones, by name.
func (r *Report) NodesWithoutBlocks() []*Peer {
	var nodes []*Peer
	for i := range r.Peers {
		if p := &r.Peers[i]; p.State == WholeModel || p.State == Idle {
			nodes = append(nodes, p)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *Peer) int { return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.Name, b.Name)) })
	return nodes
}

// Version returns the version that the peer announces, or "".
func (p *Peer) Version() string {
	record := p.Listing
	if len(p.Servers) > 0 {
		record = p.Servers[0].Info
	}
	if record == nil || record.Version == nil {
		return ""
	}
	return *record.Version
}
