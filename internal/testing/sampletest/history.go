// Package sampletest keeps samples in memory, for tests that need no database.
package sampletest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

// History is a sample.History for samples that arrive in order of time. Its zero value is empty.
type History struct {
	mu      sync.Mutex
	samples []sample.Sample
}

// AddSample keeps a sample.
func (h *History) AddSample(s sample.Sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples, s)
}

// Samples returns every sample.
func (h *History) Samples() []sample.Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}

// EachSample visits an endpoint's samples for which from <= Time < to.
func (h *History) EachSample(_ context.Context, tenant, endpoint string, from, to time.Time, visit func(sample.Sample) error) error {
	for _, s := range h.Samples() {
		if s.Tenant != tenant || s.Endpoint != endpoint || s.Time.Before(from) || !s.Time.Before(to) {
			continue
		}
		if err := visit(s); err != nil {
			return err
		}
	}
	return nil
}
