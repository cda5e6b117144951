package trial

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Validate checks results that were read from a file or a store. No span ends past maxBlocks. Nil is valid.
func (r *Results) Validate(maxBlocks int) error {
	if r == nil {
		return nil
	}
	for prefix, m := range r.Models {
		if err := m.validate(maxBlocks); err != nil {
			return fmt.Errorf("the trials of model %q: %w", prefix, err)
		}
	}
	return nil
}

func (m Model) validate(maxBlocks int) error {
	badSpan := func(start, end int) bool { return start < 0 || end <= start || end > maxBlocks }
	badTime := func(d time.Duration) bool { return d < 0 || d > 365*24*time.Hour }
	for id, s := range m.Servers {
		switch {
		case badSpan(s.Start, s.End) || len(s.Outputs) > s.End-s.Start || badTime(s.Step):
			return fmt.Errorf("server %q has impossible blocks or times", id)
		case s.Finding == nil && s.Result != Passed && s.Result != NotChecked:
			return fmt.Errorf("server %q has failed without a finding", id)
		}
	}
	for block, outputs := range m.Outputs {
		if len(outputs) > maxOutputs || slices.ContainsFunc(outputs, Output.damaged) {
			return fmt.Errorf("the outputs of block %d are damaged", block)
		}
	}
	badHop := func(h Hop) bool { return badSpan(h.Start, h.End) || badTime(h.Step) }
	if r := m.Route; r != nil && (badTime(r.FirstToken) || badTime(r.Step) || slices.ContainsFunc(r.Hops, badHop)) {
		return errors.New("the route has impossible blocks or times")
	}
	return nil
}

// damaged reports whether the fingerprint is one that would disagree with every other, and so blame sound servers.
func (f Fingerprint) damaged() bool {
	if len(f.Sketch) != 2*sketchLength || f.Change < 0 || f.Length < 0 {
		return true
	}
	for bits := range slices.Chunk(f.Sketch, 2) {
		if sum := float64(wire.BFloat16(binary.LittleEndian.Uint16(bits))); math.IsNaN(sum) || math.IsInf(sum, 0) {
			return true
		}
	}
	return false
}
