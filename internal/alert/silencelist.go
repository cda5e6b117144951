package alert

import (
	"context"
	"encoding/json"
	"errors"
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
	// known is whether the copy has ever come from the store.
	known atomic.Bool

	// mu is held during each call to the store, so that an older reading never replaces a newer one.
	mu      sync.Mutex
	retryAt time.Time
	// files is set if the silences are kept in the data folder too. Only then can they change while the store is out of reach.
	files   Files
	file    copyFile
	unsaved silenceChanges
}

// silenceChanges are those that the store has not taken yet. Its JSON form is a stored format.
type silenceChanges struct {
	Added []Silence `json:"added,omitempty"`
	Ended []Silence `json:"ended,omitempty"`
}

func (c silenceChanges) applyTo(silences []Silence) []Silence {
	return byStart(without(slices.Concat(without(silences, c.Added), c.Added), c.Ended))
}

func without(silences, unwanted []Silence) []Silence {
	return slices.DeleteFunc(slices.Clone(silences), func(s Silence) bool { return slices.ContainsFunc(unwanted, s.is) })
}

func byStart(silences []Silence) []Silence {
	slices.SortStableFunc(silences, func(a, b Silence) int { return a.StartsAt.Compare(b.StartsAt) })
	return silences
}

// silencesCopy is the stored format in the data folder.
type silencesCopy struct {
	Known    bool           `json:"known"`
	Silences []Silence      `json:"silences"`
	Unsaved  silenceChanges `json:"unsaved"`
}

func newSilenceList(o Options) *silenceList {
	l := &silenceList{store: o.Store, log: o.Log, files: o.Copy}
	var saved silencesCopy
	if l.files != "" && l.file.load(l.files.silencesPath(), l.log, &saved) {
		l.copy.Store(&saved.Silences)
		l.known.Store(saved.Known)
		l.unsaved = saved.Unsaved
	}
	return l
}

// take makes what the store holds the silences in force. The caller holds mu.
func (l *silenceList) take(silences []Silence) {
	l.copy.Store(&silences)
	l.known.Store(true)
	l.unsaved = silenceChanges{}
	if l.files != "" {
		_ = l.file.store(l.files.silencesPath(), l.log, silencesCopy{Known: true, Silences: silences}) // which has logged it
	}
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
	silences, damaged, err := l.read(limited)
	switch {
	case ctx.Err() != nil:
		return false
	case damaged:
		l.known.Store(true)
		l.fault.Begin(l.log, "the saved silences are damaged; the next new one replaces them")
		return false
	case err != nil && time.Since(began) > time.Second:
		l.retryAt = time.Now().Add(storeRetry)
	}
	l.fault.Note(l.log, err, "cannot read the silences; those read before stay in force", "the silences are read again")
	if err != nil {
		return false
	}
	changed = !slices.EqualFunc(silences, l.current(), Silence.is)
	l.take(silences)
	return changed
}

// read first gives the store the changes that it has missed.
func (l *silenceList) read(ctx context.Context) (silences []Silence, damaged bool, err error) {
	if len(l.unsaved.Added)+len(l.unsaved.Ended) > 0 {
		silences, err = l.write(ctx, func(silences []Silence) ([]Silence, error) { return silences, nil })
		return silences, false, err
	}
	stored, err := l.store.LoadSilences(ctx)
	if err != nil {
		return nil, false, err
	}
	return l.decode(stored)
}

func (l *silenceList) add(ctx context.Context, s Silence) error {
	return l.update(ctx, func(silences []Silence) ([]Silence, error) {
		if len(silences) >= maxSilences {
			return nil, InvalidSilenceError(fmt.Sprintf("There are %d silences already, which is the limit. End some first.", maxSilences))
		}
		return byStart(append(silences, s)), nil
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
	silences, err := l.write(ctx, change)
	_, invalid := errors.AsType[InvalidSilenceError](err)
	switch {
	case err == nil:
		l.take(silences)
		return nil
	case l.files == "", invalid, errors.Is(err, ErrNoSuchSilence), errors.Is(err, errNewerState):
		return err
	}
	return l.updateCopy(change)
}

func (l *silenceList) write(ctx context.Context, change func([]Silence) ([]Silence, error)) (silences []Silence, err error) {
	err = l.store.UpdateSilences(ctx, func(stored []byte) (_ []byte, err error) {
		if silences, _, err = l.decode(stored); err != nil {
			return nil, err
		}
		if silences, err = change(l.unsaved.applyTo(silences)); err != nil {
			return nil, err
		}
		return json.Marshal(savedSilences{stateVersion, silences})
	})
	return silences, err
}

// updateCopy makes a change on this machine, for the store to take when it is back.
func (l *silenceList) updateCopy(change func([]Silence) ([]Silence, error)) error {
	now := time.Now()
	before := slices.DeleteFunc(slices.Clone(l.current()), func(s Silence) bool { return !now.Before(s.EndsAt) })
	after, err := change(slices.Clone(before))
	if err != nil {
		return err
	}
	unsaved := silenceChanges{
		Added: slices.Concat(l.unsaved.Added, without(after, before)),
		Ended: slices.Concat(l.unsaved.Ended, without(before, after)),
	}
	if err := l.file.store(l.files.silencesPath(), l.log, silencesCopy{l.known.Load(), after, unsaved}); err != nil {
		return err
	}
	l.copy.Store(&after)
	l.unsaved = unsaved
	return nil
}
