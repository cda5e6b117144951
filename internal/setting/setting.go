// Package setting lets a check say which setting it refuses, so that the error can name the line of the config file.
package setting

import (
	"errors"
	"slices"
)

type placed struct {
	error
	path []any
}

func (p placed) Unwrap() error { return p.error }

// At marks err as being about the setting at a path of keys and list indexes, such as "backends", 2, "url".
// A path that err has already goes on from there. The message stays as it is, and nil stays nil.
func At(err error, path ...any) error {
	if err == nil {
		return nil
	}
	return placed{err, slices.Concat(path, Path(err))}
}

// Path returns the keys (strings) and list indexes (ints) that At gave an error, or nil.
func Path(err error) []any {
	p, _ := errors.AsType[placed](err)
	return p.path
}
