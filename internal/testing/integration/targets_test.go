package integration

import (
	"strings"
	"testing"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// expectCommand runs swarmvitals, and checks its exit code and output.
func expectCommand(t *testing.T, exit int, says string, args ...string) {
	t.Helper()
	cmd := testenv.Command(t, args...)
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exit || !strings.Contains(string(output), says) {
		t.Errorf("%q exits with %d, want %d and %q:\n%s", args, cmd.ProcessState.ExitCode(), exit, says, output)
	}
}

func TestCommandsTakeWhatPeoplePasteAndAskOtherMonitors(t *testing.T) {
	t.Parallel()
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	swarm.Index(sim.PetalsIndex, "tiny-hf", 12, "https://huggingface.co/acme/tiny")
	for node, name := range map[string]string{"mine": "My Lab", "first": "twin", "second": "twin"} {
		swarm.Announce(sim.Must(swarm.Add(node, sim.NodeOptions{})), "tiny-hf", 0, 12, sim.Info{PublicName: name})
	}
	bootstrap, mine, id := swarm.InitialPeers()[0], swarm.Node("mine").Multiaddr(), sim.PeerID("mine").String()
	_, site := testenv.Serve(t, "serve", "--initial-peers", bootstrap, "--history", "off")
	testenv.WaitFor(t, "the first crawl", func() bool { return testenv.Command(t, "status", "--via", site).Run() == nil })

	for _, where := range [][]string{{"--initial-peers", bootstrap}, {"--via", site}} {
		expectCommand(t, 0, id+" is reachable", append([]string{"doctor", "my", "lab"}, where...)...)
		expectCommand(t, 0, id+" is reachable", append([]string{"doctor", "…" + id[46:]}, where...)...)
		expectCommand(t, 2, sim.PeerID("second").String()+" (twin, blocks 0–11", append([]string{"doctor", "twin"}, where...)...)
		expectCommand(t, 2, `o server has the name or ID "nobody"`, append([]string{"doctor", "nobody"}, where...)...)
		expectCommand(t, 0, "My Lab", append([]string{"status"}, where...)...)
		expectCommand(t, 0, `"model_reports"`, append([]string{"status", "--json"}, where...)...)
	}
	expectCommand(t, 0, site+"/diagnose?diagnosis=", "doctor", id, "--via", site)
	expectCommand(t, 3, "gave no status", "status", "--via", "http://"+testenv.FreeAddr(t))
	expectCommand(t, 2, "needs --initial-peers or --via", "doctor", "…"+id[46:])
	expectCommand(t, 0, "2 multiaddrs of one peer", "doctor", mine, mine)
	expectCommand(t, 0, "is reachable", "doctor", "[<Multiaddr "+mine+">]")
	expectCommand(t, 2, "stray space; use "+mine, "doctor", "/", mine[1:])
	expectCommand(t, 2, "stray space; use "+bootstrap, "status", "--initial-peers", "/ "+bootstrap[1:])
	expectCommand(t, 2, "stray space; use "+bootstrap, "status", "--initial-peers", "/", bootstrap[1:])
	expectCommand(t, 2, "the end of a peer ID", "status", "--initial-peers", "…6MJ3sY")
	expectCommand(t, 0, "online: 2 of 2", "status", "--initial-peers", "[<Multiaddr "+bootstrap+">, <Multiaddr "+mine+">]")
	expectCommand(t, 0, "online: 1 of 1", "status", "--initial-peers", "[INFO] Running a server on ['"+bootstrap+"']")
	expectCommand(t, 1, "--model tiny-hf:12", "status", "--initial-peers", bootstrap, "--model", "tiny-hf:8")
}
