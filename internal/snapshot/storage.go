package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/store"
)

// Storage saves a swarm's latest snapshot to a store, and fetches it from there. It implements monitor.Snapshots.
type Storage struct {
	Store store.Store
	// LocalCopy gets every group that is read from Store or written to it. It is nil if Store is itself local.
	LocalCopy store.Store
	// StateJSON renders the v1 state of a Report that has data.
	StateJSON func(report *judge.Report, updatePeriod time.Duration) ([]byte, error)
	Logger    *slog.Logger

	// generation is the last one fetched or saved, and unusable is why it could not be used.
	generation string
	unusable   error
	// packed is the group of packedFrom, kept while its save has to be tried again.
	packedFrom *monitor.Snapshot
	packed     group
	copyFault  faultlog.Latch
}

// Restore returns the local copy, or nil.
func (s *Storage) Restore(ctx context.Context) *monitor.Snapshot {
	if s.LocalCopy == nil {
		return nil
	}
	snapshot, err := (&Storage{Store: s.LocalCopy}).Fetch(ctx)
	if err != nil {
		s.Logger.Warn("ignoring the local copy of the last snapshot", "cause", err)
	}
	return snapshot
}

// Fetch returns the store's snapshot, or nil if there is no new one. It then costs one small read.
func (s *Storage) Fetch(ctx context.Context) (*monitor.Snapshot, error) {
	m, err := readManifest(ctx, s.Store)
	if err != nil || m.Generation == "" {
		return nil, err
	}
	if m.Generation == s.generation {
		return nil, s.unusable
	}
	var snapshot *monitor.Snapshot
	g, err := readGroup(ctx, s.Store, m)
	if g != nil {
		snapshot, err = g.unpack()
	}
	if snapshot != nil || errors.Is(err, monitor.ErrInvalidSnapshot) {
		s.generation, s.unusable = m.Generation, err
	}
	if snapshot != nil {
		s.saveLocalCopy(ctx, g)
	}
	return snapshot, err
}

// Save publishes a snapshot, first of all to the local copy.
func (s *Storage) Save(ctx context.Context, snapshot *monitor.Snapshot, report *judge.Report, fence int64) error {
	if snapshot != s.packedFrom {
		var state []byte
		if report.HasData() {
			var err error
			if state, err = s.StateJSON(report, snapshot.UpdatePeriod); err != nil {
				return err
			}
		}
		g, err := pack(snapshot, state)
		if err != nil {
			return err
		}
		s.packedFrom, s.packed = snapshot, g
		s.saveLocalCopy(ctx, g)
	}
	generation, err := publish(ctx, s.Store, s.packed, fence)
	if err == nil {
		s.generation, s.unusable, s.packedFrom, s.packed = generation, nil, nil, nil
	}
	return err
}

// saveLocalCopy only logs a failure, since the copy matters only to a later start.
func (s *Storage) saveLocalCopy(ctx context.Context, g group) {
	if s.LocalCopy == nil {
		return
	}
	_, err := publish(ctx, s.LocalCopy, g, 0)
	s.copyFault.Note(s.Logger, err, "cannot keep a local copy of the snapshot", "keeping a local copy of the snapshot again")
}
