// Package ratelimit limits how often each client may do something.
package ratelimit

import (
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// maxClients are remembered. Beyond that, the one that has been quiet for longest starts afresh.
const maxClients = 10_000

// PerClient gives each client an allowance that refills. Only a client that has spent some of it is remembered.
// A caller that must not be outrun by parallel requests holds its own lock from Exhausted to Spend.
type PerClient struct {
	every   time.Duration
	burst   int
	clients *lru.Cache[netip.Prefix, *rate.Limiter]
}

// New returns a limiter that allows a burst, and after it one more at every interval.
func New(every time.Duration, burst int) *PerClient {
	clients, _ := lru.New[netip.Prefix, *rate.Limiter](maxClients) // it refuses only a size below 1
	return &PerClient{every, burst, clients}
}

// Exhausted reports whether the client has to wait.
func (p *PerClient) Exhausted(client netip.Addr) bool {
	limiter, known := p.clients.Get(networkOf(client))
	return known && limiter.Tokens() < 1
}

// Spend takes one from the client's allowance, if there is one left.
func (p *PerClient) Spend(client netip.Addr) {
	limiter := rate.NewLimiter(rate.Every(p.every), p.burst)
	if earlier, known, _ := p.clients.PeekOrAdd(networkOf(client), limiter); known {
		limiter = earlier
	}
	limiter.Allow()
}

// networkOf counts an IPv6 client by its /64, all of which one subscriber has.
func networkOf(client netip.Addr) netip.Prefix {
	client = client.Unmap()
	network, _ := client.Prefix(min(client.BitLen(), 64)) // the length fits the address
	return network
}
