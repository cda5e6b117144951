package history

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// keyOf stands for a subject in the database. It is short whatever the swarm calls things, and needs no look-up.
func keyOf(s subject.Subject) int64 {
	sum := sha256.Sum256([]byte(string(s.Kind) + "\x00" + s.ID))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// status is the part of a subject.Status whose change makes a row in the table statuses. Its JSON form is a stored format.
type status struct {
	State   subject.State `json:"state,omitempty"`
	Planned bool          `json:"planned,omitempty"`
	Gone    bool          `json:"gone,omitempty"`
	Blocks  int64         `json:"blocks,omitempty"`
	// Alone is the JSON of the Status's spans, or empty.
	Alone string `json:"alone,omitempty"`
}

// change is a row of the table statuses.
type change struct {
	at int64
	status
	cause subject.Cause
	// tally has the record until at. Only a change that is up has one.
	tallied bool
	tally   tally
}

// timeline is what is known of one subject. Uptime, outages and block-hours are all read from it, and so agree.
type timeline struct {
	subject subject.Subject
	// name is the last one that it had, if it was read with others of its kind.
	name string
	// changes are the oldest first. Each holds until the next, but counts only while its source was watched.
	changes []change
	watched watches
}

// during yields each change that held for a part of a stretch, with the milliseconds of that part which were watched.
func (t timeline) during(s stretch) iter.Seq2[change, int64] {
	return func(yield func(change, int64) bool) {
		first := sort.Search(len(t.changes), func(i int) bool { return t.changes[i].at > s.start })
		for i := max(first-1, 0); i < len(t.changes) && t.changes[i].at < s.end; i++ {
			held := stretch{max(t.changes[i].at, s.start), s.end}
			if i+1 < len(t.changes) {
				held.end = min(held.end, t.changes[i+1].at)
			}
			if !yield(t.changes[i], t.watched.within(held)) {
				return
			}
		}
	}
}

// sum adds up a stretch, but for the number of its outages.
func (t timeline) sum(span stretch) (sum tally) {
	for c, watched := range t.during(span) {
		sum.add(c.status, watched)
	}
	return sum
}

// present reports whether the subject was known, and had not left, at some time in a stretch.
func (t timeline) present(s stretch) bool {
	for c := range t.during(s) {
		if c.State != subject.Unknown && (!c.Gone || c.at >= s.start) {
			return true
		}
	}
	return false
}

// watches are the stretches in which a source was observed without a break: in order, and none overlapping.
type watches []watch

type watch struct {
	stretch
	// earlier is the length of all the stretches before it.
	earlier int64
}

// within returns the milliseconds of a stretch that were watched.
func (w watches) within(s stretch) int64 { return w.before(s.end) - w.before(s.start) }

func (w watches) before(at int64) int64 {
	i, _ := slices.BinarySearchFunc(w, at, func(s watch, at int64) int { return cmp.Compare(s.start, at) })
	if i == 0 {
		return 0
	}
	return w[i-1].earlier + min(at, w[i-1].end) - w[i-1].start
}

// end returns when the source was last observed, or 0.
func (w watches) end() int64 {
	if len(w) == 0 {
		return 0
	}
	return w[len(w)-1].end
}

// always is every time that can be stored.
var always = stretch{0, math.MaxInt64}

// timelineReader reads timelines of one swarm, and each source's watches once.
type timelineReader struct {
	session
	swarm   string
	watches map[subject.Source]watches
}

func readTimelines(s session, swarm string) *timelineReader {
	return &timelineReader{s, swarm, map[subject.Source]watches{}}
}

// watched comes before the reading of statuses. A commit between the two then adds only changes that no stretch covers.
func (r *timelineReader) watched(ctx context.Context, source subject.Source) (watches, error) {
	all, known := r.watches[source]
	if known {
		return all, nil
	}
	var next watch
	err := r.each(ctx, `SELECT start_at, end_at FROM watches WHERE swarm = ? AND watched = ? ORDER BY start_at`,
		[]any{r.swarm, string(source)}, []any{&next.start, &next.end}, func() error {
			// Stretches overlap if the clock was set back, and that time counts once.
			if next.start = max(next.start, all.end()); next.start <= next.end {
				all = append(all, next)
				next.earlier += next.end - next.start
			}
			return nil
		})
	r.watches[source] = all
	return all, err
}

const changeColumns = `at, status, planned, gone, blocks, alone, cause_code, cause,
	tallied, up_ms, down_ms, planned_ms, block_ms, alone_ms, outages`

func (c *change) columns() []any {
	t := &c.tally
	return []any{
		&c.at, &c.State, &c.Planned, &c.Gone, &c.Blocks, &c.Alone, &c.cause.Code, &c.cause.Text,
		&c.tallied, &t.up, &t.down, &t.planned, &t.blocks, &t.alone, &t.outages,
	}
}

// values returns a row for writeChanges.
func (c change) values(swarm string, key int64) []any {
	t := c.tally
	return []any{
		swarm, key, c.at, int64(c.State), c.Planned, c.Gone, c.Blocks, c.Alone, storable(c.cause.Code, longestKey), storable(c.cause.Text, longestText),
		c.tallied, t.up, t.down, t.planned, t.blocks, t.alone, t.outages,
	}
}

var replaceChange = regexp.MustCompile(`\w+`).ReplaceAllString(strings.TrimPrefix(changeColumns, "at,"), "$0 = excluded.$0")

func writeChanges(ctx context.Context, tx session, rows [][]any) error {
	return tx.insert(ctx, "statuses (swarm, subject, "+changeColumns+")", rows, "ON CONFLICT (swarm, subject, at) DO UPDATE SET "+replaceChange)
}

// around selects the changes c of a subject s that matter to a stretch: from the last time that it was up before the
// stretch to the first time after it, so that every outage is whole. It takes the stretch's start and end.
const around = `c.swarm = s.swarm AND c.subject = s.subject
	AND c.at >= coalesce((SELECT at FROM statuses u WHERE u.swarm = s.swarm AND u.subject = s.subject AND u.at <= ? AND u.tallied
		ORDER BY at DESC LIMIT 1), 0)
	AND c.at <= coalesce((SELECT at FROM statuses u WHERE u.swarm = s.swarm AND u.subject = s.subject AND u.at >= ? AND u.tallied
		ORDER BY at LIMIT 1), 9223372036854775807)`

// of returns one subject's timeline around a stretch. It has no changes if the subject was never seen.
func (r *timelineReader) of(ctx context.Context, s subject.Subject, span stretch) (t timeline, err error) {
	t.subject = s
	if t.watched, err = r.watched(ctx, s.Kind.Source()); err != nil {
		return t, err
	}
	var c change
	err = r.each(ctx, `SELECT `+changeColumns+` FROM (SELECT CAST(? AS TEXT) AS swarm, CAST(? AS BIGINT) AS subject) s CROSS JOIN statuses c
		WHERE `+around+` ORDER BY c.at`,
		[]any{r.swarm, keyOf(s), span.start, span.end}, c.columns(), func() error {
			t.changes = append(t.changes, c)
			return nil
		})
	return t, err
}

// ofKind calls visit with the timeline around a stretch of each subject of a kind. Visit must not query.
func (r *timelineReader) ofKind(ctx context.Context, kind subject.Kind, span stretch, visit func(timeline)) error {
	return r.where(ctx, `s.kind = ?`, []any{string(kind)}, span, visit)
}

// ofKeys is ofKind for some subjects of any kind.
func (r *timelineReader) ofKeys(ctx context.Context, keys []int64, span stretch, visit func(timeline)) error {
	var args []any
	for _, key := range keys {
		args = append(args, key)
	}
	return r.where(ctx, `s.kind IN `+kindsWithStatus+` AND s.subject IN `+placeholders(len(keys)), args, span, visit)
}

// kindsWithStatus lets a query that is about any kind use an index that begins with the kind.
const kindsWithStatus = `('model', 'peer', 'bootstrap', 'backend', 'endpoint')`

func (r *timelineReader) where(ctx context.Context, condition string, args []any, span stretch, visit func(timeline)) error {
	if err := r.readWatches(ctx); err != nil {
		return err
	}
	var t timeline
	finish := func() {
		if len(t.changes) > 0 {
			visit(t)
		}
	}
	var c change
	var of subject.Subject
	var name string
	err := r.each(ctx, `SELECT `+changeColumns+`, s.kind, s.id, s.name FROM subjects s CROSS JOIN statuses c
		WHERE s.swarm = ? AND `+condition+` AND `+around+` ORDER BY s.kind, s.subject, c.at`,
		slices.Concat([]any{r.swarm}, args, []any{span.start, span.end}), append(c.columns(), &of.Kind, &of.ID, &name), func() error {
			if of != t.subject {
				finish()
				t = timeline{subject: of, name: name, watched: r.watches[of.Kind.Source()]}
			}
			t.changes = append(t.changes, c)
			return nil
		})
	if err == nil {
		finish()
	}
	return err
}

// readWatches fills r.watches for every source.
func (r *timelineReader) readWatches(ctx context.Context) error {
	for _, source := range []subject.Source{subject.Swarm, subject.Fleet} {
		if _, err := r.watched(ctx, source); err != nil {
			return err
		}
	}
	return nil
}
