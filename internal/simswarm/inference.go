package simswarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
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
	// BlockTime is how long a step takes for each block.
	BlockTime time.Duration
	// Error is the text with which each step fails. Hangs holds each step back until the Compute is replaced.
	Error string
	Hangs bool
	// NaN puts one into each output. Short leaves the last token's last value out.
	NaN, Short bool
	// Steps limits Error and Hangs to that many more steps, if it is above zero.
	Steps int
}

// Sessions counts a node's sessions of inference.
type Sessions struct{ Open, MostOpen, Total int }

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

func (n *Node) countSession(change int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sessions.Open += change
	n.sessions.MostOpen, n.sessions.Total = max(n.sessions.MostOpen, n.sessions.Open), n.sessions.Total+max(change, 0)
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
	if other != "" || info == Missing {
		p.host.RemoveStreamHandler(wire.ProtocolInference)
		return
	}
	p.host.SetStreamHandler(wire.ProtocolInference, p.serveSession)
}

func (p *process) serveSession(stream network.Stream) {
	defer stream.Close()
	p.node.countSession(1)
	defer p.node.countSession(-1)
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	requests := make(chan *wire.StepRequest)
	go func() { // whatever ends the caller's half of the stream cancels the step under way
		defer cancel()
		for {
			var request wire.StepRequest
			if end, err := wire.ReadFrame(stream, wire.MaxEnvelope, &request); end != nil || err != nil {
				return
			}
			select {
			case requests <- &request:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case request := <-requests:
			if len(request.GetTensors()) == 0 || p.answerStep(ctx, stream, request) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (p *process) answerStep(ctx context.Context, stream io.Writer, request *wire.StepRequest) error {
	output, err := p.step(ctx, request)
	if err != nil {
		return errors.Join(err, wire.WriteFrame(stream, &wire.StreamError{Text: []byte(err.Error())}))
	}
	return wire.WriteFrame(stream, &wire.StepReply{Tensors: []*wire.Tensor{output}})
}

func (p *process) step(ctx context.Context, request *wire.StepRequest) (*wire.Tensor, error) {
	c, uids, input := p.node.nextStep(), strings.Fields(request.GetBlockUids()), request.GetTensors()[0]
	for c.Hangs && (c.Steps > 0 || p.node.Compute().Hangs) {
		if !p.pause(ctx, 10*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	if !p.pause(ctx, time.Duration(len(uids))*c.BlockTime) {
		return nil, ctx.Err()
	}
	states, err := input.Floats(len(input.GetBuffer()) / 4)
	switch size := input.GetSize(); {
	case c.Error != "":
		return nil, errors.New(c.Error)
	case err != nil || len(size) != 3 || int(size[2]) != c.hidden() || len(states) == 0:
		return nil, errors.New("mat1 and mat2 shapes cannot be multiplied")
	}
	for _, uid := range uids {
		if !p.node.options.AnyBlock && !p.node.hosts(uid) {
			return nil, fmt.Errorf("Remote peer does not serve %s", uid) //nolint:staticcheck // Petals' own words
		}
		c.runBlock(uid, p.node.name, states)
	}
	if c.NaN {
		states[0] = float32(math.NaN())
	}
	output := wire.NewTensor(c.hidden(), states)
	if c.Short {
		output.Size[2]--
	}
	return output, nil
}

// runBlock adds to each value a change that depends on that value, the block and the weights.
func (c Compute) runBlock(uid, server string, states []float32) {
	named := func(name string) *rand.Rand {
		hash := fnv.New64a()
		hash.Write([]byte(uid + " " + name))
		return seeded(hash.Sum64())
	}
	const fineTuning = 0.22 // how far a real fine-tune's blocks are from their model's
	weights, tuned, rounding := named(""), named("weights "+c.Weights), named("server "+server)
	isTuned := c.Weights != "" && (c.Blocks == nil || slices.Contains(c.Blocks, uid))
	for i, value := range states {
		weight := weights.NormFloat64() + c.Noise*rounding.NormFloat64()
		if isTuned {
			weight += fineTuning * tuned.NormFloat64()
		}
		states[i] += float32(weight * math.Tanh(float64(value)))
	}
}
