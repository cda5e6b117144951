package judge

import (
	"math"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// SessionTokens is the length of the sessions that Capacity counts.
const SessionTokens = 2048

// Capacity is how many more sessions of SessionTokens fit through all of a model's blocks.
type Capacity struct {
	Sessions int
	// AtLeast means that more may fit, since a server of the limiting blocks does not say how much cache it has.
	AtLeast bool
	// Limit has the blocks with the least room.
	Limit []blocks.Range
}

// Sessions returns how many more sessions of SessionTokens fit on the server, if that is known.
func (s *Server) Sessions() (sessions int, known bool) {
	if s.limitsSessions() {
		return 0, true
	}
	if s.CacheTokens == nil {
		return 0, false
	}
	return int(min(*s.CacheTokens/SessionTokens, math.MaxInt32)), true
}

// limitsSessions reports whether the server refuses a session of SessionTokens, however much cache is free.
func (s *Server) limitsSessions() bool {
	return s.LongestSession > 0 && s.LongestSession < SessionTokens
}

// judgeCache works out CacheTokens from the announcement, whose unit depends on the program, and from the latest trial.
func (s *Server) judgeCache(t seen.ServerTrial, now time.Time) {
	tokens, announced := s.CacheTokensPerBlock()
	switch {
	case t.Class() == seen.CacheFull && s.Computes.Cause != nil:
		tokens = 0
	case !announced || !s.Speaks().Traits().CacheFigure:
		return
	case t.ExtraTensors || (!t.Understood && t.CacheTokens != nil && *t.CacheTokens == *s.Info.CacheTokensLeft):
		// BloomBee's newer source announces plain tokens, the very figure of its rpc_info. Petals announces twice that,
		// so its figures are equal too once half of its cache has filled. Its reply to a step tells it apart.
		tokens = min(*s.Info.CacheTokensLeft, math.MaxInt64-SessionTokens)
	}
	// The server may have announced during a session of ours. It then said more to the trial, while we held none.
	if t.Answered() && t.CacheTokens != nil {
		tokens += min(int64(t.HeldUntil(now)), max(t.Room(*t.CacheTokens)-tokens, 0))
	}
	if t.MostCache > 0 {
		s.CacheSize = max(t.Room(t.MostCache), tokens)
	}
	s.CacheTokens, s.Full = &tokens, tokens == 0 && s.Computes.Outcome != Passed
}

// capacity returns nil if nothing can be said.
func (m *Model) capacity() *Capacity {
	sessions, unknown := make([]int, m.NumBlocks), make([]bool, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		n, known := s.Sessions()
		for block := s.Start; block < s.End; block++ {
			if s.Serves(block) && !s.Capped {
				sessions[block], unknown[block] = sessions[block]+n, unknown[block] || !known
			}
		}
	}
	c := &Capacity{Sessions: math.MaxInt}
	for block, n := range sessions {
		c.Sessions = min(c.Sessions, n)
		unknown[block] = unknown[block] || m.Blocks[block].Standing == Doubtful
	}
	if c.Limit = blocks.Where(m.NumBlocks, func(block int) bool { return sessions[block] == c.Sessions && !unknown[block] }); c.Limit != nil {
		return c
	}
	if c.Sessions == 0 {
		return nil
	}
	c.AtLeast, c.Limit = true, blocks.Where(m.NumBlocks, func(block int) bool { return sessions[block] == c.Sessions })
	return c
}

// CacheInUse returns how many tokens of the server's cache other clients hold, if that is known. Our own sessions do not count.
func (s *Server) CacheInUse() (tokens int64, known bool) {
	if s.CacheSize == 0 {
		return 0, false
	}
	return s.CacheSize - *s.CacheTokens, true
}

// CacheUse returns the share of the cache that clients hold on the fullest block, over the working servers that tell.
func (m *Model) CacheUse() (share float64, known bool) {
	used, size := make([]float64, m.NumBlocks), make([]float64, m.NumBlocks)
	for i := range m.Servers {
		s := &m.Servers[i]
		tokens, tells := s.CacheInUse()
		for block := s.Start; tells && block < s.End; block++ {
			if s.Serves(block) {
				used[block] += float64(tokens)
				size[block] += float64(s.CacheSize)
			}
		}
	}
	for block := range used {
		if size[block] > 0 {
			share, known = max(share, used[block]/size[block]), true
		}
	}
	return share, known
}
