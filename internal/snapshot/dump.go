// Package snapshot stores crawls: as a group that is published to a store all or nothing, and as a dump file.
//
// A writer notes its new generation in the manifest, stores the members, and then makes that generation current. Both changes of
// the manifest are compare-and-swap, so a reader gets a whole group or none. Later releases open every earlier format.
package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/gzip"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

const (
	// format is the version of manifests and dumps. Adding a field does not raise it.
	format = 2
	// maxSize limits a dump and each member of a group, both as stored and decompressed.
	maxSize = 64 << 20
	// maxItems limits the items of all a dump's lists together, since three bytes of JSON can decode to a large struct.
	maxItems = 500_000
	// maxPeriod keeps sums of periods from overflowing.
	maxPeriod = 365 * 24 * time.Hour
)

type dump struct {
	Format       int               `json:"format"`
	UpdatePeriod time.Duration     `json:"update_period_ns"`
	Observation  *seen.Observation `json:"observation"`
}

// WriteDump saves a crawl to a file. A failure leaves an earlier file of that name as it was.
func WriteDump(path string, snapshot *monitor.Snapshot) error {
	text, err := encode(snapshot)
	if info, statErr := os.Lstat(path); statErr == nil && !info.Mode().IsRegular() {
		err = errors.New("it exists, and is not a regular file")
	}
	if err == nil {
		err = renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return fmt.Errorf("cannot write the dump %s: %w", path, withoutPath(err))
	}
	return nil
}

// ReadDump reads a file that WriteDump made, gzipped or not, or the observation of a stored group.
func ReadDump(path string) (*monitor.Snapshot, error) {
	var snapshot *monitor.Snapshot
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		snapshot, err = decode(file)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the dump %s: %w", path, withoutPath(err))
	}
	return snapshot, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func encode(snapshot *monitor.Snapshot) ([]byte, error) {
	text, err := json.Marshal(dump{Format: format, UpdatePeriod: snapshot.UpdatePeriod, Observation: snapshot.Observation})
	if err != nil {
		return nil, err
	}
	text = append(text, '\n')
	return text, checkLimits(text)
}

func decode(r io.Reader) (*monitor.Snapshot, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	// The format is read alone, since a later one may have changed any other field.
	var header struct {
		Format int `json:"format"`
	}
	err = json.Unmarshal(text, &header)
	switch _, malformed := errors.AsType[*json.SyntaxError](err); {
	case malformed:
		return nil, fmt.Errorf("it is cut short, or is not JSON: %w", err)
	case header.Format > format:
		return nil, newerFormat(header.Format)
	case header.Format < 1:
		return nil, errors.New("it was not made by swarmvitals status --dump")
	}
	var d dump
	switch err := json.Unmarshal(text, &d); {
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case d.Observation == nil:
		return nil, errors.New("it has no observation")
	case d.UpdatePeriod <= 0 || d.UpdatePeriod > maxPeriod:
		return nil, fmt.Errorf("it is damaged: the update period is %s", d.UpdatePeriod)
	}
	if d.Format == 1 {
		err = migrate1(text, &d)
	}
	if err = cmp.Or(err, d.Observation.Validate()); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if d.Format == 1 && d.Observation.Reading != nil {
		noteHoldings(d.Observation.Reading)
	}
	return &monitor.Snapshot{Observation: d.Observation, UpdatePeriod: d.UpdatePeriod}, nil
}

func newerFormat(found int) error {
	return fmt.Errorf("it has format %d, and this release reads up to format %d; use a newer release", found, format)
}

// readText undoes gzip and drops a byte-order mark. It stops one byte over the limit.
func readText(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	switch magic, _ := buffered.Peek(2); string(magic) { // ReadAll meets the same error
	case "\xff\xfe", "\xfe\xff":
		return nil, errors.New("it is in UTF-16; save it as UTF-8")
	case "\x1f\x8b":
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
		r = unzipped
	}
	text, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if err != nil || len(text) > maxSize {
		return text, err
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxSize>>20)

func checkLimits(text []byte) error {
	if len(text) > maxSize {
		return errTooLarge
	}
	// An item follows a bracket or a comma. So does an object's member, but its colon takes it off again.
	items, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '[', c == '{', c == ',':
			items++
		case c == ':':
			items--
		}
	}
	if items > maxItems {
		return fmt.Errorf("its lists are over the limit of %d items", maxItems)
	}
	return nil
}
