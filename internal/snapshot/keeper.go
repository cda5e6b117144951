package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/store"
)

// Keeper implements monitor.Snapshots on a store.
type Keeper struct {
	Store store.Store
	// LocalCopy gets every group that is read from Store or written to it. It is nil if Store is itself local.
	LocalCopy store.Store
	// StateJSON renders the v1 state of a Report that has data.
	StateJSON func(report *health.Report, updatePeriod time.Duration) ([]byte, error)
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
func (k *Keeper) Restore(ctx context.Context) *monitor.Snapshot {
	if k.LocalCopy == nil {
		return nil
	}
	snapshot, err := (&Keeper{Store: k.LocalCopy}).Fetch(ctx)
	if err != nil {
		k.Logger.Warn("ignoring the local copy of the last snapshot", "cause", err)
	}
	return snapshot
}

// Fetch returns the store's snapshot, or nil if there is no new one. It then costs one small read.
func (k *Keeper) Fetch(ctx context.Context) (*monitor.Snapshot, error) {
	m, err := readManifest(ctx, k.Store)
	if err != nil || m.Generation == "" {
		return nil, err
	}
	if m.Generation == k.generation {
		return nil, k.unusable
	}
	var snapshot *monitor.Snapshot
	g, err := readGroup(ctx, k.Store, m)
	if g != nil {
		snapshot, err = g.unpack()
	}
	if snapshot != nil || errors.Is(err, monitor.ErrInvalidSnapshot) {
		k.generation, k.unusable = m.Generation, err
	}
	if snapshot != nil {
		k.copy(ctx, g)
	}
	return snapshot, err
}

// Save publishes a snapshot, first of all to the local copy.
func (k *Keeper) Save(ctx context.Context, snapshot *monitor.Snapshot, report *health.Report, fence int64) error {
	if snapshot != k.packedFrom {
		var state []byte
		if report.HasData() {
			var err error
			if state, err = k.StateJSON(report, snapshot.UpdatePeriod); err != nil {
				return err
			}
		}
		g, err := pack(snapshot, state)
		if err != nil {
			return err
		}
		k.packedFrom, k.packed = snapshot, g
		k.copy(ctx, g)
	}
	generation, err := publish(ctx, k.Store, k.packed, fence)
	if err == nil {
		k.generation, k.unusable, k.packedFrom, k.packed = generation, nil, nil, nil
	}
	return err
}

// copy fails nobody's fetch or save, since the copy only matters to a later start.
func (k *Keeper) copy(ctx context.Context, g group) {
	if k.LocalCopy == nil {
		return
	}
	_, err := publish(ctx, k.LocalCopy, g, 0)
	k.copyFault.Note(k.Logger, err, "cannot keep a local copy of the snapshot", "keeping a local copy of the snapshot again")
}
