package alert

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

// maxAncestors bounds the saves in a row of which it is not known whether the store took them.
const maxAncestors = 32

// copyFile is one file in the data folder that stands in for a store which is out of reach.
type copyFile struct {
	// written is what the file holds.
	written []byte
	fault   faultlog.Latch
}

// load reports whether there was a sound file to read into value.
func (f *copyFile) load(path string, log *slog.Logger, value any) bool {
	content, err := readIfExists(path)
	if err == nil && content != nil {
		err = json.Unmarshal(content, value)
	}
	if err != nil {
		log.Warn("cannot read a copy in the data folder, which will be replaced", "error", err, "file", path)
		return false
	}
	f.written = content
	return content != nil
}

func (f *copyFile) store(path string, log *slog.Logger, value any) error {
	content, err := json.Marshal(value)
	if err == nil && !bytes.Equal(content, f.written) {
		err = renameio.WriteFile(path, content, 0o600)
	}
	f.fault.Note(log, err, "cannot keep a copy of the alerts in the data folder", "the copy of the alerts is kept again")
	if err == nil {
		f.written = content
	}
	return err
}

// lineage says how the state in memory relates to the store's. Its JSON form is a stored format.
type lineage struct {
	// Ancestors has the digests of what the store last held, and of what has been sent to it since.
	Ancestors []string `json:"ancestors"`
	// Diverged means that this instance has alerted without having read the store, and has not saved since.
	Diverged bool `json:"diverged,omitempty"`
}

// stateCopy is the alert state in the data folder. Without files, it only keeps the lineage.
type stateCopy struct {
	lineage
	files Files
	log   *slog.Logger
	file  copyFile
}

type savedCopy struct {
	lineage
	State json.RawMessage `json:"state"`
}

// read returns an empty state if there is no sound copy.
func (c *stateCopy) read() *state {
	var saved savedCopy
	if c.files != "" && c.file.load(c.files.statePath(), c.log, &saved) {
		if s, err := decodeState(saved.State); err == nil {
			c.lineage = saved.lineage
			return s
		}
	}
	return newState()
}

func (c *stateCopy) write(s *state) {
	if c.files == "" {
		return
	}
	if encoded, err := json.Marshal(s); err == nil { // saving to the store reports a failure
		_ = c.file.store(c.files.statePath(), c.log, savedCopy{c.lineage, encoded}) // which has logged it
	}
}

func digestOf(encoded []byte) string {
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

func (l *lineage) descendsFrom(stored []byte) bool {
	return slices.Contains(l.Ancestors, digestOf(stored))
}

func (l *lineage) noteStored(stored []byte) { l.Ancestors = []string{digestOf(stored)} }

// noteSent keeps the first ancestors, since a store that has failed for long took none of the later saves.
func (l *lineage) noteSent(encoded []byte) {
	if !l.descendsFrom(encoded) {
		l.Ancestors = append(l.Ancestors[:min(len(l.Ancestors), maxAncestors-1)], digestOf(encoded))
	}
}

// Handovers is where instances that have alerted alone leave their states for the leader. Its methods are like those for silences.
type Handovers interface {
	LoadHandovers(ctx context.Context) ([]byte, error)
	UpdateHandovers(ctx context.Context, change func(saved []byte) ([]byte, error)) error
}

type savedHandovers struct {
	States []json.RawMessage `json:"states,omitempty"`
}

func decodeHandovers(saved []byte) (h savedHandovers) {
	_ = json.Unmarshal(saved, &h) // what is damaged cannot be taken over, and is replaced
	return h
}

func (p *persistedState) handOver(ctx context.Context) error {
	own, err := json.Marshal(p.state)
	if err != nil {
		return err
	}
	err = p.handovers.UpdateHandovers(ctx, func(saved []byte) ([]byte, error) {
		return json.Marshal(savedHandovers{append(decodeHandovers(saved).States, own)})
	})
	p.local.Diverged = err != nil
	return err
}

// takeOver merges what other instances have left, and removes it once the result is saved.
func (p *persistedState) takeOver(ctx context.Context) {
	if p.handovers == nil || !p.loaded || p.fault.Failing() {
		return
	}
	p.attempt(ctx, func(ctx context.Context) error {
		saved, err := p.handovers.LoadHandovers(ctx)
		left := decodeHandovers(saved).States
		if len(left) == 0 {
			return err
		}
		for _, each := range left {
			if other, err := decodeState(each); err == nil {
				p.merge(other, p.swarm)
			}
		}
		p.adopted = true
		if err := p.save(ctx); err != nil {
			return err
		}
		return p.handovers.UpdateHandovers(ctx, func(saved []byte) ([]byte, error) {
			all := decodeHandovers(saved).States
			return json.Marshal(savedHandovers{all[min(len(all), len(left)):]})
		})
	})
}
