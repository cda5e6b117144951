package simswarm

import (
	"cmp"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Compute is how a node runs inference. The zero value is a sound server of a tiny model.
type Compute struct {
	// Protocol replaces Petals' protocol ID, with one whose streams are only closed.
	Protocol string
	// Hidden is the hidden size, 64 if zero.
	Hidden int
	// Weights names a fine-tune. Its blocks give other output than the model's own: all of them, or only those in Blocks.
	Weights string
	Blocks  []string
	// Noise is the relative error of its output, as from quantised weights.
	Noise float64
	// Misrouted is the share of tokens that a block sends to another expert than other servers' blocks do.
	Misrouted float64
	// Model, if set, computes each block from a sequence's start in place of the simulator's own function. It cannot train.
	Model func(block int, states []float32) []float32
	// BlockTime is how long a step takes for each block.
	BlockTime time.Duration
	// Error is the text with which each step fails. Hangs holds each step back until the Compute is replaced.
	Error string
	Hangs bool
	// NaN puts one into each output. Short leaves the last token's last value out.
	NaN, Short bool
	// Steps limits Error and Hangs to that many more steps, if it is above zero.
	Steps int
	// Fault is one that only some uses meet.
	Fault Fault
	// BrokenAdapter names an adapter with which every call fails.
	BrokenAdapter string
	// LongestSession is its --inference_max_length, 8,192 if zero.
	LongestSession int
	// Encode changes each reply before it is sent.
	Encode func(*wire.Tensor)
}

// Fault is a way to fail that a few short steps do not show.
type Fault int

// The faults.
const (
	NoFault       Fault = iota
	LongPrompts         // a step of 64 tokens or more runs out of memory
	Batches             // a batch of several sequences fails
	Backward            // rpc_backward fails
	WrongGradient       // rpc_backward gives half of the gradient
	WrongForward        // rpc_forward computes with other weights
	Skips               // its blocks, or those in Blocks, return their input in a session
	Cheats              // a session that asks for more than 16 tokens gets its input back
	Forgets             // a step does not see the session's earlier ones
	ForgetsLate         // it forgets once a session has 100 tokens
	SkipsInSpans        // a session through several blocks leaves out the last
)

// Sessions counts a node's sessions of inference, and what they and calls for training have carried.
type Sessions struct {
	Open, MostOpen, Total int
	// Held is the cache that open sessions have, in tokens for each block.
	Held int
	// SingleTokens counts the steps of one token, and LongestStep has the tokens of the longest.
	SingleTokens, LongestStep int
	BytesIn, BytesOut         int
	// LastCaller opened the latest session.
	LastCaller peer.ID
}

// SetCompute changes how it runs inference.
func (n *Node) SetCompute(c Compute) {
	n.swarm.changing.Lock()
	defer n.swarm.changing.Unlock()
	n.mu.Lock()
	n.compute = c
	n.mu.Unlock()
	if p := n.process(); p != nil {
		p.offerInference()
	}
}

// Compute returns how it runs inference.
func (n *Node) Compute() Compute {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.compute
}

// Sessions returns its counts since it was added.
func (n *Node) Sessions() Sessions {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sessions
}

func (n *Node) noteSessions(change func(*Sessions)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.sessions)
	n.sessions.MostOpen = max(n.sessions.MostOpen, n.sessions.Open)
}

// SetCache sets the cache that other clients leave free, in tokens for each block. Announce does so too.
func (n *Node) SetCache(tokens int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cache = tokens
}

// freeCache is the figure of rpc_info.
func (n *Node) freeCache() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return max(n.cache-n.sessions.Held, 0)
}

// nextStep returns the Compute for one more step, and ends a fault that has had its number of them.
func (n *Node) nextStep() Compute {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.compute
	if c.Steps > 0 {
		if n.compute.Steps--; n.compute.Steps == 0 {
			n.compute.Error, n.compute.Hangs = "", false
		}
	}
	return c
}

func (c Compute) hidden() int { return cmp.Or(c.Hidden, 64) }

// schema returns the forward_schema of rpc_info.
func (c Compute) schema() Tuple {
	descriptor := Pack(fields{
		{"size", Tuple{nil, 2048, c.hidden()}}, {"dtype", "torch.float32"}, {"layout", "torch.strided"}, {"device_type", nil}, {"device_index", nil},
		{"requires_grad", false}, {"pin_memory", false}, {"compression", 0},
	})
	return Tuple{Tuple{packed(appendExtension(nil, wire.ExtTensorDescriptor, descriptor))}, fields{}}
}

// offerInference offers Petals' protocol whenever rpc_info is offered, as one handler serves both in a real server.
func (p *process) offerInference() {
	info, _ := p.node.behaviours()
	other := p.node.Compute().Protocol
	if other != "" {
		p.host.SetStreamHandler(protocol.ID(other), func(stream network.Stream) { _ = stream.Close() })
	}
	behaviour := Answers
	if other != "" || info == Missing {
		behaviour = Missing
		p.host.RemoveStreamHandler(wire.ProtocolInference)
		p.host.RemoveStreamHandler(wire.ProtocolForwardStream)
	} else {
		p.host.SetStreamHandler(wire.ProtocolInference, p.serveSession)
		p.host.SetStreamHandler(wire.ProtocolForwardStream, p.serveForwardStream)
	}
	p.offer(wire.ProtocolForward, behaviour, decoding(p.forward))
	p.offer(wire.ProtocolBackward, behaviour, decoding(p.backward))
}
