package simswarm

import (
	"slices"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// stillDemo is a demo that moves only when the test advances it.
func stillDemo(t *testing.T, servers int) *Demo {
	d := &Demo{swarm: start(t), random: seeded(1)}
	if err := d.populate(t.Context(), servers); err != nil {
		t.Fatal(err)
	}
	return d
}

// survey reads the demo's records, and returns who announces and which models lack a working server for some block.
func survey(t *testing.T, d *Demo) (announced map[string]bool, broken []string) {
	announced = map[string]bool{}
	for _, m := range []Model{llama, mixtral, beluga, notes} {
		keys, served := blockKeys(m.Prefix, 0, m.Blocks), map[string]bool{}
		found := d.swarm.Entries(keys...)
		for _, s := range d.servers {
			for _, key := range keys {
				entry, ok := found[key][s.node.id.String()]
				if !ok {
					continue
				}
				info, err := announce.ParseServer(entry.Value)
				if err != nil {
					t.Fatalf("%s under %s: %v", s.name, key, err)
				}
				announced[s.name] = true
				if behaviour, _ := s.node.behaviours(); info.State == announce.Online && s.node.Running() && behaviour == Answers {
					served[key] = true
				}
			}
		}
		if len(served) < m.Blocks {
			broken = append(broken, m.Prefix)
		}
	}
	return announced, broken
}

func TestDemoStartsWithEveryServerAndOneBrokenModel(t *testing.T) {
	for _, servers := range []int{DemoServers, 120} {
		announced, broken := survey(t, stillDemo(t, servers))
		if len(announced) != servers || !slices.Equal(broken, []string{beluga.Prefix}) {
			t.Errorf("of %d servers, %d are announced; broken: %v", servers, len(announced), broken)
		}
	}
}

func TestDemoBreaksAndMendsAModel(t *testing.T) {
	d := stillDemo(t, DemoServers)
	var story []string
	for elapsed := demoStep; elapsed < 10*time.Minute; elapsed += 3 * demoStep {
		d.advance(elapsed)
		_, broken := survey(t, d)
		story = append(story, broken[0])
	}
	if got, want := slices.Compact(story), []string{beluga.Prefix, mixtral.Prefix, beluga.Prefix}; !slices.Equal(got, want) {
		t.Errorf("the first broken model was in turn %v, want %v", got, want)
	}
}

func TestDemoSizes(t *testing.T) {
	for servers, valid := range map[int]bool{-1: false, 0: true, 1: true, MaxDemoServers + 1: false} {
		d, err := StartDemo(t.Context(), servers)
		if (err == nil) != valid {
			t.Fatalf("StartDemo(%d): %v", servers, err)
		}
		if valid {
			d.Close()
			if running := d.swarm.processes(); len(running) > 0 {
				t.Errorf("%d nodes outlive Close", len(running))
			}
		}
	}
}

func BenchmarkStartLargestDemo(b *testing.B) {
	for b.Loop() {
		Must(StartDemo(b.Context(), MaxDemoServers)).Close()
	}
}
