package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// queueFile is what the data folder keeps of the queue, for a restart while the database is down. It is a stored format.
// It is saved before each write and not after, since the database's token tells whether its sealed batch was written.
type queueFile struct {
	Version int
	Follows string
	Fence   int64
	Sealed  *savedBatch
	Open    *savedBatch
	// Sources are as the open batch leaves them.
	Sources map[subject.Source]savedSource
	Samples []sampleRow
}

const queueFileVersion = 1

type savedSource struct {
	SeenAt   int64
	Baseline json.RawMessage
}

type savedBatch struct {
	Token      string
	Events     []eventRow
	Watches    []savedWatch
	Statuses   []savedStatus
	Subjects   []savedSubject
	Series     []savedSeries
	Peers      map[string]savedPeer
	Departures map[string]int64
	Sources    map[subject.Source]savedSource
}

type savedWatch struct {
	Source     subject.Source
	Start, End int64
}

type savedStatus struct {
	Subject, At int64
	Status      status
	Cause       subject.Cause `json:",omitzero"`
}

type savedSubject struct {
	Subject subject.Subject
	Name    string
}

type savedSeries struct {
	Shard, At int64
	Step      time.Duration
	Means     []byte
}

type savedPeer struct {
	Name, Details string
	FirstSeen     int64
	Present       bool
}

func (h *History) queuePath() string {
	return filepath.Join(h.opts.DataDir, h.opts.Swarm+".unwritten.json")
}

// saveQueue needs the queue's lock. SQLite is in the same folder, so its queue has a file only while it takes no writes.
func (h *History) saveQueue() {
	q := &h.queue
	h.mu.Lock()
	failing := h.faults[recording] != nil
	h.mu.Unlock()
	switch {
	case h.opts.InMemory || h.opts.DataDir == "":
	case !h.db.postgres && q.sealed == nil:
		_ = os.Remove(h.queuePath()) // one that stays does no harm
	case q.unsaved && (h.db.postgres || failing):
		content, err := json.Marshal(queueFile{
			Version: queueFileVersion, Follows: q.follows, Fence: q.fence, Sealed: q.sealed.saved(), Open: q.tracker.batch.saved(),
			Sources: savedSources(q.tracker.sourceRows()), Samples: h.containers.waiting(),
		})
		if err == nil {
			err = renameio.WriteFile(h.queuePath(), content, 0o600, renameio.WithTempDir(h.opts.DataDir))
		}
		q.unsaved = err != nil
		h.unkept.Note(h.opts.Log, err, "cannot keep unwritten history in the data folder; a restart would lose it", "unwritten history is kept again")
	}
}

// loadQueue takes up what an earlier run left. A file that cannot be read costs only itself.
func (h *History) loadQueue() {
	h.queue.tracker, h.queue.stored = newTracker(), map[subject.Source]sourceRow{}
	if h.opts.InMemory || h.opts.DataDir == "" {
		return
	}
	content, err := os.ReadFile(h.queuePath())
	if err == nil {
		h.containers.rows, err = h.queue.restore(content)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.opts.Log.Warn("cannot read the unwritten history of the last run, which becomes a gap in the record", "file", h.queuePath(), "error", err)
	}
}

// restore changes the queue only if the whole file is sound.
func (q *queue) restore(content []byte) ([]sampleRow, error) {
	var file queueFile
	if err := json.Unmarshal(content, &file); err != nil {
		return nil, err
	}
	if file.Version != queueFileVersion || file.Open == nil {
		return nil, fmt.Errorf("it is of version %d, and this release knows %d", file.Version, queueFileVersion)
	}
	t, trackerErr := trackerAt(sourceRows(file.Sources))
	sealed, sealedErr := file.Sealed.batch()
	open, openErr := file.Open.batch()
	if err := errors.Join(trackerErr, sealedErr, openErr); err != nil {
		return nil, err
	}
	t.batch = open
	q.follows, q.fence, q.sealed, q.tracker = file.Follows, file.Fence, sealed, t
	return file.Samples, nil
}

func savedSources(rows map[subject.Source]sourceRow) map[subject.Source]savedSource {
	all := map[subject.Source]savedSource{}
	for source, row := range rows {
		all[source] = savedSource{row.seenAt, row.baseline}
	}
	return all
}

func sourceRows(saved map[subject.Source]savedSource) map[subject.Source]sourceRow {
	all := map[subject.Source]sourceRow{}
	for source, s := range saved {
		all[source] = sourceRow{s.SeenAt, bytes.Clone(s.Baseline)}
	}
	return all
}

func (b *batch) saved() *savedBatch {
	if b == nil {
		return nil
	}
	s := &savedBatch{Token: b.token, Peers: map[string]savedPeer{}, Departures: b.departures, Sources: savedSources(b.sources)}
	for _, e := range b.events {
		s.Events = append(s.Events, rowOfEvent(e))
	}
	for key, end := range b.watches {
		s.Watches = append(s.Watches, savedWatch{key.source, key.start, end})
	}
	for key, c := range b.statuses {
		s.Statuses = append(s.Statuses, savedStatus{key.subject, key.at, c.status, c.cause})
	}
	for _, row := range b.subjects {
		s.Subjects = append(s.Subjects, savedSubject{row.Subject, row.name})
	}
	for key, all := range b.series {
		s.Series = append(s.Series, savedSeries{key.shard, key.at, key.step, all.pack()})
	}
	for id, p := range b.peers {
		s.Peers[id] = savedPeer{p.name, p.details, p.firstSeen, p.present}
	}
	return s
}

func (s *savedBatch) batch() (*batch, error) {
	if s == nil {
		return nil, nil
	}
	b := newBatch()
	b.token, b.sources = s.Token, sourceRows(s.Sources)
	for _, row := range s.Events {
		e, err := row.event()
		if err != nil {
			return nil, err
		}
		b.events = append(b.events, e)
	}
	for _, w := range s.Watches {
		b.watches[watchKey{w.Source, w.Start}] = w.End
	}
	for _, c := range s.Statuses {
		b.statuses[statusKey{c.Subject, c.At}] = change{at: c.At, status: c.Status, cause: c.Cause}
	}
	for _, named := range s.Subjects {
		b.subjects[keyOf(named.Subject)] = subjectRow{named.Subject, named.Name}
	}
	for _, row := range s.Series {
		key := seriesKey{row.Shard, row.At, row.Step}
		if err := unpackMeans(row.Means, func(figure int64, m mean) { b.series.add(key, figure, m) }); err != nil {
			return nil, err
		}
	}
	for id, p := range s.Peers {
		b.peers[id] = peerRow{p.Name, p.Details, p.FirstSeen, p.Present}
	}
	for id, lastSeen := range s.Departures {
		b.depart(id, lastSeen)
	}
	return b, nil
}
