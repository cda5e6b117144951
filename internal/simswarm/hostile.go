package simswarm

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Attack is one way in which a member of a swarm can try to harm a reader.
type Attack string

// Attacks by records, which honest nodes store and pass on.
const (
	BillionBlocks  Attack = "billion-blocks"  // an index entry for a model of that size
	HugeModels     Attack = "huge-models"     // 300 index entries of 4,096 blocks each
	FloodedIndex   Attack = "flooded-index"   // 100,000 index entries, which just fit a reply
	OverflownIndex Attack = "overflown-index" // so many that the nodes that hold the index cannot send it
	DeepNesting    Attack = "deep-nesting"    // an announcement and an index entry of 60,000 nested lists
	NaNRates       Attack = "nan-rates"       // an announcement whose rates are NaN
	// FarFuture is an announcement that expires in thousands of years. The hostile node also
	// holds such a one for every honest server, which says that it is offline.
	FarFuture Attack = "far-future"
)

// Attacks by the node's own replies to rpc_find.
const (
	HugeLength         Attack = "huge-length"         // a length prefix of 8 GiB, and then bytes for as long as anyone reads
	Trickle            Attack = "trickle"             // ten bytes a second
	MisalignedResults  Attack = "misaligned-results"  // one result more than there are keys
	MisalignedNodes    Attack = "misaligned-nodes"    // fewer peer IDs than DHT IDs
	InventedNeighbours Attack = "invented-neighbours" // new ones each time, nearer than any real node, in both DHTs
)

// Attacks returns them all.
func Attacks() []Attack {
	return []Attack{
		BillionBlocks, HugeModels, FloodedIndex, OverflownIndex, DeepNesting, NaNRates, FarFuture,
		HugeLength, Trickle, MisalignedResults, MisalignedNodes, InventedNeighbours,
	}
}

// AddHostile adds a node, named after its attack, and carries the attack out. Its announcements are for the target's blocks.
func (s *Swarm) AddHostile(attack Attack, target Model) (*Node, error) {
	n, err := s.Add(string(attack), NodeOptions{attack: attack, Tamper: attack.tamper, AnyBlock: true})
	if err != nil {
		return nil, err
	}
	keys := blockKeys(target.Prefix, 0, target.Blocks)
	switch attack {
	case BillionBlocks:
		s.Index(PetalsIndex, "billion", 1e9, "")
	case HugeModels:
		s.floodIndex(300, "huge-", Pack(fields{{"num_blocks", 4096}}))
	case FloodedIndex:
		s.floodIndex(100_000, "", Pack(fields{{"num_blocks", 100}}))
	case OverflownIndex:
		s.floodIndex(100, "padded-", packModel(1, strings.Repeat("x", 60_000)))
	case DeepNesting:
		nested := packed(strings.Repeat("\x91", 60_000) + "\xc0")
		s.put(keys, n.id.String(), Pack(Tuple{2, 1.0, fields{{"nested", nested}}}), time.Now().Add(defaultTTL))
		s.Store(PetalsIndex, "nested", Pack(fields{{"num_blocks", 1}, {"nested", nested}}), defaultTTL)
	case NaNRates:
		nan := math.NaN()
		s.Announce(n, target.Prefix, 0, target.Blocks, Info{Throughput: nan, NetworkRPS: nan, ForwardRPS: nan, InferenceRPS: nan})
	case FarFuture:
		never := time.Now().AddDate(5000, 0, 0)
		for key, entries := range s.Entries(keys...) {
			for subkey := range entries {
				n.process().put(wire.KeyID(key), subkey, Pack(Tuple{0, 1.0}), never)
			}
		}
		s.put(keys, n.id.String(), Info{Throughput: 1}.pack(0, target.Blocks, false), never)
	}
	return n, nil
}

func (s *Swarm) floodIndex(entries int, prefix string, value []byte) {
	key, expiry := wire.KeyID(PetalsIndex), time.Now().Add(defaultTTL)
	for _, p := range nearestOf(s.answering(), key, replicas) {
		for i := range entries {
			p.put(key, prefix+strconv.Itoa(i), value, expiry)
		}
	}
}

func (attack Attack) tamper(request *wire.FindRequest, reply *wire.FindReply) {
	for i, found := range reply.GetFound() {
		switch attack {
		case MisalignedNodes:
			found.NearestPeers = found.GetNearestPeers()[:len(found.GetNearestPeers())/2]
		case InventedNeighbours:
			found.NearestIds, found.NearestPeers = nil, nil
			for range bucketSize {
				id := slices.Clone(request.GetKeys()[i])
				_, _ = rand.Read(id[len(id)/2:]) // it never fails
				found.NearestIds, found.NearestPeers = append(found.NearestIds, id), append(found.NearestPeers, []byte(inventedPeer()))
			}
		}
	}
	if attack == MisalignedResults {
		reply.Found = slices.Insert(reply.GetFound(), 0, &wire.Found{})
	}
}

// inventedPeer returns a well-formed peer ID: the SHA-256 multihash of a key that nobody has.
func inventedPeer() peer.ID { return peer.ID(fmt.Sprintf("\x12\x20%.32s", rand.Text()+rand.Text())) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// replyWriter returns where a reply's frame goes. On an honest node that is the stream.
func (p *process) replyWriter(ctx context.Context, stream network.Stream) io.Writer {
	switch attack := p.node.options.attack; {
	case stream.Protocol() != wire.ProtocolFind:
	case attack == HugeLength:
		return writerFunc(func([]byte) (int, error) {
			_, err := stream.Write(binary.AppendUvarint(nil, 8<<30))
			for filler := make([]byte, 32<<10); err == nil; {
				_, err = stream.Write(filler)
			}
			return 0, err
		})
	case attack == Trickle:
		return writerFunc(func(frame []byte) (int, error) {
			for i := range frame {
				if _, err := stream.Write(frame[i : i+1]); err != nil || !p.pause(ctx, 100*time.Millisecond) {
					return i, io.ErrShortWrite
				}
			}
			return len(frame), nil
		})
	}
	return stream
}
