package postgres

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"
)

func TestURLs(t *testing.T) {
	const pasted = " Postgres://User@127.0.0.1/History?sslmode=prefer\n"
	for url, wantsPrimary := range map[string]bool{
		pasted: false,
		"postgresql://User@127.0.0.1:1,127.0.0.1:2/History":                 true,
		"postgres://User@127.0.0.1/History?target_session_attrs=read-write": true,
	} {
		config, err := parse(url)
		if err != nil {
			t.Fatal(err)
		}
		if c := config.ConnConfig; c.User != "User" || c.Database != "History" || (c.ValidateConnect != nil) != wantsPrimary {
			t.Errorf("%q gives the user %q and the database %q, or misjudges its hosts", url, c.User, c.Database)
		}
		if config.MaxConnLifetime != lifetime {
			t.Errorf("%q gives connections a lifetime of %v", url, config.MaxConnLifetime)
		}
	}
}

func TestSwarmsShareAPoolAndWaitOnceForASilentDatabase(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	var pools Pools
	open := func() *Pool {
		p, err := pools.Open("postgres://user@" + silent.Addr().String() + "/db")
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	first, second := open(), open()
	work := func(context.Context) error { return errors.New("the work has run") }
	if err := first.IfPrompt(t.Context(), time.Hour, work); !errors.Is(err, errSlow) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the first swarm got %v, want it to wait in vain", err)
	}
	if err := second.IfPrompt(t.Context(), time.Hour, work); !errors.Is(err, errSlow) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the second swarm got %v, want it not to wait", err)
	}
	first.Close()
	if first != second || len(pools.open) != 1 {
		t.Error("the pool is not shared, or was closed while in use")
	}
	second.Close()
	if len(pools.open) != 0 {
		t.Error("the pool outlives its last user")
	}
}
