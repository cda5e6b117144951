//go:build integration && linux

package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// startRouter forwards each new connection to the address that target then has, as a name that has moved would.
func startRouter(t *testing.T, target *atomic.Pointer[string]) string {
	listener := simswarm.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	forward := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", *target.Load())
			if err != nil {
				client.Close()
				continue
			}
			go forward(client, server)
			go forward(server, client)
		}
	}()
	return listener.Addr().String()
}

// The former primary stays up and keeps its connections, but takes no more writes.
func TestIntegrationPostgresFailsOver(t *testing.T) {
	swarm, primary := startTwoHalves(t, 1), testenv.StartPostgres(t)
	standby := primary.StartStandby()
	var named atomic.Pointer[string]
	named.Store(&primary.Addr)
	silent := simswarm.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()

	var instances []*instance
	for name, hosts := range map[string]string{
		"by-name":      startRouter(t, &named),
		"by-list":      primary.Addr + "," + standby.Addr,
		"past-silence": silent.Addr().String() + "," + standby.Addr + "," + primary.Addr,
	} {
		url := strings.Replace(primary.URL, primary.Addr, hosts, 1) + "&connect_timeout=2"
		instances = append(instances, startInstance(t, swarm.serveArgs("--swarm", name, "--history", url)[1:]...))
	}
	for _, i := range instances {
		i.awaitText("/api/v2/history?model=llama", `"ratio":1`)
	}

	primary.Query("ALTER SYSTEM SET default_transaction_read_only = on")
	primary.Query("SELECT pg_reload_conf()")
	swarm.set(0, simswarm.Offline)
	for _, i := range instances {
		i.await("the refused writes", func(s instanceStatus) bool { return s.has(finding.HistoryFailing) })
		i.awaitText("/api/v1/state", `"state":"broken"`)
	}
	standby.Promote(primary)
	named.Store(&standby.Addr)
	swarm.set(0, simswarm.Online)
	for _, i := range instances {
		i.awaitText("/api/v2/events", "model_recovered")
		i.await("the finding to go", func(s instanceStatus) bool { return !s.has(finding.HistoryFailing) })
		i.awaitText("/api/v2/outages?kind=model", `"total":1`)
		i.keepsSecrets()
	}
	if got := standby.Query("SELECT count(*) FROM events WHERE kind IN ('model_broken', 'model_recovered')"); got != "6" {
		t.Errorf("the new primary has %s events of the model, want two for each swarm", got)
	}
}

func TestIntegrationManySwarmsShareFewConnections(t *testing.T) {
	const swarms = 20
	swarm, postgres := startTwoHalves(t, 1), testenv.StartPostgres(t)
	for name, addr := range map[string]string{"direct": postgres.Addr, "pgbouncer": postgres.StartPgBouncer()} {
		t.Run(name, func(t *testing.T) {
			config := fmt.Sprintf("history: %s\nelect: true\nstore: %s\nswarms:\n", strings.Replace(postgres.NewDatabase(), postgres.Addr, addr, 1), t.TempDir())
			for n := range swarms {
				config += fmt.Sprintf("- {name: s%d, initial_peers: [%s], models: ['llama:2'], update_period: 5s}\n", n, swarm.Bootstrap().Multiaddr())
			}
			path := filepath.Join(t.TempDir(), "config.yaml")
			simswarm.Must(0, os.WriteFile(path, []byte(config), 0o600))
			running := startInstance(t, "--config", path)
			for n := range swarms {
				each := &instance{Process: running.Process, t: t, url: fmt.Sprint(running.url, "/swarms/s", n)}
				each.awaitText("/api/v2/history?model=llama", `"servers"`)
				each.await("a leader whose database works", func(s instanceStatus) bool {
					return s.Monitor.Role == monitor.Leader && !slices.ContainsFunc([]finding.Code{finding.HistoryFailing, finding.LeaseFailing}, s.has)
				})
			}
			held := postgres.Query("SELECT max(numbackends) FROM pg_stat_database")
			if simswarm.Must(strconv.Atoi(held)) > 10 {
				t.Errorf("%d swarms hold %s connections", swarms, held)
			}
		})
	}
}
