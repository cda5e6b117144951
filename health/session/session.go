// Package session is what trials ask of a server, whichever program it runs. Each dialect implements Server.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// MaxHidden bounds the hidden size that a server can claim, and so the bytes of a step. Llama 405B has 16,384.
const MaxHidden = 32768

// A Server's errors are these, a *TooLongError, or those of p2p.Conn.Call, where a p2p.RemoteError is the server's own failure.
// wire.ErrMalformed marks a reply of the wrong shape, and wire.ErrUnknownEncoding one that is not read.
// Those that stand for a refusal also wrap its p2p.RemoteError.
var (
	ErrCacheFull = errors.New("it has no room in its cache")
	ErrNotHosted = errors.New("it does not host these blocks")
	ErrLoading   = errors.New("it has not loaded its blocks")
	ErrNoShape   = errors.New("it gives no hidden size from 1 to 32,768")
)

// TooLongError is the refusal of a session for its length alone.
type TooLongError struct {
	// Longest is how many tokens the server allows.
	Longest int
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("it allows sessions of up to %d tokens", e.Longest)
}

// Abilities say what a dialect can do.
type Abilities struct {
	// Parts means that any run of blocks within a span can be asked for. Otherwise a server always runs its whole span.
	Parts bool
	// Reserves means that a session holds cache for its Length, until it is closed. Otherwise it lingers, so few are opened.
	Reserves bool
	// Training means that Forward and Backward exist.
	Training bool
	Adapters bool
	Batches  bool
	// TokenIDs means that a span from block 0 takes States.IDs.
	TokenIDs bool
	// ShortestStep is the least number of tokens in a step that does the server no harm.
	ShortestStep int
}

// States are the tokens that go into blocks or come out of them.
type States struct {
	// IDs takes the place of Values for a span that takes token IDs.
	IDs []uint32
	// Values has Width numbers for each token, one sequence after another.
	Values []float32
	Width  int
	// Sequences is above 1 for a batch, and otherwise 0 or 1.
	Sequences int
	// Logits means that Values are the scores of the next token: one row, as wide as the vocabulary.
	Logits bool
}

// Tokens returns how many tokens there are, in all sequences.
func (s States) Tokens() int { return len(s.IDs) + len(s.Values)/max(s.Width, 1) }

// Slice returns the tokens of a single sequence from first up to end.
func (s States) Slice(first, end int) States {
	if s.IDs != nil {
		return States{IDs: s.IDs[first:end]}
	}
	return States{Values: s.Values[first*s.Width : end*s.Width], Width: s.Width, Logits: s.Logits}
}

// Request says which blocks are to run, and how.
type Request struct {
	Start, End int
	// Length is the most tokens that a session will have.
	Length int
	// Adapter is empty for the model itself.
	Adapter string
}

// Info is what a server says of itself.
type Info struct {
	// Hidden is 0 in a dialect that does not say. It is then learned from the reply of a span that takes token IDs.
	Hidden int
	// CacheTokens is the free cache, of which a session takes its Length for each block. It is nil if the server does not say.
	CacheTokens *int64
}

// Server is one model on one connection. Every reply that it returns has been checked against its shape, and may be passed on.
type Server interface {
	Abilities() Abilities
	// Info does not wait for the server's compute, so it also shows whether a silent server is still there.
	Info(ctx context.Context, block int) (Info, error)
	// Open sends nothing before the first Step.
	Open(r Request) Session
	Forward(ctx context.Context, r Request, in States) (States, error)
	// Backward returns the gradient of the input, from that of the output.
	Backward(ctx context.Context, r Request, in, gradient States) (States, error)
}

// Session is one sequence of steps on a server's cache. It is of no use after an error.
type Session interface {
	Step(ctx context.Context, in States) (States, error)
	// Close frees the cache, in a dialect that can.
	Close(ctx context.Context)
}

// dialects has the protocols over which clients run blocks, the preferred one first.
var dialects = []struct {
	protocol string
	connect  func(conn *p2p.Conn, prefix string) Server
}{
	{wire.ProtocolInference, newPetals},
	{wire.ProtocolKwaaiBlocks, newKwaai},
}

// For returns the Server of a model in the first dialect among the protocols that a peer offers, and that protocol.
// It returns nil if none is spoken.
func For(conn *p2p.Conn, prefix string, offered []string) (server Server, protocol string) {
	for _, d := range dialects {
		if slices.Contains(offered, d.protocol) {
			return d.connect(conn, prefix), d.protocol
		}
	}
	return nil, ""
}
