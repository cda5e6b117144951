package apiv2

import "github.com/swarmvitals/swarmvitals/health/judge"

// spareNode is a node that is up and serves no blocks.
type spareNode struct {
	PeerID      string      `json:"peer_id"`
	Name        string      `json:"name"`
	State       judge.State `json:"state" enum:"idle,whole_model"`
	Reached     bool        `json:"reached" doc:"It has answered the monitor lately. Otherwise its state is only its own word."`
	Version     string      `json:"version"`
	WholeModels []string    `json:"whole_models" doc:"The models that it lists."`
}

func newSpareNodes(r *judge.Report) []spareNode {
	nodes := []spareNode{}
	for _, p := range r.NodesWithoutBlocks() {
		nodes = append(nodes, spareNode{p.ID, p.Name, p.State, p.Reach.Outcome == judge.Passed, p.Version(), append([]string{}, p.WholeModels...)})
	}
	return nodes
}
