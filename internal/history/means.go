package history

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// tiers are the resolutions at which series are kept. A moment is in one tier only: what has been kept for long enough
// is merged into the next. The last one lasts as long as the retention allows.
var tiers = [...]struct{ step, kept time.Duration }{
	{5 * time.Minute, 2 * day},
	{time.Hour, 14 * day},
	{4 * time.Hour, 100 * 365 * day},
}

// shards is the number of rows that hold all the subjects' figures for one step. A row for each subject would be
// mostly overhead, and with a single row one chart would have to read the whole swarm's. It is part of the stored format.
const shards = 32

// exactShard has the models' readings once more, each for just as long as it lasted, so that a report can end at any time.
// They are kept for as long as the finest tier.
const exactShard = shards

func shardOf(subjectKey int64) int64 { return subjectKey & (shards - 1) }

// figureKey stands for one figure of one subject in the database.
func figureKey(subjectKey int64, figure string) int64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(figure)) // it never fails
	return subjectKey ^ int64(hash.Sum64())
}

// mean is a figure's mean over the milliseconds for which it was known. With none, it is a reading that has yet to last.
type mean struct {
	ms    int64
	value float64
	// peak means that the value is the highest, and no mean.
	peak bool
}

func (m mean) with(later mean) mean {
	ms := m.ms + later.ms
	switch {
	case m.peak:
		return mean{ms, max(m.value, later.value), true}
	case m.ms == 0:
		return later
	default:
		return mean{ms: ms, value: m.value + (later.value-m.value)*(float64(later.ms)/float64(ms))}
	}
}

// means is the content of a row of the table series, by figureKey.
type means map[int64]mean

// A stored mean is its key in 64 bits, its milliseconds in 32 and its value in 64, all little-endian.
// The highest of the 32 marks a peak.
const meanSize, peakBit = 20, 1 << 31

func (all means) pack() []byte {
	packed := make([]byte, 0, meanSize*len(all))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(key))
		ms := uint32(all[key].ms)
		if all[key].peak {
			ms |= peakBit
		}
		packed = binary.LittleEndian.AppendUint32(packed, ms)
		packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(all[key].value))
	}
	return packed
}

func unpackMeans(packed []byte, visit func(key int64, m mean)) error {
	if len(packed)%meanSize != 0 {
		return fmt.Errorf("%w: a series has the wrong length", errDamaged)
	}
	for b := range slices.Chunk(packed, meanSize) {
		ms, value := binary.LittleEndian.Uint32(b[8:]), math.Float64frombits(binary.LittleEndian.Uint64(b[12:]))
		visit(int64(binary.LittleEndian.Uint64(b)), mean{int64(ms &^ peakBit), value, ms&peakBit != 0})
	}
	return nil
}

// seriesKey is the key of a row of the table series.
type seriesKey struct {
	shard, at int64
	step      time.Duration
}

func seriesKeyAt(shard, at int64, step time.Duration) seriesKey {
	return seriesKey{shard, stepStart(at, step), step}
}

// seriesRows is means that are to be merged into the table series.
type seriesRows map[seriesKey]means

func (rows seriesRows) add(row seriesKey, figure int64, m mean) {
	if rows[row] == nil {
		rows[row] = means{}
	}
	rows[row][figure] = rows[row][figure].with(m)
}

// write needs the swarm's row to be locked. It leaves rows as they are, so that it can be tried again.
func (rows seriesRows) write(ctx context.Context, tx session, swarm string) error {
	touched := map[int64]stretch{} // by shard
	for row := range rows {
		span, known := touched[row.shard]
		if !known {
			span.start = row.at
		}
		touched[row.shard] = stretch{min(span.start, row.at), max(span.end, row.at+1)}
	}
	merged := seriesRows{}
	for shard, span := range touched {
		err := eachSeriesRow(ctx, tx, swarm, shard, span, func(row seriesKey, packed []byte) error {
			if rows[row] == nil {
				return nil
			}
			return unpackMeans(packed, func(figure int64, m mean) { merged.add(row, figure, m) })
		})
		if err != nil {
			return err
		}
	}
	var values [][]any
	for row, all := range rows {
		for figure, m := range all {
			merged.add(row, figure, m)
		}
		values = append(values, []any{swarm, row.shard, row.at, row.step.Milliseconds(), merged[row].pack()})
	}
	return tx.insert(ctx, "series (swarm, shard, at, step, means)", values, "ON CONFLICT (swarm, shard, at, step) DO UPDATE SET means = excluded.means")
}

// eachSeriesRow visits a shard's rows whose steps start within a stretch, the oldest first.
func eachSeriesRow(ctx context.Context, s session, swarm string, shard int64, span stretch, visit func(seriesKey, []byte) error) error {
	var at, step int64
	var packed []byte
	return s.each(ctx, `SELECT at, step, means FROM series WHERE swarm = ? AND shard = ? AND at >= ? AND at < ? ORDER BY at`,
		[]any{swarm, shard, span.start, span.end}, []any{&at, &step, &packed},
		func() error { return visit(seriesKey{shard, at, duration(step)}, packed) })
}

// storedMean is one figure of one subject over one stored step.
type storedMean struct {
	figure subject.Figure
	stretch
	mean
}

// storedMeans returns some of a subject's figures in the steps that overlap a stretch, the oldest first.
func (h *History) storedMeans(ctx context.Context, s subject.Subject, span stretch, figures []subject.Figure) ([]storedMean, error) {
	return h.meansIn(ctx, shardOf(keyOf(s)), stepStart(span.start, tiers[len(tiers)-1].step), s, span, figures)
}

// exactMeans is storedMeans for a model's single readings.
func (h *History) exactMeans(ctx context.Context, s subject.Subject, span stretch, figures []subject.Figure) ([]storedMean, error) {
	var first int64
	err := h.db.row(ctx, `SELECT coalesce(max(at), 0) FROM series WHERE swarm = ? AND shard = ? AND at <= ?`, h.opts.Swarm, exactShard, span.start).Scan(&first)
	if err != nil {
		return nil, err
	}
	return h.meansIn(ctx, exactShard, first, s, span, figures)
}

// meansIn reads a shard's rows from the one that starts at first.
func (h *History) meansIn(ctx context.Context, shard, first int64, s subject.Subject, span stretch, figures []subject.Figure) ([]storedMean, error) {
	wanted := map[int64]subject.Figure{}
	for _, figure := range figures {
		wanted[figureKey(keyOf(s), figure.Name)] = figure
	}
	var found []storedMean
	err := eachSeriesRow(ctx, h.db.session, h.opts.Swarm, shard, stretch{first, span.end}, func(row seriesKey, packed []byte) error {
		step := stretch{row.at, row.at + row.step.Milliseconds()}
		return unpackMeans(packed, func(key int64, m mean) {
			if figure, ok := wanted[key]; ok && step.end > span.start {
				found = append(found, storedMean{figure, step, m})
			}
		})
	})
	return found, err
}
