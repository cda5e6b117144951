package snapshot

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Format 1 stored findings in words, where format 2 has classes of error. Whatever else it has is the same in both.

// observation1 is the part of an Observation in format 1 that format 2 has in another form.
type observation1 struct {
	Failure   string
	Findings  []finding1
	Bootstrap []struct{ Findings []finding1 }
	Reading   struct {
		Findings []finding1
		Peers    []peer1
		Newcomer struct{ Greetings []struct{ Fault *finding1 } }
		Vantages []struct{ Failure string }
		Trials   struct{ Models map[string]trials1 }
	}
}

type peer1 struct {
	Reached bool
	Probe   struct {
		Reachable, Capped bool
		Findings          []finding1
	}
	LastFailure struct{ Cause finding1 } `json:"last_failure"`
	Loading     struct{ Fault *finding1 }
	Faults      []finding1
}

type trials1 struct {
	Servers map[string]struct {
		Result  string
		Finding finding1
		// Outputs has for each block of the span the ID of the output that it gave.
		Outputs []int
	}
	Outputs map[int][]output1
	Route   struct{ Failure *finding1 }
}

// output1 is what a block gave for the one fixed input, with all of its tokens in one sketch.
type output1 struct {
	ID, Hidden     int
	Precision      seen.Precision
	Change, Length float32
	Sketch         []byte
	Seen           time.Time
}

// The settings that format 1 does not record are taken to be its defaults.
const (
	timeout1         = 10 * time.Second
	inferencePeriod1 = 10 * time.Minute
)

// migrate1 completes a dump in format 1, which has been decoded from this text as if it were in format 2.
func migrate1(text []byte, d *dump) error {
	var stored struct{ Observation observation1 }
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	old, o := &stored.Observation, d.Observation
	if old.Failure != "" {
		o.Failure = byWords(old.Failure, seen.NobodyAnswered, map[string]seen.Failure{
			"interrupted": seen.CrawlInterrupted, "in time": seen.CutShort, "model index": seen.IndexUnread,
		})
	}
	for i, b := range old.Bootstrap {
		o.Bootstrap[i].Errors = errorsOf(b.Findings...)
	}
	for _, f := range old.Findings {
		seconds := time.Duration(f.number(`for (\d+) s`)) * time.Second
		o.Strain = &seen.Strain{
			Received: int64(f.number(`([\d.]+) Mbit`) * 1e6 / 8 * seconds.Seconds()), Downloading: seconds, Unchecked: int(f.number(`checked: (\d+)`)),
		}
	}
	r := o.Reading
	if r == nil {
		return nil
	}
	r.Period, r.Timeout = d.UpdatePeriod, timeout1
	for _, f := range old.Reading.Findings {
		migrateSwarmFinding(f, r)
	}
	for i := range old.Reading.Peers {
		migratePeer(&old.Reading.Peers[i], &r.Peers[i], r.Time)
	}
	for i, g := range old.Reading.Newcomer.Greetings {
		if g.Fault != nil {
			r.Newcomer.Greetings[i].Errors = errorsOf(*g.Fault)
		}
	}
	for i, v := range old.Reading.Vantages {
		if v.Failure != "" {
			r.Vantages[i].Failure = byWords(v.Failure, seen.VantageSilent, map[string]seen.VantageFailure{
				"replays": seen.VantageReplays, "not read": seen.VantageNotReady, "stale": seen.VantageStale,
			})
		}
	}
	if r.Trials != nil {
		r.Trials.Period = inferencePeriod1
		for prefix, m := range old.Reading.Trials.Models {
			r.Trials.Models[prefix] = migrateTrials(m, r.Trials.Models[prefix])
		}
	}
	return nil
}

func migrateSwarmFinding(f finding1, r *seen.Reading) {
	switch f.Code {
	case finding.SwarmSplit:
		r.DHT.Parts = strings.Split(strings.ReplaceAll(f.part(`peers (.*) lead`), "…", ""), " and ")
	case finding.NodesNotAnswering:
		r.DHT.Silent = int(f.number(`^(\d+)`))
	case finding.FewReplicas:
		r.DHT.LonelyKeys, r.DHT.LonelyKey = int(f.number(`: (\d+)`)), f.part(`such as (.*)\.$`)
	default:
		kind := byWords(f.Summary, seen.LimitOfModels, map[string]seen.LimitKind{
			"blocks were left out": seen.LimitOfModelLength, "Some records": seen.LimitOfRecords, "not checked": seen.LimitOfProbes,
			"the memory": "memory", "out of time": "time", "12,000 nodes": "nodes", "of a reply": "reply",
		})
		r.Limits = append(r.Limits, seen.Limit{
			Kind: kind, Count: int(f.number(`(?:^|out: )(\d+)`)), Example: f.part(`(?:such as "|that hold )([^" ]+)`),
		})
	}
}

func migratePeer(old *peer1, p *seen.PeerReading, at time.Time) {
	if old.Reached || old.Probe.Reachable {
		p.LastAnswer = at
	}
	if p.Probe != nil {
		p.Probe.Answered = old.Probe.Reachable
		if old.Probe.Capped {
			p.Probe.Cap = &seen.RelayCap{}
		}
		for _, f := range old.Probe.Findings {
			if f.Code == finding.RelayLimited {
				p.Probe.Cap = &seen.RelayCap{Bytes: int64(f.number(`(\d+) KiB`)) << 10, Duration: time.Duration(f.number(`(\d+) s`)) * time.Second}
			} else {
				p.Probe.Errors = append(p.Probe.Errors, errorsOf(f)...)
			}
		}
	}
	if p.LastFailure != nil {
		p.LastFailure.Error = old.LastFailure.Cause.asError()
	}
	if old.Loading.Fault != nil {
		p.Loading.Errors = errorsOf(*old.Loading.Fault)
	}
	p.NodeErrors = errorsOf(old.Faults...)
}

// noteHoldings gives each server its spans, from which the next crawl learns who has left.
func noteHoldings(r *seen.Reading) {
	held := map[string][]seen.Span{}
	for i := range r.Models {
		spans, _ := r.Models[i].Spans()
		for _, span := range spans {
			held[span.PeerID] = append(held[span.PeerID], span)
		}
	}
	for i := range r.Peers {
		r.Peers[i].Holds = seen.Holdings(held[r.Peers[i].ID])
	}
}

func migrateTrials(old trials1, m seen.ModelTrials) seen.ModelTrials {
	givers := map[[2]int][]int{} // tags, by block and output
	for _, id := range slices.Sorted(maps.Keys(old.Servers)) {
		s, t := old.Servers[id], m.Servers[id]
		if s.Result != "passed" {
			t.Error = &seen.Error{Class: s.Finding.trialClass(), Detail: s.Finding.Detail}
		}
		m.Tags++
		t.Tag = m.Tags
		for offset, output := range s.Outputs {
			key := [2]int{t.Start + offset, output}
			givers[key] = append(givers[key], t.Tag)
		}
		m.Servers[id] = t
	}
	for _, block := range slices.Sorted(maps.Keys(old.Outputs)) {
		q := seen.Question{Range: blocks.Range{Start: block, End: block + 1}}
		for _, o := range old.Outputs[block] {
			if tags := givers[[2]int{block, o.ID}]; tags != nil {
				whole := seen.Print{Change: o.Change, Length: o.Length, Sketch: o.Sketch}
				q.Answers = append(q.Answers, seen.Answer{Tags: tags, Precision: o.Precision, Width: o.Hidden, Tokens: []seen.Print{whole}})
				q.Put = o.Seen
			}
		}
		m.Questions = append(m.Questions, q, q) // each output was asked for twice before it was kept
	}
	if f := old.Route.Failure; f != nil {
		m.Route.Error = &seen.Error{Class: seen.BrokenOff, Peer: f.PeerID, Detail: f.Detail}
	}
	return m
}
