package history

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"hash/crc32"
	"math"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// baseline is what one source's next Lists is compared with. Its JSON form is a stored format.
type baseline struct {
	// Facts is the source's own part. It is a json.RawMessage until the source has replaced it.
	Facts any `json:"facts"`
	// Listed has each subject of the last Lists, by its key.
	Listed map[int64]listed `json:"listed,omitempty"`
}

type listed struct {
	status
	// Sum is a checksum of what the tables subjects and peers hold of it.
	Sum uint32 `json:"sum,omitempty"`
	// Peer is its ID, if it has a row in the table peers.
	Peer string `json:"peer,omitempty"`
}

// sourceState is what the tracker knows of one source.
type sourceState struct {
	baseline
	// seenAt is the time of its last Lists that was not blind, and triedAt that of its last Lists of any sort.
	seenAt, triedAt time.Time
	// interrupted is whether Lists have been missed since the source last compared.
	interrupted bool
	// watch is the present unbroken stretch of observing it, and zero if there is none.
	watch stretch
	// readings are the figures of its last Lists. They are added to the series once it is known how long they lasted.
	readings []reading
	// excused has the subjects that left under planned work, which has to be asked about until it ends.
	excused map[int64]subject.Status
}

type reading struct {
	shard, figure int64
	value         float64
	// exact is whether it is also kept as it is, in the exactShard.
	peak, exact bool
}

// tracker turns Lists into rows. It does no I/O and reads no clock.
type tracker struct {
	sources map[subject.Source]*sourceState
	batch   *batch
}

func newTracker() *tracker {
	return &tracker{sources: map[subject.Source]*sourceState{}, batch: newBatch()}
}

func (t *tracker) source(name subject.Source) *sourceState {
	if t.sources[name] == nil {
		t.sources[name] = &sourceState{interrupted: true, excused: map[int64]subject.Status{}}
	}
	return t.sources[name]
}

// seal hands over the batch, with the baselines that follow from it, and starts another.
func (t *tracker) seal() *batch {
	b := t.batch
	b.token = rand.Text()
	for source := range b.sources {
		b.sources[source] = t.source(source).row()
	}
	t.batch = newBatch()
	return b
}

func (t *tracker) sourceRows() map[subject.Source]sourceRow {
	all := map[subject.Source]sourceRow{}
	for source, s := range t.sources {
		all[source] = s.row()
	}
	return all
}

func (s *sourceState) row() sourceRow {
	baseline, _ := json.Marshal(s.baseline) // a source's facts are plain data
	return sourceRow{millis(s.seenAt), baseline}
}

// noteLoss says that some Lists were dropped before the next.
func (t *tracker) noteLoss() {
	for _, s := range t.sources {
		s.watch, s.interrupted = stretch{}, true
	}
}

func (t *tracker) track(lists subject.Lists) {
	s := t.source(lists.Source)
	if lists.At.Equal(s.triedAt) || millis(lists.At) == millis(s.seenAt) {
		return // the same again
	}
	s.triedAt, t.batch.sources[lists.Source] = lists.At, sourceRow{}
	if lists.Blind {
		s.watch = stretch{}
	} else {
		t.watch(s, lists)
	}

	changes := lists.Compare(subject.Baseline{SeenAt: s.seenAt, Interrupted: s.interrupted, Facts: s.Facts})
	s.Facts, s.interrupted = changes.Baseline.Facts, changes.Baseline.Interrupted
	t.batch.events = append(t.batch.events, changes.Events...)
	for _, e := range changes.Events {
		if e.Subject.Kind == subject.EndpointKind { // which has no status to name it
			t.batch.subjects[keyOf(e.Subject)] = subjectRow{e.Subject, e.Name}
		}
	}
	if lists.Blind {
		return
	}
	statuses := make(map[int64]*subject.Status, len(lists.Statuses))
	for _, list := range [][]subject.Status{lists.Statuses, changes.Statuses} {
		for i := range list {
			statuses[keyOf(list[i].Subject)] = &list[i]
		}
	}
	t.update(s, lists, statuses)
	t.read(s, millis(lists.At), statuses)
	s.seenAt = lists.At
}

// watch continues the source's stretch if the Lists came in time, and otherwise starts a new one.
func (t *tracker) watch(s *sourceState, lists subject.Lists) {
	now := millis(lists.At)
	if s.watch != (stretch{}) && s.watch.end <= now && now-s.watch.end <= lists.LongestGap.Milliseconds() {
		t.batch.addReadings(s.readings, stretch{s.watch.end, now})
	} else {
		s.watch.start, s.interrupted = now, true
	}
	s.watch.end = now
	t.batch.watches[watchKey{lists.Source, s.watch.start}] = now
}

// update writes what differs from the baseline. A subject that is no longer listed becomes unknown, unless it has left.
func (t *tracker) update(s *sourceState, lists subject.Lists, statuses map[int64]*subject.Status) {
	at, after := millis(lists.At), make(map[int64]listed, len(statuses))
	for key, given := range statuses {
		was := s.Listed[key]
		now := listed{status{State: given.State, Gone: given.Gone, Blocks: int64(given.Blocks)}, was.Sum, was.Peer}
		now.Planned = given.State == subject.Down && lists.Planned != nil && lists.Planned(*given)
		if len(given.Alone) > 0 {
			spans, _ := json.Marshal(given.Alone) // they hold only strings and integers
			now.Alone = string(spans)
		}
		if now.status != was.status {
			t.batch.statuses[statusKey{key, at}] = change{at: at, status: now.status, cause: given.Cause}
		}
		// Of a server that the swarm no longer lists, the last details stay.
		if given.Server != nil || was.Peer == "" {
			t.describe(key, given, &now, at, was.Gone && !now.Gone)
		}
		if now.Gone && !was.Gone && now.Peer != "" {
			t.batch.depart(now.Peer, cmp.Or(millis(s.seenAt), at))
		}
		if after[key] = now; now.Gone && now.Planned {
			s.excused[key] = *given
		} else {
			delete(s.excused, key)
		}
	}
	for key, was := range s.Listed {
		_, stays := after[key]
		switch last, excused := s.excused[key]; {
		case stays, was.Gone && !was.Planned:
		case excused && lists.Planned != nil && lists.Planned(last):
			after[key] = was
		case was.Gone:
			t.batch.statuses[statusKey{key, at}] = change{at: at, status: status{State: was.State, Gone: true}}
			delete(s.excused, key)
		default:
			t.batch.statuses[statusKey{key, at}] = change{at: at}
			if was.Peer != "" {
				t.batch.depart(was.Peer, millis(s.seenAt))
			}
		}
	}
	s.Listed = after
}

// describe writes a subject's name and a server's details, if they have changed or it has come back.
func (t *tracker) describe(key int64, given *subject.Status, now *listed, at int64, returned bool) {
	details, _ := json.Marshal(given.Server) // it holds only strings, integers and a time
	sum := crc32.Update(crc32.ChecksumIEEE(details), crc32.IEEETable, []byte(given.Name))
	if sum == now.Sum && !returned {
		return
	}
	now.Sum, t.batch.subjects[key] = sum, subjectRow{given.Subject, given.Name}
	if given.Server == nil {
		return
	}
	now.Peer = given.Subject.ID
	row := t.batch.peers[now.Peer]
	row.name, row.details, row.firstSeen = given.Name, string(details), cmp.Or(row.firstSeen, millis(given.Server.FirstSeen), at)
	if !given.Gone {
		row.present = true
		delete(t.batch.departures, now.Peer)
	}
	t.batch.peers[now.Peer] = row
}

// read keeps the figures that are known now.
func (t *tracker) read(s *sourceState, at int64, statuses map[int64]*subject.Status) {
	s.readings = s.readings[:0]
	for key, given := range statuses {
		if given.State == subject.Unknown || given.Gone {
			continue
		}
		for figure, value := range given.Figures {
			if !math.IsNaN(value) && !math.IsInf(value, 0) {
				s.readings = append(s.readings, reading{
					shard: shardOf(key), figure: figureKey(key, figure.Name), value: value,
					peak: figure.Peak, exact: given.Subject.Kind == subject.ModelKind,
				})
			}
		}
	}
	t.batch.addReadings(s.readings, stretch{at, at})
}
