package swarm_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

type server = healthtest.Server

var (
	start = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)
	front = server{Name: "front", Start: 0, End: 4}
	back  = server{Name: "back", Start: 4, End: 8}
	spare = server{Name: "spare", Start: 2, End: 6}
)

func in(state judge.State, s server) server {
	s.State = state
	return s
}

func crawl(servers ...server) *seen.Observation {
	return healthtest.Observation(start, healthtest.Model{Prefix: "llama", Blocks: 8, Servers: servers})
}

func failed() *seen.Observation {
	return healthtest.Failed(start, crawl())
}

func noModels() *seen.Observation { return healthtest.Observation(start) }

// unanswered is the crawl as it would be had no node answered for the back half.
func unanswered(o *seen.Observation) *seen.Observation {
	o.Reading.Models[0].Unanswered = []blocks.Range{{Start: 4, End: 8}}
	return o
}

// unchecked is the crawl as it would be had the monitor run out of files while probing.
func unchecked(o *seen.Observation) *seen.Observation {
	for i := range o.Reading.Peers {
		o.Reading.Peers[i].Probe = &seen.Probe{Errors: healthtest.Spoiled()}
	}
	o.Bootstrap[0].Answered, o.Bootstrap[0].Errors = false, healthtest.Spoiled()
	return o
}

// inGrace is the crawl as it would be were each failed probe the first after one that passed.
func inGrace(o *seen.Observation) *seen.Observation {
	for i := range o.Reading.Peers {
		p := &o.Reading.Peers[i]
		p.Failures, p.LostSince, p.LastAnswer = min(p.Failures, 1), time.Time{}, o.Time
	}
	return o
}

func compare(before subject.Baseline, r *judge.Report) (subject.Baseline, []subject.Event) {
	changes := swarm.Lists(r, time.Minute).Compare(before)
	return changes.Baseline, changes.Events
}

// restart stands between two crawls.
var restart *seen.Observation

// replay compares crawls a minute apart, and returns their events as "minute kind peer" and as values.
func replay(t *testing.T, crawls ...*seen.Observation) (lines []string, all []subject.Event) {
	t.Helper()
	names := map[string]string{}
	for _, name := range []string{"front", "back", "spare", "bootstrap"} {
		names[healthtest.PeerID(name)] = name
	}
	var (
		baseline subject.Baseline
		previous *seen.Observation
	)
	for minute, o := range crawls {
		if o == restart {
			stored, err := json.Marshal(baseline.Facts)
			baseline = subject.Baseline{SeenAt: baseline.SeenAt, Interrupted: true, Facts: json.RawMessage(stored)}
			if err != nil {
				t.Fatalf("the baseline %s does not survive storage: %v", stored, err)
			}
			continue
		}
		o.Time = start.Add(time.Duration(minute) * time.Minute)
		if o.Failure == "" {
			o.Reading.Time = o.Time
			previous = healthtest.After(previous, o)
		}
		var events []subject.Event
		baseline, events = compare(baseline, judge.Assess(o))
		for _, e := range events {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%d %s %s", e.Time.Minute(), e.Kind, names[e.Member])))
		}
		all = append(all, events...)
	}
	return lines, all
}

func TestCompare(t *testing.T) {
	type crawls = []*seen.Observation
	longer := healthtest.Observation(start, healthtest.Model{Prefix: "llama", Blocks: 10, Servers: []server{front, back}})
	for _, c := range []struct {
		name   string
		crawls crawls
		want   string
	}{
		{"a first sight is no change", crawls{crawl(front, in(judge.Unreachable, back))}, ""},
		{"join and leave", crawls{crawl(front, back), crawl(front, back, spare), crawl(front, back)}, "1 server_joined spare; 2 server_left spare"},
		{"loading, then online, is one join", crawls{crawl(front, back), crawl(front, back, in(judge.Joining, spare)), crawl(front, back, spare)},
			"1 server_joined spare; 2 server_loaded spare"},
		{"offline, then expired, is one departure", crawls{crawl(front, back, spare), crawl(front, back, in(judge.Offline, spare)), crawl(front, back)}, "1 server_left spare"},
		{"joining unreachable", crawls{crawl(front, back), crawl(front, back, in(judge.Unreachable, spare))}, "1 server_joined spare; 1 server_unreachable spare"},
		{"a move", crawls{crawl(front, back, spare), crawl(front, back, server{Name: "spare", End: 3})}, "1 server_moved spare"},
		{"a departure breaks the model", crawls{crawl(front, back), crawl(front), crawl(front), crawl(front, back)},
			"1 server_left back; 1 model_broken back; 3 server_joined back; 3 model_recovered back"},
		{"the harmless departure is not blamed", crawls{crawl(front, back, server{Name: "spare", End: 4}), crawl(front, in(judge.Unreachable, back))},
			"1 server_unreachable back; 1 server_left spare; 1 model_broken back"},
		{"recovery waits for the loading to end", crawls{crawl(front, in(judge.Unreachable, back)), crawl(front, in(judge.Joining, back)), crawl(front, back)},
			"1 server_joined back; 2 server_recovered back; 2 model_recovered back"},
		{"a capped relay is no break", crawls{crawl(front, back), crawl(front, server{Name: "back", Start: 4, End: 8, Capped: true})}, "1 model_degraded"},
		{"a model that grows has nobody to blame", crawls{crawl(front, back), longer}, "1 model_broken"},

		{"a failed crawl is not an empty swarm", crawls{crawl(front, back), failed(), failed(), crawl(front, back)},
			"1 bootstrap_down bootstrap; 1 crawl_failed; 3 bootstrap_recovered bootstrap; 3 crawl_resumed"},
		{"no swarm at first", crawls{failed(), crawl(front, back)}, "0 crawl_failed; 1 bootstrap_recovered bootstrap; 1 crawl_resumed"},
		{"unanswered blocks prove nothing", crawls{crawl(front, back), unanswered(crawl(front)), crawl(front, back)}, ""},
		{"unanswered blocks are no recovery", crawls{crawl(front), unanswered(crawl(front)), crawl(front)}, ""},
		{"an answer at last shows the departure", crawls{crawl(front, back), unanswered(crawl(front)), crawl(front)}, "2 server_left back; 2 model_broken back"},
		{"a server hidden at first did not join", crawls{unanswered(crawl(front)), crawl(front, back)}, ""},
		{"a server on unanswered blocks is not blamed", crawls{crawl(front, back), unanswered(crawl(in(judge.Offline, front)))}, "1 server_left front; 1 model_broken front"},
		{"a check that was not made changes nothing", crawls{crawl(front, back, in(judge.Unreachable, spare)), unchecked(crawl(front, back, spare)), crawl(front, back, in(judge.Unreachable, spare))}, ""},

		{"forgetting a model is no recovery", crawls{crawl(front), crawl(), noModels(), noModels()}, "1 server_left front"},
		{"nor is its return", crawls{crawl(), noModels(), crawl(front, back)}, "2 server_joined back; 2 server_joined front"},
		{"a restart invents nothing", crawls{crawl(front, in(judge.Unreachable, back)), restart, crawl(front, in(judge.Unreachable, back))}, ""},
		{"a crawl of grace is no recovery", crawls{crawl(front, in(judge.Unreachable, back)), restart,
			inGrace(crawl(front, in(judge.Unreachable, back))), crawl(front, in(judge.Unreachable, back)), crawl(front, back)},
			"4 server_recovered back; 4 model_recovered back"},
		{"nor does it hide one", crawls{crawl(front, in(judge.Unreachable, spare)), restart, inGrace(crawl(front, back, in(judge.Unreachable, spare)))},
			"2 server_joined back; 2 model_recovered back"},
		{"a restart does not repeat a failure", crawls{crawl(front), failed(), restart, failed()}, "1 bootstrap_down bootstrap; 1 crawl_failed"},
		{"a restart with a further model", crawls{noModels(), restart, crawl(front, back)}, ""},
		{"a restart with one model fewer", crawls{crawl(front, back), restart, noModels()}, ""},
		{"a restart with a corrected block count", crawls{crawl(front, back), restart, longer}, ""},
		{"a change during a restart is still told", crawls{crawl(front, back, spare), restart, crawl(front, back)}, "2 server_left spare"},
	} {
		t.Run(c.name, func(t *testing.T) {
			lines, _ := replay(t, c.crawls...)
			got, want := slices.Sorted(slices.Values(lines)), strings.Split(c.want, "; ")
			if slices.Sort(want); strings.Join(got, "; ") != strings.Join(want, "; ") {
				t.Errorf("events = %q, want %q", lines, c.want)
			}
		})
	}
}

func TestSummaries(t *testing.T) {
	const gap = " This happened after 2026-03-01 03:03 UTC, during a gap in the record."
	_, events := replay(t,
		crawl(front, back, spare), crawl(front, in(judge.Unreachable, back), spare), crawl(front, back, spare), crawl(front, back, spare),
		failed(), restart, failed(), crawl(front), crawl(front, back))
	var got []string
	for _, e := range events {
		summary := event.Sentence(e)
		for _, name := range []string{"back", "spare", "bootstrap"} {
			id := healthtest.PeerID(name)
			summary = strings.ReplaceAll(summary, id[len(id)-6:], strings.ToUpper(name))
		}
		got = append(got, summary)
	}
	left := []string{
		"Server “back” (…BACK) left llama, where it had blocks 4–7." + gap,
		"Server “spare” (…SPARE) left llama, where it had blocks 2–5." + gap,
	}
	if healthtest.PeerID("spare") < healthtest.PeerID("back") {
		slices.Reverse(left)
	}
	want := []string{
		"Server “back” (…BACK) of llama became unreachable. The connection was refused: nothing listens on TCP port 31330.",
		"llama broke: server “back” (…BACK) became unreachable, which uncovered blocks 6–7.",
		"Server “back” (…BACK) of llama is reachable again.",
		"llama recovered: server “back” (…BACK) now serves blocks 4–7.",
		"Bootstrap peer …BOOTSTRAP stopped answering.",
		"The monitor could not read the swarm. No node of the swarm answered.",
		"Bootstrap peer …BOOTSTRAP answers again.",
		"The monitor can read the swarm again.",
		left[0], left[1],
		"llama broke: server “back” (…BACK) left, which uncovered blocks 4–7. It also lost 1 other server." + gap,
		"Server “back” (…BACK) joined llama with blocks 4–7.",
		"llama recovered: server “back” (…BACK) now serves blocks 4–7.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("summaries (-want +got):\n%s", diff)
	}
}

func TestHostileNameStaysInsideItsQuotes(t *testing.T) {
	hostile := spare
	hostile.Fields = map[string]any{"public_name": "a” (b)\r\n\x1b[2J\u202e%s" + strings.Repeat("é", 5000)}
	_, events := replay(t, crawl(front, back), crawl(front, back, hostile))
	summary, id := event.Sentence(events[0]), events[0].Member
	if strings.ContainsAny(summary, "\r\n\x1b\u202e") || len(summary) > 250 {
		t.Errorf("the summary is %q", summary)
	}
	if got, want := event.Tell(redact.Policy{HideNames: true}, events...)[0].Summary, "Server …"+id[len(id)-6:]+" joined llama with blocks 2–5."; got != want {
		t.Errorf("without names it is %q, want %q", got, want)
	}
}

func TestEventsAccountForEveryVerdict(t *testing.T) {
	states := []judge.State{judge.Online, judge.Online, judge.Joining, judge.Offline, judge.Unreachable}
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		last := judge.Assess(crawl(front, back))
		baseline, _ := compare(subject.Baseline{}, last)
		broken := false
		for minute := range 10 {
			var servers []server
			for _, n := range random.Perm(4)[random.IntN(3):] {
				from := 4 * random.IntN(2)
				servers = append(servers, server{Name: fmt.Sprint(n), Start: from, End: max(from+4, 8*random.IntN(2)), State: states[random.IntN(len(states))]})
			}
			o := crawl(servers...)
			o.Time = start.Add(time.Duration(minute+1) * time.Minute)
			o.Reading.Time = o.Time
			r := judge.Assess(healthtest.After(last.Observation(), o))
			after, events := compare(baseline, r)
			if _, again := compare(baseline, r); !cmp.Equal(events, again) {
				t.Fatalf("the same arguments gave %v and then %v", events, again)
			}
			if _, repeated := compare(after, r); len(repeated) > 0 {
				t.Fatalf("no change gave %v", repeated)
			}
			for _, e := range events {
				if e.Kind == swarm.EventModelBroken || e.Kind == swarm.EventModelRecovered {
					if broken == (e.Kind == swarm.EventModelBroken) {
						t.Fatalf("%s came twice in a row", e.Kind)
					}
					broken = !broken
				}
				if p := last.Peer(e.Member); e.Kind == swarm.EventModelBroken && (p == nil || p.State != judge.Online) {
					t.Fatalf("%q blames a server that was not online", event.Sentence(e))
				}
			}
			if broken == r.Models[0].Whole() {
				t.Fatalf("the events say broken = %v of a model that is %s", broken, r.Models[0].Verdict)
			}
			baseline, last = after, r
		}
	}
}
