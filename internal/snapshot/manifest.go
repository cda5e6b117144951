package snapshot

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	manifestName    = "manifest.json"
	maxManifestSize = 64 << 10
	// maxFence is the largest integer that every JSON reader keeps exact.
	maxFence = 1<<53 - 1
)

// manifest names the current group, and every other generation that the store may still hold.
// That is how a killed writer's leftovers are found in a store that cannot list its keys.
type manifest struct {
	Format int `json:"format"`
	// Fence is the highest fencing number that has written here.
	Fence int64 `json:"fence"`
	// Generation is empty until a group is whole. Each member is stored as GENERATION.MEMBER.
	Generation string            `json:"generation,omitempty"`
	Members    map[string]member `json:"members,omitempty"`
	// Writing is the only generation that can become the current one.
	Writing string `json:"writing,omitempty"`
	// Retired generations are for the next writer to remove. Until then slow readers can finish with them.
	Retired []string `json:"retired,omitempty"`
}

type member struct {
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

func sizeAndChecksum(content []byte) member {
	return member{Size: len(content), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
}

// newGeneration never repeats itself, so a member is written once and never changes.
// It is in lower case for file systems that ignore case.
func newGeneration() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:10])
}

var generationPattern = regexp.MustCompile(`^[0-9][0-9a-z-]{0,63}$`)

func parseManifest(text []byte) (manifest, error) {
	var m manifest
	err := json.Unmarshal(text, &m)
	if m.Fence < 0 || m.Fence > maxFence {
		m.Fence, err = 0, errors.New("its fence is out of range")
	}
	// Whatever else is wrong, a writer must respect the fence.
	unusable := manifest{Format: format, Fence: m.Fence}
	badName := func(generation string) bool { return generation != "" && !generationPattern.MatchString(generation) }
	switch {
	case m.Format > format:
		return unusable, newerFormat(m.Format)
	case err != nil:
		return unusable, fmt.Errorf("it is damaged: %w", err)
	case m.Format < 1:
		return unusable, errors.New("it has no format")
	case badName(m.Generation), badName(m.Writing), slices.ContainsFunc(m.Retired, badName):
		return unusable, errors.New("it names a malformed generation")
	}
	return m, nil
}

func (m *manifest) retire(generation string) {
	if generation != "" {
		m.Retired = append(m.Retired, generation)
	}
}
