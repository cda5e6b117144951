package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
	"github.com/swarmvitals/swarmvitals/web"
)

func withRealState(s store.Store) *Storage {
	k := newStorage(s)
	k.StateJSON = web.StateJSON
	return k
}

// numbered returns a group whose members both consist of its number, one of them over memcached's item size.
func numbered(number int) group {
	word := fmt.Appendf(nil, "%08d", number)
	return group{observationMember: word, stateMember: bytes.Repeat(word, 140_000)}
}

// readNumbered returns the number of the store's group, or 0 for a miss. It fails the test on a mix.
func readNumbered(t *testing.T, s store.Store) int {
	t.Helper()
	var g group
	m, err := readManifest(t.Context(), s)
	if err == nil && m.Generation != "" {
		g, err = readGroup(t.Context(), s, m)
	}
	if err != nil {
		t.Errorf("read: %v", err)
	}
	number, _ := strconv.Atoi(string(g[observationMember]))
	if g != nil && !bytes.Equal(g[stateMember], numbered(number)[stateMember]) {
		t.Errorf("group %d has the state %.8s of %d bytes", number, g[stateMember], len(g[stateMember]))
	}
	return number
}

const victimVariable = "SNAPSHOT_TEST_PUBLISH_TO"

// TestMain lets the test binary be the writer that is killed.
func TestMain(m *testing.M) {
	location := os.Getenv(victimVariable)
	if location == "" {
		os.Exit(m.Run())
	}
	s, err := store.Open(location, "killed")
	for number := 1; err == nil; number++ {
		if _, err = publish(context.Background(), s, numbered(number), 0); err == nil {
			_, err = fmt.Println("published")
		}
	}
	fmt.Println("failed:", err)
	os.Exit(1)
}

// holdsGroups checks what must hold on every kind of store.
func holdsGroups(t *testing.T, location string) {
	t.Run("1,000 servers round-trip", func(t *testing.T) {
		s := openStore(t, location, "large")
		k, saved := withRealState(s), crawl(1, 1000)
		if err := k.Save(t.Context(), saved, judge.Assess(saved.Observation), 0); err != nil {
			t.Fatal(err)
		}
		fetched, err := newStorage(openStore(t, location, "large")).Fetch(t.Context())
		if !reflect.DeepEqual(saved, fetched) {
			t.Fatalf("Fetch did not give what was saved: %v", err)
		}
		want, _ := k.StateJSON(judge.Assess(fetched.Observation), fetched.UpdatePeriod)
		if state, err := s.Get(t.Context(), k.generation+"."+stateMember, maxSize); !bytes.Equal(state, want) || len(state) < 1<<20 {
			t.Errorf("the stored state has %d bytes and the reader's %d, want the same and over 1 MiB: %v", len(state), len(want), err)
		}
	})

	t.Run("readers never see a mix", func(t *testing.T) {
		var writers sync.WaitGroup
		for writer := range 2 {
			s := openStore(t, location, "busy")
			writers.Go(func() {
				for number := 1; number <= 8; number++ {
					if _, err := publish(t.Context(), s, numbered(100*writer+number), 0); err != nil && !errors.Is(err, store.ErrConflict) {
						t.Error(err)
					}
				}
			})
		}
		done := make(chan struct{})
		go func() { writers.Wait(); close(done) }()
		for s := openStore(t, location, "busy"); ; {
			readNumbered(t, s)
			select {
			case <-done:
				if readNumbered(t, s) == 0 {
					t.Error("no group is left")
				}
				return
			default:
			}
		}
	})

	t.Run("kill -9 leaves a whole group", func(t *testing.T) {
		s, random := openStore(t, location, "killed"), rand.New(rand.NewPCG(1, 1))
		for range 5 {
			cmd := exec.Command(os.Args[0])
			cmd.Env = append(os.Environ(), victimVariable+"="+location)
			victim := testenv.Start(t, cmd)
			testenv.WaitFor(t, "a publish", func() bool { return victim.Output() != "" })
			for range random.IntN(5) {
				readNumbered(t, s)
			}
			victim.Kill()
			if readNumbered(t, s) == 0 || strings.Contains(victim.Output(), "failed") {
				t.Fatal("no group is left, or the writer failed")
			}
		}
	})
}

func TestFolderHoldsGroups(t *testing.T) { holdsGroups(t, t.TempDir()) }
