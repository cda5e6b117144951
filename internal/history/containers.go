package history

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

// gradeSteps give a sample its grade: the highest whose step has no earlier sample of its container.
// Each grade keeps only its newest rowsPerGrade, so a large fleet's past grows sparser and never larger.
var gradeSteps = [...]time.Duration{1: 10 * time.Minute, 2: 4 * time.Hour}

const (
	rowsPerGrade = 120_000
	// queuedSamples is five minutes of 1,000 containers. Beyond it, samples are dropped.
	queuedSamples = 10_000
)

// storedMetrics gives each metric its bit in a stored sample. New ones go at the end.
var storedMetrics = [...]sample.Metric{
	sample.Requests, sample.RequestsMin, sample.LatencyMS, sample.CPUCount, sample.GPUCount, sample.CPUUtil, sample.GPUUtil,
	sample.RAMTotal, sample.RAMUsed, sample.RAMFree, sample.GPURAMTotal, sample.GPURAMUsed, sample.GPURAMFree,
	sample.NetworkRX, sample.NetworkTX, sample.GPURAMCards,
}

type containerKey struct {
	endpoint  int64
	container string
}

func endpointKey(tenant, endpoint string) int64 {
	return keyOf(subject.Subject{Kind: subject.Kind(tenant), ID: endpoint})
}

// sampleRow is a row of the table container_samples. Its JSON form is a stored format.
type sampleRow struct {
	Grade        int
	At, Endpoint int64
	Container    string
	Metrics      []byte
}

type containerQueue struct {
	mu   sync.Mutex
	rows []sampleRow
	// latest has the time of each container's last sample.
	latest map[containerKey]time.Time
}

// AddSample queues a container's status report, whether or not this instance leads.
func (h *History) AddSample(s sample.Sample) {
	key := containerKey{endpointKey(s.Tenant, s.Endpoint), storable(s.Container, longestKey)}
	q := &h.containers
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.rows) >= queuedSamples {
		return
	}
	if q.latest == nil || len(q.latest) > 2*queuedSamples {
		q.latest = map[containerKey]time.Time{}
	}
	grade := len(gradeSteps) - 1
	for grade > 0 && stepStart(millis(s.Time), gradeSteps[grade]) == stepStart(millis(q.latest[key]), gradeSteps[grade]) {
		grade--
	}
	q.latest[key] = s.Time
	q.rows = append(q.rows, sampleRow{grade, s.Time.UnixMicro(), key.endpoint, key.container, packMetrics(s.Values)})
}

func (q *containerQueue) waiting() []sampleRow {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.rows
}

// writeSamples needs h.writing. A row that is already there is left, so a repeated write does no harm.
func (h *History) writeSamples(ctx context.Context) error {
	q := &h.containers
	var rows [][]any
	for _, row := range q.waiting() {
		rows = append(rows, []any{h.opts.Swarm, row.Grade, row.At, row.Endpoint, row.Container, row.Metrics})
	}
	if len(rows) == 0 {
		return nil
	}
	err := h.db.transact(ctx, func(tx session) error {
		return tx.insert(ctx, "container_samples (swarm, grade, at, endpoint, container, metrics)", rows, "ON CONFLICT DO NOTHING")
	})
	if err == nil {
		q.mu.Lock()
		q.rows = slices.Clone(q.rows[len(rows):])
		q.mu.Unlock()
	}
	return err
}

// EachSample calls visit, oldest first, with an endpoint's samples for which from <= Time < to, those still queued included.
// It stops at visit's first error and returns it. Visit must not query the History. Calls take turns.
func (h *History) EachSample(ctx context.Context, tenant, endpoint string, from, to time.Time, visit func(sample.Sample) error) error {
	var stopped error
	err := h.scan(ctx, func(ctx context.Context) error {
		// A visitor who hangs up must not cut a write short.
		unbroken, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
		defer cancel()
		_ = h.flush(unbroken, sampling, h.writeSamples) // what is stored can still be read from a full disk
		var at int64
		var container string
		var packed []byte
		return h.db.each(ctx, `
			SELECT at, container, metrics FROM container_samples WHERE swarm = ? AND grade IN (0, 1, 2) AND at >= ? AND at < ? AND endpoint = ?
			ORDER BY at`,
			[]any{h.opts.Swarm, from.UnixMicro(), to.UnixMicro(), endpointKey(tenant, endpoint)}, []any{&at, &container, &packed}, func() error {
				values, err := unpackMetrics(packed)
				if err != nil {
					return err
				}
				stopped = visit(sample.Sample{Time: time.UnixMicro(at).UTC(), Tenant: tenant, Endpoint: endpoint, Container: container, Values: values})
				return stopped
			})
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// packMetrics returns 32 bits that say which metrics are present, then each one's 64, all little-endian.
func packMetrics(values map[sample.Metric]float64) []byte {
	var present uint32
	packed := make([]byte, 4, 4+8*len(values))
	for bit, metric := range storedMetrics {
		if value, ok := values[metric]; ok {
			present |= 1 << bit
			packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(value))
		}
	}
	binary.LittleEndian.PutUint32(packed, present)
	return packed
}

func unpackMetrics(packed []byte) (map[sample.Metric]float64, error) {
	if len(packed) < 4 || len(packed) != 4+8*bits.OnesCount32(binary.LittleEndian.Uint32(packed)) {
		return nil, errors.New("a stored container sample is damaged")
	}
	present, packed := binary.LittleEndian.Uint32(packed), packed[4:]
	values := make(map[sample.Metric]float64, len(packed)/8)
	for bit, metric := range storedMetrics {
		if present&(1<<bit) != 0 {
			values[metric], packed = math.Float64frombits(binary.LittleEndian.Uint64(packed)), packed[8:]
		}
	}
	return values, nil
}
