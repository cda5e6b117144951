package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/swarmvitals/swarmvitals/internal/local"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"swarmvitals": main}) }

// The scripts get a swarm with the healthy model "whole" and the broken model "gappy".
func TestCommands(t *testing.T) {
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	good, dead := sim.Must(swarm.Add("good", sim.NodeOptions{})), sim.Must(swarm.Add("dead", sim.NodeOptions{}))
	swarm.Index(sim.PetalsIndex, "whole", 4, "")
	swarm.Index(sim.PetalsIndex, "gappy", 10, "")
	dead.Stop()
	swarm.Announce(good, "whole", 0, 4, sim.Info{PublicName: "lab\x1b[2J\u202e\nrow"})
	swarm.Announce(good, "gappy", 0, 6, sim.Info{})
	swarm.Announce(dead, "gappy", 6, 10, sim.Info{})
	busy := sim.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = busy.Close() })

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprintf(`{"detail": "got %s"}`, cmp.Or(r.Header.Get("Authorization"), "no token")), http.StatusTeapot)
	}))
	t.Cleanup(other.Close)

	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "XDG_STATE_HOME="+env.WorkDir, "BUSY="+busy.Addr().String(), "NOBODY="+testenv.FreeAddr(t),
				"BOOTSTRAP="+swarm.InitialPeers()[0], "OTHER_MONITOR="+other.URL,
				"GOOD="+good.ID().String(), "GOOD_ADDR="+good.Multiaddr(), "DEAD="+dead.ID().String(), "DEAD_ADDR="+dead.Multiaddr())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// awaits ARGS... runs swarmvitals until it succeeds, once a monitor has said where it listens.
			"awaits": func(ts *testscript.TestScript, _ bool, args []string) {
				testenv.WaitFor(t, "the monitor", func() bool {
					return len(local.Running(ts.MkAbs("swarmvitals"))) > 0 && ts.Exec("swarmvitals", args...) == nil
				})
			},
			// exits CODE ARGS... runs swarmvitals.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				got := "exit status 0"
				if err := ts.Exec("swarmvitals", args[1:]...); err != nil {
					got = err.Error()
				}
				if got != "exit status "+args[0] {
					ts.Fatalf("%s, want %s", got, args[0])
				}
			},
		},
	})
}
