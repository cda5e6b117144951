package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/gzip"

	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/store"
)

// The members of a group. The state is left out until a crawl has read the swarm.
const (
	observationMember = "observation.json.gz"
	stateMember       = "state.json"
)

var memberNames = []string{observationMember, stateMember}

// attempts is how often a writer starts again because another writer came between.
const attempts = 3

// group is the files of one snapshot, by name. The manifest calls them members, and one version of them a generation.
type group map[string][]byte

func pack(snapshot *monitor.Snapshot, state []byte) (group, error) {
	text, err := encode(snapshot)
	if err == nil && len(state) > maxSize {
		err = errTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("encode the snapshot: %w", err)
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(text) // Close repeats its error
	if err := w.Close(); err != nil {
		return nil, err
	}
	g := group{observationMember: zipped.Bytes()}
	if state != nil {
		g[stateMember] = state
	}
	return g, nil
}

func (g group) unpack() (*monitor.Snapshot, error) {
	snapshot, err := decode(bytes.NewReader(g[observationMember]))
	if err != nil {
		return nil, invalid(observationMember, err)
	}
	return snapshot, nil
}

func invalid(name string, cause error) error {
	return fmt.Errorf("%w: %s: %w", monitor.ErrInvalidSnapshot, name, cause)
}

// publish makes g the store's current group, and returns its generation.
// A fence of 0 is a writer outside any election, whom no fence refuses.
func publish(ctx context.Context, s store.Store, g group, fence int64) (generation string, err error) {
	for range attempts {
		generation = newGeneration()
		if err = claimGeneration(ctx, s, generation, fence); err == nil {
			err = writeMembers(ctx, s, generation, g)
		}
		if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return generation, err
}

// claimGeneration announces a generation in the manifest. From then on no earlier claim can be completed.
func claimGeneration(ctx context.Context, s store.Store, generation string, fence int64) error {
	return s.Update(ctx, manifestName, func(old []byte) ([]byte, error) {
		m, _ := parseManifest(old) // an unusable manifest is replaced
		if fence != 0 && fence < m.Fence {
			return nil, monitor.FencedError{Fence: m.Fence}
		}
		for _, retired := range m.Retired {
			if err := remove(ctx, s, retired); err != nil {
				return nil, err
			}
		}
		m.Retired = nil
		m.retire(m.Writing)
		m.Writing, m.Fence = generation, max(m.Fence, fence)
		return json.Marshal(m)
	})
}

// writeMembers writes a claimed generation's members, and then makes it current if the claim still stands.
func writeMembers(ctx context.Context, s store.Store, generation string, g group) error {
	members := map[string]member{}
	for name, content := range g {
		if err := s.Put(ctx, generation+"."+name, content); err != nil {
			return err
		}
		members[name] = sizeAndChecksum(content)
	}
	err := s.Update(ctx, manifestName, func(old []byte) ([]byte, error) {
		m, _ := parseManifest(old) // an unusable manifest has no claim
		if m.Writing != generation {
			return nil, store.ErrConflict
		}
		m.retire(m.Generation)
		m.Generation, m.Members, m.Writing = generation, members, ""
		return json.Marshal(m)
	})
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	// A client that repeats a write whose reply was lost conflicts with itself.
	if m, _ := readManifest(ctx, s); m.Generation == generation {
		return nil
	}
	// The writer that came between may have removed this generation before it was written.
	return errors.Join(err, remove(ctx, s, generation))
}

func remove(ctx context.Context, s store.Store, generation string) error {
	for _, name := range memberNames {
		if err := s.Remove(ctx, generation+"."+name); err != nil {
			return fmt.Errorf("remove an old snapshot: %w", err)
		}
	}
	return nil
}

// readManifest returns the zero manifest if the store has none.
func readManifest(ctx context.Context, s store.Store) (manifest, error) {
	text, err := s.Get(ctx, manifestName, maxManifestSize)
	switch {
	case errors.Is(err, store.ErrMiss):
		return manifest{}, nil
	case errors.Is(err, store.ErrTooLarge):
		return manifest{}, invalid(manifestName, err)
	case err != nil:
		return manifest{}, err
	}
	m, err := parseManifest(text)
	if err != nil {
		return manifest{}, invalid(manifestName, err)
	}
	return m, nil
}

// readGroup returns the whole group that m names. It is nil if a member has been removed or evicted.
func readGroup(ctx context.Context, s store.Store, m manifest) (group, error) {
	g := group{}
	for _, name := range memberNames {
		want, listed := m.Members[name]
		if !listed && name != observationMember {
			continue
		}
		if want.Size <= 0 || want.Size > maxSize {
			return nil, invalid(name, fmt.Errorf("its size of %d bytes is not within the limit of %d MiB", want.Size, maxSize>>20))
		}
		content, err := s.Get(ctx, m.Generation+"."+name, want.Size)
		switch {
		case errors.Is(err, store.ErrMiss):
			return nil, nil
		case errors.Is(err, store.ErrTooLarge), err == nil && sizeAndChecksum(content) != want:
			return nil, invalid(name, errors.New("its size or checksum differs from the manifest's"))
		case err != nil:
			return nil, err
		}
		g[name] = content
	}
	return g, nil
}
