package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/probe"
)

const (
	// longestLoad is how long a server can plausibly take to download and load its blocks.
	longestLoad = time.Hour
	// maxJoinersDialled is how many joining servers one crawl connects to.
	maxJoinersDialled = 64
)

// Loading is what is known of a server that announces itself as joining.
type Loading struct {
	// Since is when it was first seen joining with these blocks.
	Since  time.Time `json:"since"`
	Blocks Range     `json:"blocks"`
	// Answered is whether it has accepted a connection since then.
	Answered bool `json:"answered,omitempty"`
	// Fault is why it accepts none now.
	Fault *finding.Finding `json:"fault,omitempty"`
}

// checkJoiners sees whether the joining servers are still there. They offer no call yet, so a connection is enough.
func (cr *crawl) checkJoiners(ctx context.Context) map[string]*Loading {
	loading := map[string]*Loading{}
	var due []turn
	for id, spans := range cr.servers {
		i := slices.IndexFunc(spans, func(s Server) bool { return s.State == Joining })
		if i < 0 {
			continue
		}
		loading[id] = &Loading{Since: cr.reading.Time, Blocks: spans[i].Range}
		if old := cr.earlier[id]; old != nil && old.Loading != nil && old.Loading.Blocks == spans[i].Range {
			*loading[id] = *old.Loading
		}
		due = append(due, turn{id: id})
	}
	var dials sync.WaitGroup
	for _, id := range firstTurns(due, maxJoinersDialled) {
		dials.Go(func() {
			peerID, _ := parsePeerID(id) // spans have valid ones
			switch l, cause := loading[id], probe.Connect(ctx, cr.client, peerID); {
			case cause == nil:
				l.Answered, l.Fault = true, nil
			case cause.Code != finding.NotChecked:
				l.Fault = cause
			}
		})
	}
	dials.Wait()
	return loading
}

// judgeJoining says since when a joining server has been loading, and gives its peer a finding if it is stuck.
func (set *peerSet) judgeJoining(s *Server) {
	seen := set.readings[s.PeerID]
	if s.State != Joining || seen == nil || seen.Loading == nil {
		return
	}
	l := seen.Loading
	s.JoiningSince = l.Since
	waited := set.reading.Time.Sub(l.Since)
	duration := "for at least " + describeWait(waited)
	if waited < time.Minute {
		duration = "since before this check"
	}
	var f finding.Finding
	switch {
	case l.Fault != nil && (l.Answered || !s.usesRelay() || waited >= addressWait):
		f = finding.New(finding.JoiningStuck, "It has announced %s that it is loading %s, and has exited or cannot be reached. %s",
			duration, DescribeBlocks([]Range{s.Range}), l.Fault.Summary)
		f.Advice = probe.AdviceIfExited + " If it is running: " + l.Fault.Advice
		f.Address, f.Detail = l.Fault.Address, l.Fault.Detail
	case waited >= longestLoad:
		f = finding.New(finding.JoiningStuck, "It has been loading %s %s.", DescribeBlocks([]Range{s.Range}), duration)
	default:
		return
	}
	s.Stuck, f.Model = true, s.Model
	p := set.get(s.PeerID)
	p.Findings = append(p.Findings, f)
}

func (s *Server) usesRelay() bool { return *cmp.Or(s.Info.UsingRelay, new(false)) }

func describeWait(d time.Duration) string {
	if d < time.Hour {
		return fmt.Sprintf("%d min", int(d.Minutes()))
	}
	return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
}
