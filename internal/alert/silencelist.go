package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

// maxSilences bounds those that are active or still to come.
const maxSilences = 200

// silenceList is the stored silences, and this instance's copy of them. It is safe for concurrent use.
type silenceList struct {
	store Store
	log   *slog.Logger
	// copy is in the order of the starts. Nobody changes what it points to.
	copy  atomic.Pointer[[]Silence]
	fault faultlog.Latch

	// mu is held during each call to the store, so that an older reading never replaces a newer one.
	mu      sync.Mutex
	retryAt time.Time
}

// savedSilences is the stored format. It is versioned like the state.
type savedSilences struct {
	Version  int       `json:"version"`
	Silences []Silence `json:"silences"`
}

// current can hold silences that have ended since it was read.
func (l *silenceList) current() []Silence {
	if silences := l.copy.Load(); silences != nil {
		return *silences
	}
	return nil
}

// decode leaves out the silences that have ended. Like the state, a damaged list is replaced and a newer one is not.
func (l *silenceList) decode(stored []byte) (silences []Silence, damaged bool, err error) {
	var saved savedSilences
	damaged = len(stored) > 0 && json.Unmarshal(stored, &saved) != nil
	if saved.Version > stateVersion {
		return nil, false, fmt.Errorf("the list of silences: %w", errNewerState)
	}
	now := time.Now()
	return slices.DeleteFunc(saved.Silences, func(s Silence) bool { return !now.Before(s.EndsAt) }), damaged, nil
}

// refresh reads the store, and reports whether the silences have changed. If it cannot, the copy stays in force.
func (l *silenceList) refresh(ctx context.Context) (changed bool) {
	if !l.mu.TryLock() { // an update is under way, and will bring the copy up to date
		return false
	}
	defer l.mu.Unlock()
	began := time.Now()
	if began.Before(l.retryAt) {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var silences []Silence
	var damaged bool
	stored, err := l.store.LoadSilences(limited)
	if err == nil {
		silences, damaged, err = l.decode(stored)
	}
	switch {
	case ctx.Err() != nil:
		return false
	case damaged:
		l.fault.Begin(l.log, "the saved silences are damaged; the next new one replaces them")
		return false
	case err != nil && time.Since(began) > time.Second:
		l.retryAt = time.Now().Add(storeRetry)
	}
	l.fault.Note(l.log, err, "cannot read the silences; those read before stay in force", "the silences are read again")
	if err != nil || slices.Equal(silences, l.current()) {
		return false
	}
	l.copy.Store(&silences)
	return true
}

func (l *silenceList) add(ctx context.Context, s Silence) error {
	return l.update(ctx, func(silences []Silence) ([]Silence, error) {
		if len(silences) >= maxSilences {
			return nil, InvalidSilenceError(fmt.Sprintf("There are %d silences already, which is the limit. End some first.", maxSilences))
		}
		silences = append(silences, s)
		slices.SortStableFunc(silences, func(a, b Silence) int { return a.StartsAt.Compare(b.StartsAt) })
		return silences, nil
	})
}

func (l *silenceList) remove(ctx context.Context, id string) (removed Silence, err error) {
	err = l.update(ctx, func(silences []Silence) ([]Silence, error) {
		i := slices.IndexFunc(silences, func(s Silence) bool { return strings.EqualFold(s.ID, id) })
		if i < 0 {
			return nil, ErrNoSuchSilence
		}
		removed = silences[i]
		return slices.Delete(silences, i, i+1), nil
	})
	return removed, err
}

func (l *silenceList) update(ctx context.Context, change func([]Silence) ([]Silence, error)) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	var silences []Silence
	err := l.store.UpdateSilences(ctx, func(stored []byte) (_ []byte, err error) {
		if silences, _, err = l.decode(stored); err != nil {
			return nil, err
		}
		if silences, err = change(silences); err != nil {
			return nil, err
		}
		return json.Marshal(savedSilences{stateVersion, silences})
	})
	if err == nil {
		l.copy.Store(&silences)
	}
	return err
}
