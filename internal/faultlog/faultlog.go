// Package faultlog logs a lasting fault once when it begins and once when it ends, however often it is seen in between.
package faultlog

import (
	"log/slog"
	"sync/atomic"
)

// Latch remembers whether one fault holds. The zero value has no fault. It is safe for concurrent use, and must not be copied.
type Latch struct{ failing atomic.Bool }

// Failing reports whether the fault has begun and not ended.
func (l *Latch) Failing() bool { return l.failing.Load() }

// Begin logs a warning, unless the fault holds already. The arguments are those of slog.
func (l *Latch) Begin(log *slog.Logger, message string, args ...any) {
	if !l.failing.Swap(true) {
		log.Warn(message, args...)
	}
}

// End logs the recovery, if the fault held.
func (l *Latch) End(log *slog.Logger, message string, args ...any) {
	if l.failing.Swap(false) {
		log.Info(message, args...)
	}
}

// Note takes the outcome of an attempt: it calls Begin with the error, or End if there is none. Both lines get args.
func (l *Latch) Note(log *slog.Logger, err error, begins, ends string, args ...any) {
	if err != nil {
		l.Begin(log, begins, append(args, "error", err)...)
	} else {
		l.End(log, ends, args...)
	}
}

// Latches has a Latch for each subject, such as a peer or a receiver. Like any map, it is for one goroutine.
type Latches[Subject comparable] map[Subject]*Latch

// Of returns the subject's Latch, and makes one the first time.
func (ls Latches[Subject]) Of(subject Subject) *Latch {
	if ls[subject] == nil {
		ls[subject] = new(Latch)
	}
	return ls[subject]
}
