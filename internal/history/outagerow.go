package history

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// outageRow is a row of the table outages, whose migration says what each field means.
type outageRow struct {
	start, end             int64
	ending                 Ending
	left, back             int64
	counted, down, planned int64
	stillPlanned           bool
	cause                  subject.Cause
}

const outageColumns = `start_at, end_at, ending, left_at, back_at, counted_at, down_ms, planned_ms, planned, cause_code, cause`

func (o *outageRow) columns() []any {
	return []any{&o.start, &o.end, &o.ending, &o.left, &o.back, &o.counted, &o.down, &o.planned, &o.stillPlanned, &o.cause.Code, &o.cause.Text}
}

func (o outageRow) values() []any {
	return []any{o.start, o.end, string(o.ending), o.left, o.back, o.counted, o.down, o.planned, o.stillPlanned, o.cause.Code, o.cause.Text}
}

// outages returns all that the timeline has, the oldest first.
func (t timeline) outages() (all []outageRow) {
	for rest := t.changes; ; {
		first := slices.IndexFunc(rest, func(c change) bool { return c.State == subject.Down })
		if first < 0 {
			return all
		}
		rest = rest[first:]
		up := slices.IndexFunc(rest, func(c change) bool { return c.State == subject.Up })
		if up < 0 {
			return append(all, t.outage(rest))
		}
		all = append(all, t.outage(rest[:up+1]))
		rest = rest[up:]
	}
}

// outage takes the changes from its start to its end, if it has one.
func (t timeline) outage(changes []change) outageRow {
	first, last := changes[0], changes[len(changes)-1]
	o := outageRow{start: first.at, end: last.at, counted: last.at, left: always.end, back: always.end, cause: first.cause}
	switch last.State {
	case subject.Up:
		o.ending = Recovered
	case subject.Unknown:
		o.ending = Unobserved
	case subject.Down:
		o.ending, o.end, o.stillPlanned = Ongoing, always.end, last.Planned
		o.counted = max(last.at, t.watched.end())
		if last.Gone {
			o.ending = Left
		}
	}
	away := false
	for _, c := range changes {
		if c.Gone && !away {
			o.left, o.back = c.at, always.end
		} else if away && !c.Gone {
			o.back = c.at
		}
		away = c.Gone
	}
	sum := t.sum(stretch{o.start, o.counted})
	o.down, o.planned = sum.down, sum.planned
	return o
}

// asOf returns the Outage, with the time that has been watched since its row was written if it has not ended.
func (o outageRow) asOf(watched watches) Outage {
	if o.end == always.end {
		since := watched.within(stretch{o.counted, always.end})
		o.down += since
		if o.stillPlanned {
			o.planned += since
		}
		o.counted = max(o.counted, watched.end())
	}
	outage := Outage{
		Start: fromMillis(o.start), Ending: o.ending, Cause: o.cause,
		Down: duration(o.down), Planned: duration(o.planned), Unknown: duration(o.counted - o.start - o.down),
	}
	if o.ending == Recovered {
		outage.End = fromMillis(o.end)
	}
	return outage
}
