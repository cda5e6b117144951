package ratelimit

import (
	"net/netip"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	mostStreams = 2000
	// A body up to smallBody costs no more than its connection does, and is never refused.
	// A crowd of large ones therefore cannot silence the containers that report.
	smallBody = 16 << 10
	// The sums of the larger bodies that are being read or handled, in bytes.
	bodiesInAll, bodiesPerClient = 16 << 20, 4 << 20
)

// InFlight bounds what open requests hold of a process's memory and file descriptors. A process has one.
type InFlight struct {
	// MaxStreams is how many live streams can be open.
	MaxStreams int
	streams    *semaphore.Weighted

	mu     sync.Mutex
	bodies map[netip.Prefix]int64
	inAll  int64
}

// NewInFlight gives streams a quarter of the files that may be open, which leaves the rest to the crawl and other requests.
func NewInFlight(openFiles int) *InFlight {
	streams := min(mostStreams, openFiles/4)
	return &InFlight{MaxStreams: streams, streams: semaphore.NewWeighted(int64(streams)), bodies: map[netip.Prefix]int64{}}
}

// Stream makes room for a live stream, if there is any. The caller calls release when it ends.
func (f *InFlight) Stream() (release func(), ok bool) {
	return func() { f.streams.Release(1) }, f.streams.TryAcquire(1)
}

// Body does the same for a request's body of this size.
func (f *InFlight) Body(client netip.Addr, size int64) (release func(), ok bool) {
	if size <= smallBody {
		return func() {}, true
	}
	network := networkOf(client)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inAll+size > bodiesInAll || f.bodies[network]+size > bodiesPerClient {
		return nil, false
	}
	f.inAll += size
	f.bodies[network] += size
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.inAll -= size
		if f.bodies[network] -= size; f.bodies[network] == 0 {
			delete(f.bodies, network)
		}
	}, true
}
