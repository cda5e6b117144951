package seen

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// Node is a peer of a dialect that lists its nodes, and whose records do not tell all that a node is doing.
type Node struct {
	ID string `json:"id"`
	// Record is its entry in that list, undecoded. It is nil if the node has a span, whose records are the fresher.
	Record []byte `json:"record,omitempty"`
	// Signs are what it showed at the time Answered. Both are empty if it has not answered lately.
	dialect.Signs
	Answered time.Time `json:"answered,omitzero"`
}

// Node returns the node with this ID, or an empty one.
func (r *Reading) Node(id string) Node {
	if i, ok := slices.BinarySearchFunc(r.Nodes, id, func(n Node, id string) int { return cmp.Compare(n.ID, id) }); ok {
		return r.Nodes[i]
	}
	return Node{}
}
