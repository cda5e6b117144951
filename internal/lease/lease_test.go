//go:build integration

package lease

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/postgres"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func open(t *testing.T, url, swarm string) *Lease {
	t.Helper()
	l, err := Open(new(postgres.Pools), url, swarm)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func ask(t *testing.T, l *Lease, term time.Duration, atLeast int64) int64 {
	t.Helper()
	fence, err := l.Hold(t.Context(), term, atLeast)
	if err != nil {
		t.Error(err)
	}
	return fence
}

func TestIntegrationLease(t *testing.T) {
	postgres := testenv.StartPostgres(t)

	t.Run("one of many that start together wins", func(t *testing.T) {
		fences := make([]int64, 8)
		var contenders sync.WaitGroup
		for i := range fences {
			l := open(t, postgres.URL, "race")
			contenders.Go(func() { fences[i] = ask(t, l, time.Minute, 1) })
		}
		contenders.Wait()
		if winners := slices.DeleteFunc(fences, func(fence int64) bool { return fence == 0 }); len(winners) != 1 {
			t.Errorf("winning fences = %v", winners)
		}
	})

	a, b := open(t, postgres.URL, "default"), open(t, postgres.URL, "default")
	var fence int64
	takes := func(l *Lease, when string) {
		t.Helper()
		next := ask(t, l, time.Minute, 1)
		if next <= fence {
			t.Fatalf("%s: fence %d follows %d", when, next, fence)
		}
		fence = next
	}
	run := func(statement string) {
		t.Helper()
		if _, err := a.pool.Election.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}

	takes(a, "at first")
	if err := b.Release(t.Context()); err != nil || ask(t, b, time.Minute, fence+10) != 0 {
		t.Fatalf("the lease did not stay with its holder: %v", err)
	}
	if renewed := ask(t, a, time.Microsecond, 1); renewed != fence {
		t.Errorf("renewal changed the fence from %d to %d", fence, renewed)
	}
	takes(b, "after expiry")
	if ask(t, a, time.Minute, 1) != 0 {
		t.Error("the former holder got the lease back")
	}
	if err := b.Release(t.Context()); err != nil {
		t.Fatal(err)
	}
	takes(a, "after a release")
	run("UPDATE swarmvitals_lease SET expires = now() + interval '1 day'")
	takes(b, "after the clock was set back")
	run("DROP TABLE swarmvitals_lease; SELECT pg_sleep(0.01)") // the clock must pass the fences given so far
	takes(a, "after the table was lost")
	if fence += 1e9; ask(t, a, time.Minute, fence) != fence {
		t.Error("the holder could not raise its fence")
	}

	postgres.Stop()
	if _, err := a.Hold(t.Context(), time.Minute, 1); err == nil {
		t.Error("held the lease without a database")
	}
	if _, err := open(t, postgres.URL, "default").Hold(t.Context(), time.Minute, 1); err == nil || strings.Contains(err.Error(), testenv.PostgresPassword) {
		t.Errorf("error = %v, want one without the password", err)
	}
	postgres.Start()
	testenv.WaitFor(t, "the holder to renew", func() bool {
		renewed, _ := a.Hold(t.Context(), time.Minute, 1)
		return renewed == fence
	})
}
