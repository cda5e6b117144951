package clearml

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

const testLimit = 3

func TestMemoryRegistry(t *testing.T) {
	testRegistry(t, func(*testing.T) registry { return newMemoryRegistry(testLimit) })
}

func entry(id, url string, timeout time.Duration) Container {
	now := time.Now()
	return Container{Registration{RegisteredAt: now, Timeout: timeout}, Status{ID: id, URL: url, LastUpdate: now}}
}

// registryCheck calls a registry and checks its answers.
type registryCheck struct {
	*testing.T
	registry
}

func (r registryCheck) wantPut(tenant string, c Container, mode writeMode, moved bool, err error) {
	r.Helper()
	if gotMoved, gotErr := r.put(r.Context(), tenant, c, mode); gotMoved != moved || !errors.Is(gotErr, err) {
		r.Errorf("put(%q, %q, %s) = %t, %v; want %t, %v", tenant, c.ID, mode, gotMoved, gotErr, moved, err)
	}
}

func (r registryCheck) listed(tenant string) []Container {
	r.Helper()
	containers, err := r.list(r.Context(), tenant)
	if err != nil {
		r.Fatal(err)
	}
	return containers
}

func (r registryCheck) wantOnly(tenant string, want Container) {
	r.Helper()
	if diff := cmp.Diff([]Container{want}, r.listed(tenant)); diff != "" {
		r.Errorf("list(%q) (-want +got):\n%s", tenant, diff)
	}
}

// testRegistry checks the contract. Each call to open returns an empty registry that takes testLimit containers a tenant.
func testRegistry(t *testing.T, open func(*testing.T) registry) {
	run := func(name string, test func(registryCheck)) {
		t.Run(name, func(t *testing.T) { test(registryCheck{t, open(t)}) })
	}
	run("every field comes back", func(r registryCheck) {
		c := entry("a {b} \u2603", "http://e", maxTimeout)
		c.Automatic, c.EndpointName, c.ModelName, c.CPUs, c.GPUs = true, "e", "m", 1, 2
		c.Details = Details{new("s"), new(""), new("p"), nil, new("9")}
		c.Stats = Stats{new(int64(0)), new(int64(maxNumber)), new(0.1), nil}
		c.Reference = []Reference{{"task", "t"}, {"task", "u"}}
		r.wantPut("lab", c, replace, true, nil)
		r.wantOnly("lab", c)
	})
	run("a report keeps the registration, and registering replaces it", func(r registryCheck) {
		first := entry("a", "", time.Hour)
		r.wantPut("lab", first, keepOrFail, false, errNotRegistered)
		r.wantPut("lab", first, keepOrCreate, true, nil)
		for i, mode := range []writeMode{keepOrFail, keepOrCreate} {
			next := entry("a", "http://e", time.Minute)
			r.wantPut("lab", next, mode, i == 0, nil)
			r.wantOnly("lab", Container{first.Registration, next.Status})
		}
		again := entry("a", "http://e", 2*time.Hour)
		r.wantPut("lab", again, replace, false, nil)
		r.wantOnly("lab", again)
	})
	run("the generation holds while nothing is lost", func(r registryCheck) {
		before, err1 := r.generation(r.Context(), "lab")
		r.wantPut("lab", entry("a", "", time.Hour), replace, true, nil)
		if after, err2 := r.generation(r.Context(), "lab"); after != before || err1 != nil || err2 != nil {
			r.Errorf("generation went from %q, %v to %q, %v", before, err1, after, err2)
		}
	})
	run("tenants are apart", func(r registryCheck) {
		mine, theirs := entry("b}:containers:c", "http://e", time.Hour), entry("c", "http://f", time.Hour)
		r.wantPut("a", mine, replace, true, nil)
		r.wantPut("a}:containers:b", theirs, replace, true, nil)
		if err := r.remove(r.Context(), "b", mine.ID); !errors.Is(err, errNotRegistered) {
			r.Errorf("removing another tenant's container = %v, want errNotRegistered", err)
		}
		r.wantOnly("a", mine)
		r.wantOnly("a}:containers:b", theirs)
	})
	run("each entry expires by its own timeout, and makes room", func(r registryCheck) {
		r.wantPut("lab", entry("long", "", time.Hour), replace, true, nil)
		r.wantPut("lab", entry("long", "", time.Millisecond), keepOrCreate, false, nil)
		r.wantPut("lab", entry("shortened", "", time.Hour), replace, true, nil)
		r.wantPut("lab", entry("shortened", "", 30*time.Millisecond), replace, false, nil)
		r.wantPut("lab", entry("short", "", 30*time.Millisecond), replace, true, nil)
		testenv.WaitFor(r.T, "two to expire", func() bool { return ids(r.listed("lab")) == "long" })
		r.wantPut("lab", entry("short", "", time.Hour), keepOrFail, false, errNotRegistered)
		r.wantPut("lab", entry("x", "", time.Hour), replace, true, nil)
		r.wantPut("lab", entry("y", "", time.Hour), replace, true, nil)
	})
	run("the limit holds against a rush, and removal makes room", func(r registryCheck) {
		var rush sync.WaitGroup
		var refused atomic.Int32
		for i := range 20 {
			rush.Go(func() {
				if _, err := r.put(r.Context(), "lab", entry(fmt.Sprint(i), "", time.Hour), keepOrCreate); errors.Is(err, errFull) {
					refused.Add(1)
				}
			})
		}
		rush.Wait()
		held := r.listed("lab")
		if len(held) != testLimit || refused.Load() != 20-testLimit {
			r.Fatalf("%d held and %d refused, want %d and the rest", len(held), refused.Load(), testLimit)
		}
		r.wantPut("lab", held[0], replace, false, nil)
		r.wantPut("other", held[0], replace, true, nil)
		if err := r.remove(r.Context(), "lab", held[0].ID); err != nil {
			r.Fatal(err)
		}
		r.wantPut("lab", entry("new", "", time.Hour), replace, true, nil)
	})
}
