// Package probe makes single checks of a peer, for a crawl or a diagnosis, and records how they end.
package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Check calls a server's rpc_info over the client's connection, dialling if there is none.
// A quick failure is tried once more on a fresh dial.
func Check(ctx context.Context, client *dht.Client, id peer.ID) seen.Probe {
	peers, started := client.Peers(), time.Now()
	result, conn := check(ctx, peers, id)
	if result.Failed() && time.Since(started) < peers.Timeout()/4 {
		if conn != nil {
			conn.Retire()
		}
		result, _ = check(ctx, peers, id)
	}
	return result
}

func check(ctx context.Context, peers p2p.Peers, id peer.ID) (seen.Probe, *p2p.Conn) {
	var (
		used *p2p.Conn
		took time.Duration
	)
	err := peers.Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		sent := time.Now()
		err := callInfo(ctx, peers, conn)
		used, took = conn, time.Since(sent)
		return err
	})
	return Record(used, took, err), used
}

// Record gives the Probe of a call of rpc_info that ended so. conn is nil if none could be had.
func Record(conn *p2p.Conn, took time.Duration, err error) seen.Probe {
	result := seen.Probe{Errors: Classify(err)}
	if err != nil && result.Errors[0].Class != seen.Unsupported {
		return result
	}
	result.Answered, result.RoundTrip = true, took
	result.Addr, result.Relayed = conn.Addr.String(), peeraddr.IsRelayed(conn.Addr)
	if conn.Capped() {
		result.Cap = &seen.RelayCap{Bytes: int64(conn.Limit.Bytes), Duration: conn.Limit.Duration}
	}
	return result
}

// Connect returns why a peer accepts no connection, or nil if it does.
func Connect(ctx context.Context, client *dht.Client, id peer.ID) seen.Errors {
	err := client.Peers().Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		return conn.Echoes(ctx, func(p2p.Echo) error { return nil }) // an open connection may lead nowhere by now
	})
	switch _, unconnected := errors.AsType[*p2p.DialError](err); {
	case unconnected:
		return Classify(err)
	case err == nil || errors.Is(err, p2p.ErrUnsupported):
		return nil
	}
	return seen.Errors{{Stage: seen.Calling, Class: seen.Interrupted, Detail: detail(err)}}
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
	if errors.Is(err, context.DeadlineExceeded) && fresh.Err != nil && !ClassifyAttempt(fresh).Spoiled() {
		return &p2p.DialError{Attempts: []p2p.Attempt{fresh}}
	}
	return err
}
