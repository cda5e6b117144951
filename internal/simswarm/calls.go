package simswarm

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	"google.golang.org/protobuf/proto"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// workTime stands for a real node's trip to Python, during which it notices a caller's half-close.
	workTime = time.Millisecond
	// callTimeout is how long Petals waits for the target of an rpc_check.
	callTimeout = 5 * time.Second
)

// handler answers one call. Its error's text goes to the caller.
type handler func(ctx context.Context, caller peer.ID, payload []byte) (proto.Message, error)

// decoding makes a handler of a method that takes its request decoded.
func decoding[R any, P interface {
	*R
	proto.Message
}](method func(context.Context, peer.ID, P) (proto.Message, error)) handler {
	return func(ctx context.Context, caller peer.ID, payload []byte) (proto.Message, error) {
		request := P(new(R))
		if err := proto.Unmarshal(payload, request); err != nil {
			return nil, err
		}
		return method(ctx, caller, request)
	}
}

func (p *process) offerCalls() {
	info, dht := p.node.behaviours()
	p.offer(wire.ProtocolPing, dht, decoding(p.ping))
	p.offer(wire.ProtocolFind, dht, decoding(p.find))
	p.offer(wire.ProtocolStore, dht, decoding(p.store))
	p.offer(wire.ProtocolInfo, info, decoding(p.info))
	p.offer(wire.ProtocolCheck, p.node.options.Check, decoding(p.check))
	p.offerInference()
}

func (p *process) offer(id protocol.ID, behaviour Behaviour, answer handler) {
	switch behaviour {
	case Missing:
		p.host.RemoveStreamHandler(id)
		return
	case Hangs:
		answer = func(ctx context.Context, _ peer.ID, _ []byte) (proto.Message, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
	case Fails:
		answer = func(context.Context, peer.ID, []byte) (proto.Message, error) {
			return nil, errors.New("RuntimeError('the request was refused')")
		}
	}
	p.host.SetStreamHandler(id, func(stream network.Stream) { p.serveCall(stream, answer) })
}

func (p *process) serveCall(stream network.Stream, answer handler) {
	defer stream.Close()
	request, err := wire.ReadEnvelope(stream)
	if err != nil || request.GetCall() == nil {
		return
	}
	p.node.count(string(stream.Protocol()))

	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	go func() { // whatever ends the caller's half of the stream cancels the call
		_, _ = io.Copy(io.Discard, stream)
		cancel()
	}()
	if !p.pause(ctx, workTime) {
		return
	}

	var result wire.Result
	reply, err := answer(ctx, stream.Conn().RemotePeer(), request.GetCall().GetPayload())
	if err == nil {
		result.Payload, err = proto.MarshalOptions{}.MarshalAppend([]byte{}, reply)
	}
	if err != nil {
		result = wire.Result{Error: []byte(err.Error())}
	}
	envelope := &wire.Envelope{CallId: request.GetCallId(), Result: &result}
	if proto.Size(envelope) > wire.MaxEnvelope {
		<-ctx.Done() // a real node drops it without a word
	}
	if ctx.Err() == nil {
		_ = wire.WriteEnvelope(p.replyWriter(ctx, stream), envelope) // the caller may have gone
	}
}

// pause waits for the node's delay and a little more, and reports whether ctx outlasted that.
func (p *process) pause(ctx context.Context, extra time.Duration) bool {
	select {
	case <-time.After(time.Duration(p.node.delay.Load()) + extra):
		return true
	case <-ctx.Done():
		return false
	}
}

// call makes a unary call of the node's own.
func (p *process) call(ctx context.Context, to peer.ID, id string, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := p.host.NewStream(ctx, to, protocol.ID(id))
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	payload, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, request)
	if err != nil {
		return err
	}
	call := &wire.Call{Callee: []byte(to), Protocol: &id, Payload: payload}
	if err := wire.WriteEnvelope(stream, &wire.Envelope{CallId: []byte(rand.Text()[:16]), Call: call}); err != nil {
		return err
	}
	answer, err := wire.ReadEnvelope(stream)
	if err != nil {
		return err
	}
	if text := answer.GetResult().GetError(); text != nil {
		return errors.New(string(text))
	}
	return proto.Unmarshal(answer.GetResult().GetPayload(), reply)
}

func (p *process) self() *wire.Node { return &wire.Node{Id: p.dhtID[:]} }

// notice enters an outside caller that names its DHT ID in the routing table.
func (p *process) notice(caller peer.ID, node *wire.Node) {
	if id := node.GetId(); len(id) == len(wire.ID{}) && p.node.swarm.node(caller) == nil {
		p.dhtTable.add(&contact{peer: caller, dhtID: wire.ID(id)})
	}
}

func (p *process) ping(ctx context.Context, caller peer.ID, request *wire.PingRequest) (proto.Message, error) {
	p.loop.Lock()
	reply := &wire.PingReply{Node: p.self(), Clock: unixSeconds(p.node.now())}
	p.loop.Unlock()
	if id := request.GetNode().GetId(); request.GetValidate() && len(id) > 0 {
		var back wire.PingReply
		err := p.call(ctx, caller, wire.ProtocolPing, &wire.PingRequest{Node: p.self()}, &back)
		reply.Available = err == nil && bytes.Equal(back.GetNode().GetId(), id)
	}
	if reply.GetAvailable() || !request.GetValidate() {
		p.notice(caller, request.GetNode())
	}
	return reply, nil
}

func (p *process) find(_ context.Context, caller peer.ID, request *wire.FindRequest) (proto.Message, error) {
	p.loop.Lock()
	defer p.loop.Unlock()
	p.notice(caller, request.GetNode())
	reply := &wire.FindReply{Node: p.self()}
	for _, key := range request.GetKeys() {
		if len(key) != len(wire.ID{}) {
			return nil, errors.New("a key ID has 20 bytes")
		}
		found := p.storage.find(wire.ID(key), unixSeconds(p.node.now()))
		for _, c := range p.dhtTable.nearest(wire.ID(key), caller) {
			found.NearestIds = append(found.NearestIds, c.dhtID[:])
			found.NearestPeers = append(found.NearestPeers, []byte(c.peer))
		}
		reply.Found = append(reply.Found, found)
	}
	if tamper := p.node.options.Tamper; tamper != nil {
		tamper(request, reply)
	}
	return reply, nil
}

func (p *process) store(_ context.Context, caller peer.ID, request *wire.StoreRequest) (proto.Message, error) {
	p.notice(caller, request.GetNode())
	n := len(request.GetKeys())
	if len(request.GetSubkeys()) != n || len(request.GetValues()) != n || len(request.GetExpiries()) != n {
		return nil, errors.New("AssertionError()")
	}
	reply, now := &wire.StoreReply{Node: p.self()}, unixSeconds(p.node.now())
	for i, key := range request.GetKeys() {
		if len(key) != len(wire.ID{}) {
			return nil, errors.New("a key ID has 20 bytes")
		}
		accepted := true
		put := func(subkey string, value []byte, expiry float64) {
			accepted = p.storage.put(wire.ID(key), subkey, item{value, expiry}, now) && accepted
		}
		if subkey := request.GetSubkeys()[i]; len(subkey) > 0 {
			put(string(subkey), request.GetValues()[i], request.GetExpiries()[i])
		} else if err := wire.ReadDictionary(request.GetValues()[i], func(entry wire.Item) {
			put(string(Pack(string(entry.Subkey))), entry.Value, entry.Expiry)
		}); err != nil {
			return nil, err
		}
		reply.Accepted = append(reply.Accepted, accepted)
	}
	return reply, nil
}

func (p *process) info(_ context.Context, _ peer.ID, request *wire.InfoRequest) (proto.Message, error) {
	n := p.node
	if uid := request.GetBlockUid(); uid != "" && !n.options.AnyBlock && !n.hosts(uid) {
		return nil, fmt.Errorf("KeyError('%s')", uid)
	}
	info := fields{{"version", petalsVersion}, {"dht_client_mode", n.options.Client}, {"cache_tokens_available", n.freeCache()}}
	if request.GetBlockUid() != "" {
		info = append(info, field{"forward_schema", n.Compute().schema()})
	}
	return &wire.InfoReply{Info: Pack(info)}, nil
}

func (n *Node) hosts(uid string) bool {
	prefix, number, _ := strings.Cut(uid, ".")
	block, err := strconv.Atoi(number)
	n.mu.Lock()
	defer n.mu.Unlock()
	return err == nil && n.hosted[prefix][0] <= block && block < n.hosted[prefix][1]
}

// check dials the target directly and has it answer the same call about itself.
func (p *process) check(ctx context.Context, _ peer.ID, request *wire.PingRequest) (proto.Message, error) {
	target := peer.ID(request.GetNode().GetId())
	if target == p.peer {
		return &wire.PingReply{Available: true}, nil
	}
	if member := p.node.swarm.node(target); member != nil {
		c := member.last.Load()
		addrs := slices.Clone(c.addrs)
		if member.options.ReachableInside {
			addrs = []ma.Multiaddr{c.listen}
		} else if c.unlisted {
			addrs = nil
		}
		p.host.Peerstore().AddAddrs(target, addrs, peerstore.TempAddrTTL)
	}
	var reply wire.PingReply
	err := p.call(network.WithForceDirectDial(ctx, "rpc_check"), target, wire.ProtocolCheck, request, &reply)
	return &wire.PingReply{Available: err == nil && reply.GetAvailable()}, nil
}
