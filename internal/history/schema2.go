package history

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// upgradeToSchema2 loses no event, status or mean.
func upgradeToSchema2(ctx context.Context, tx session, swarm string) error {
	u := upgrade{tx, swarm, newBatch()}
	for _, convert := range []func(context.Context) error{u.baseline, u.events, u.peers, u.summaries} {
		if err := convert(ctx); err != nil {
			return err
		}
	}
	return u.found.writeStatuses(ctx, tx, swarm)
}

// upgrade converts one swarm from schema 1.
type upgrade struct {
	session
	swarm string
	// found gathers the subjects, which schema 1 names only here and there.
	found *batch
}

func (u upgrade) name(s subject.Subject, name string) {
	u.found.subjects[keyOf(s)] = subjectRow{s, name}
}

// baseline splits the one baseline into one for each source. The fleet had no facts, so it starts without.
func (u upgrade) baseline(ctx context.Context) error {
	stored, err := loadState(ctx, u.session, u.swarm, "baseline")
	if stored == nil {
		return err
	}
	var old struct {
		Events       json.RawMessage
		Swarm, Fleet map[int64]subject.State
		Peers        map[string]uint32
	}
	var facts struct{ Bootstrap, Models map[string]json.RawMessage }
	if err := json.Unmarshal(stored, &old); err != nil {
		return err
	}
	if err := json.Unmarshal(old.Events, &facts); err != nil {
		return err
	}
	for id := range facts.Bootstrap {
		u.name(subject.Bootstrap(id), "")
	}
	for prefix := range facts.Models {
		u.name(subject.Model(prefix), "")
	}

	peers := map[int64]string{}
	for id := range old.Peers {
		peers[keyOf(subject.Peer(id))] = id
	}
	for source, states := range map[subject.Source]map[int64]subject.State{subject.Swarm: old.Swarm, subject.Fleet: old.Fleet} {
		b := baseline{Listed: map[int64]listed{}}
		if source == subject.Swarm {
			b.Facts = old.Events
		}
		for key, state := range states {
			b.Listed[key] = listed{status: status{State: state}, Peer: peers[key]}
		}
		converted, _ := json.Marshal(b) // it holds only what was just decoded
		if err := saveState(ctx, u.session, u.swarm, baselinePrefix+string(source), converted); err != nil {
			return err
		}
	}
	return saveState(ctx, u.session, u.swarm, "baseline", nil)
}

// fleetMember finds the backend or endpoint in a sentence of schema 1, which is the only place that names it.
var fleetMember = regexp.MustCompile(`^(?:Backend|Endpoint) (.+?) is (?:online|loading|offline|up|down)\b|^Container .+? (?:joined|left) endpoint (.+)\.$`)

// events keeps every sentence as it is, and lets the filters find the fleet's.
func (u upgrade) events(ctx context.Context) error {
	var kind subject.Kind
	var model, member string
	err := u.each(ctx, `SELECT DISTINCT subject_kind, model, member FROM events WHERE swarm = ? AND subject_kind IN ('peer', 'model', 'bootstrap')`,
		[]any{u.swarm}, []any{&kind, &model, &member}, func() error {
			if kind == subject.BootstrapKind {
				u.name(subject.Bootstrap(member), "")
			} else {
				u.name(subject.Model(model), "")
			}
			return nil
		})
	if err != nil {
		return err
	}

	var updates [][]any
	var at, id int64
	var summary string
	err = u.each(ctx, `SELECT at, id, summary FROM events WHERE swarm = ? AND subject_kind IN ('backend', 'endpoint', 'container')`,
		[]any{u.swarm}, []any{&at, &id, &summary}, func() error {
			if found := fleetMember.FindStringSubmatch(summary); found != nil {
				updates = append(updates, []any{storable(found[1]+found[2], longestKey), u.swarm, at, id})
			}
			return nil
		})
	for i := 0; i < len(updates) && err == nil; i++ {
		err = u.exec(ctx, `UPDATE events SET member = ? WHERE swarm = ? AND at = ? AND id = ?`, updates[i]...)
	}
	return err
}

// peers marks each departure. Schema 1 did not keep how many blocks a server had when, so its last spans stand for all its time.
func (u upgrade) peers(ctx context.Context) error {
	type known struct {
		id       string
		lastSeen int64
		subject.Server
	}
	var all []known
	var id, name, details string
	var lastSeen int64
	err := u.each(ctx, `SELECT id, name, coalesce(last_seen, ?), details FROM peers WHERE swarm = ?`,
		[]any{always.end, u.swarm}, []any{&id, &name, &lastSeen, &details}, func() error {
			u.name(subject.Peer(id), name)
			all = append(all, known{id: id, lastSeen: lastSeen})
			return json.Unmarshal([]byte(details), &all[len(all)-1].Server)
		})
	for i := 0; i < len(all) && err == nil; i++ {
		err = u.peer(ctx, all[i].id, all[i].lastSeen, all[i].Spans)
	}
	return err
}

func (u upgrade) peer(ctx context.Context, id string, lastSeen int64, spans []subject.Span) error {
	key, blocks, offline := keyOf(subject.Peer(id)), 0, true
	for _, span := range spans {
		blocks, offline = blocks+span.Len(), offline && span.State == "offline"
	}
	// Schema 1 counted a server as seen for as long as the swarm held its word that it was offline.
	if offline {
		var wentDown int64
		err := u.row(ctx, `SELECT coalesce(max(at), 0) FROM statuses WHERE swarm = ? AND subject = ? AND status = 2 AND at <= ?`, u.swarm, key, lastSeen).Scan(&wentDown)
		if err == nil && wentDown > 0 {
			lastSeen = wentDown - 1
			err = u.exec(ctx, `UPDATE peers SET last_seen = ? WHERE swarm = ? AND id = ?`, lastSeen, u.swarm, id)
		}
		if err != nil {
			return err
		}
	}
	return u.exec(ctx, `UPDATE statuses SET blocks = CASE WHEN status = 1 THEN ? ELSE 0 END, gone = (status = 2 AND at > ?)
		WHERE swarm = ? AND subject = ?`, blocks, lastSeen, u.swarm, key)
}

// summaries turns sums of readings into means. Schema 1 kept a moment in every tier, and the finest that has it is taken.
func (u upgrade) summaries(ctx context.Context) error {
	watched, err := readTimelines(u.session, u.swarm).watched(ctx, subject.Swarm)
	if err != nil {
		return err
	}
	end := always.end
	for i, tier := range tiers {
		steps, err := column[int64](ctx, u.session, `SELECT DISTINCT at FROM summaries WHERE swarm = ? AND step = ? AND at < ? ORDER BY at`,
			u.swarm, tier.step.Milliseconds(), end)
		if err != nil {
			return err
		}
		if len(steps) > 0 && i+1 < len(tiers) {
			if end, err = u.handOver(ctx, i, steps[0]); err != nil {
				return err
			}
		}
		for _, at := range steps {
			if step := (stretch{at, at + tier.step.Milliseconds()}); at >= end || i+1 == len(tiers) {
				if err := u.step(ctx, step, max(watched.within(step), 1)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// handOver returns the time before which the next tier is to be used, given a tier's first step.
// The next tier's step that holds it is taken whole if it has readings that the finer tier has lost.
func (u upgrade) handOver(ctx context.Context, tier int, first int64) (int64, error) {
	fine, coarse := tiers[tier].step.Milliseconds(), tiers[tier+1].step.Milliseconds()
	start := stepStart(first, tiers[tier+1].step)
	var lost int64
	err := u.row(ctx, `SELECT CAST(coalesce(sum(CASE WHEN step = ? THEN readings ELSE -readings END), 0) AS BIGINT) FROM summaries
		WHERE swarm = ? AND step IN (?, ?) AND at >= ? AND at < ?`, coarse, u.swarm, fine, coarse, start, start+coarse).Scan(&lost)
	if lost > 0 {
		return start + coarse, err
	}
	return start, err
}

// step converts every subject's row for one step, which was watched for so many milliseconds.
func (u upgrade) step(ctx context.Context, step stretch, watched int64) error {
	rows := seriesRows{}
	var key int64
	var readings, servers, blocks, throughput, speed, probes, microseconds float64
	err := u.each(ctx, `SELECT subject, readings, servers, blocks, throughput, speed, probes, round_trip FROM summaries WHERE swarm = ? AND step = ? AND at = ?`,
		[]any{u.swarm, step.end - step.start, step.start}, []any{&key, &readings, &servers, &blocks, &throughput, &speed, &probes, &microseconds}, func() error {
			values := map[string]float64{"servers": servers / readings, "blocks": blocks / readings, "throughput": throughput / readings}
			if u.found.subjects[key].Kind != subject.PeerKind {
				values["speed"] = speed / readings
			}
			if probes > 0 {
				values["round_trip"] = microseconds / probes / 1e6
			}
			for figure, value := range values {
				rows.add(seriesKey{shardOf(key), step.start, duration(step.end - step.start)}, figureKey(key, figure), mean{ms: watched, value: value})
			}
			return nil
		})
	if err != nil {
		return err
	}
	return rows.write(ctx, u.session, u.swarm)
}
