//go:build integration

package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestIntegrationPostgres(t *testing.T) {
	postgres := testenv.StartPostgres(t)
	empty := func(*testing.T) Options { return Options{Location: postgres.NewDatabase()} }
	conformance(t, empty)

	t.Run("behind PgBouncer", func(t *testing.T) {
		pooler := postgres.StartPgBouncer()
		for _, test := range []func(*testing.T, Options){testConcurrentMigration, testTakeover, testEventFilters, testOutages, testRetention} {
			test(t, Options{Location: strings.Replace(postgres.NewDatabase(), postgres.Addr, pooler, 1)})
		}
	})

	t.Run("lost reply to a commit", func(t *testing.T) {
		opts := empty(t)
		var cut atomic.Bool
		opts.Location = cutAtCommit(t, opts.Location, &cut)
		h := lead(t, opts, 1)
		record(t, h, crawl(0, front, back))
		cut.Store(true)
		if observe(h, crawl(1, front)); h.Flush(t.Context()) == nil {
			t.Fatal("the commit did not seem to fail")
		}
		wantEvents(t, h, "1 server_left, 1 model_broken")
		record(t, h, crawl(2, front, back))
		wantEvents(t, h, "1 server_left, 1 model_broken, 2 server_joined, 2 model_recovered")
	})

	t.Run("leader paused in a transaction", func(t *testing.T) {
		opts := empty(t)
		paused := open(t, opts)
		err := paused.db.transact(t.Context(), func(tx session) error {
			must(paused.lockSwarm(t.Context(), tx, 1))
			lead(t, opts, 2)
			return nil
		})
		if err == nil {
			t.Error("the paused leader committed after its successor took the lead")
		}
	})

	t.Run("wrong password", func(t *testing.T) {
		h := open(t, Options{Location: strings.Replace(postgres.URL, testenv.PostgresPassword, "wr0ng-word", 1)})
		if said := fmt.Sprint(h.Findings()); !strings.Contains(said, "authentication failed") || strings.Contains(said, "wr0ng-word") {
			t.Errorf("findings = %s", said)
		}
	})

	t.Run("down at the start and again later", func(t *testing.T) {
		opts := empty(t)
		postgres.Stop()
		h := open(t, opts)
		run(t, h)
		h.Lead(0)
		for n, servers := range [][]server{{front, back}, {front, back, spare}} {
			for _, r := range slices.Concat(crawls(4*n, 4*n+1, servers...), crawls(4*n+2, 4*n+3, front, back, spare)) {
				observe(h, r)
			}
			testenv.WaitFor(t, "a finding", func() bool { return len(h.Findings()) == 1 })
			if _, err := h.Events(t.Context(), Filter{}); !errors.Is(err, ErrUnavailable) {
				t.Errorf("a query gave %v", err)
			}
			postgres.Start()
			testenv.WaitFor(t, "recording to resume", func() bool {
				u, err := h.Uptime(t.Context(), subject.Model("llama"), Day.Ending(minute(10)))
				return err == nil && int(u.Up.Minutes()) == 4*n+3 && len(h.Findings()) == 0
			})
			wantEvents(t, h, "2 server_joined")
			postgres.Stop()
		}
	})
}

// cutAtCommit returns a URL through a proxy that, once cut is set, drops the connection in place of the next reply to a commit.
func cutAtCommit(t *testing.T, location string, cut *atomic.Bool) string {
	target, listener := must(url.Parse(location)), must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target.Host)
		if err != nil {
			return
		}
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, client)
		}()
		for reply := make([]byte, 1<<16); ; {
			n, err := server.Read(reply)
			if err != nil || bytes.Contains(reply[:n], []byte("COMMIT")) && cut.Swap(false) {
				return
			}
			_, _ = client.Write(reply[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return strings.Replace(location, target.Host, listener.Addr().String(), 1)
}

func BenchmarkMonthInPostgres(b *testing.B) {
	benchmarkMonth(b, Options{Location: testenv.StartPostgres(b).URL}, func(h *History) (size int64) {
		must(0, h.db.row(b.Context(), "SELECT pg_database_size(current_database())").Scan(&size))
		return size
	})
}
