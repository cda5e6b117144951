package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Result is the outcome of the check that every crawl makes of a server.
type Result struct {
	// Checked is false if the monitor's own trouble prevented the check. Congested means that this was its own link.
	Checked, Congested bool
	Reachable          bool
	// Relayed means through a relay, and Capped through one that allows too little for inference.
	Relayed, Capped bool
	// Addr is the multiaddr at which it was reached.
	Addr string
	// RoundTrip is the time of the rpc_info call.
	RoundTrip time.Duration
	// Findings begin with the cause if the server is not Reachable.
	Findings []finding.Finding
}

// Check calls a server's rpc_info over the client's connection, dialling if there is none.
// A quick failure is tried once more on a fresh dial. A server that lacks the call is reachable.
func Check(ctx context.Context, client *dht.Client, id peer.ID) Result {
	peers, started := client.Peers(), time.Now()
	result, conn := check(ctx, peers, id)
	if result.Checked && !result.Reachable && time.Since(started) < peers.Timeout()/4 {
		if conn != nil {
			conn.Retire()
		}
		result, _ = check(ctx, peers, id)
	}
	return result
}

func check(ctx context.Context, peers p2p.Peers, id peer.ID) (Result, *p2p.Conn) {
	var (
		result Result
		used   *p2p.Conn
	)
	err := peers.Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		sent := time.Now()
		err := callInfo(ctx, peers, conn)
		used, result.RoundTrip = conn, time.Since(sent)
		return err
	})
	if dialErr, ok := errors.AsType[*p2p.DialError](err); ok {
		result.Findings = explainProbe(dialErr.Attempts)
	} else if err != nil {
		result.Findings = append(result.Findings, explainCall("rpc_info", err))
	}
	result.Checked = err == nil || result.Findings[0].Code != finding.NotChecked
	result.Congested = errors.Is(err, p2p.ErrCongested)
	result.Reachable = err == nil || result.Findings[0].Code == finding.RPCMissing
	if !result.Reachable {
		result.RoundTrip = 0
		return result, used
	}
	result.Addr = used.Addr.String()
	if result.Relayed, result.Capped = peeraddr.IsRelayed(used.Addr), used.Capped(); result.Capped {
		result.Findings = append(result.Findings, explainCap(used))
	}
	return result, used
}

// callInfo calls rpc_info. A connection to a machine that has lost power or its network looks open for a while,
// so if the answer is late it dials afresh, and a time-out is put down to that dial's failure if there is one.
func callInfo(ctx context.Context, peers p2p.Peers, conn *p2p.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	var (
		redial sync.WaitGroup
		fresh  p2p.Attempt
	)
	redial.Go(func() {
		select {
		case <-time.After(peers.Timeout() / 4):
		case <-ctx.Done():
			return
		}
		if fresh = peers.Network().Dial(ctx, conn.Peer, p2p.Address{Multiaddr: conn.Addr, Trusted: !peeraddr.IsRelayed(conn.Addr)})[0]; fresh.Conn != nil {
			fresh.Conn.Close()
		}
	})
	_, err := conn.Call(ctx, wire.ProtocolInfo, wire.InfoPayload(""))
	cancel()
	redial.Wait()
	if errors.Is(err, context.DeadlineExceeded) && fresh.Err != nil && !ourFault(fresh.Err) {
		return &p2p.DialError{Attempts: []p2p.Attempt{fresh}}
	}
	return err
}
