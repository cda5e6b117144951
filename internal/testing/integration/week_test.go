package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// operator looks after one monitor, with a config file and a shell.
type operator struct {
	t *testing.T
	watched
	file string
}

func (o *operator) write(config string) {
	if err := os.WriteFile(o.file, []byte(config), 0o600); err != nil {
		o.t.Fatal(err)
	}
}

// reload returns once the monitor has logged this answer once more.
func (o *operator) reload(config, answer string) {
	o.t.Helper()
	before := strings.Count(o.Output(), answer)
	o.write(config)
	if err := o.Process.Process.Signal(syscall.SIGHUP); err != nil {
		o.t.Fatal(err)
	}
	testenv.WaitFor(o.t, answer, func() bool { return strings.Count(o.Output(), answer) > before })
}

func (o *operator) run(wantExit int, args ...string) string {
	o.t.Helper()
	cmd := testenv.Command(o.t, args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantExit {
		o.t.Fatalf("%q ends with %v:\n%s", args, cmd.ProcessState, output)
	}
	return string(output)
}

type openAlert struct {
	ID, Kind string
	Silenced bool
}

// awaitAlerts waits for an open alert of this kind that is silenced or not, or for the empty kind until none is open.
func (o *operator) awaitAlerts(kind string, silenced bool) (found openAlert) {
	o.t.Helper()
	testenv.WaitFor(o.t, fmt.Sprintf("the alert %q, silenced: %v", kind, silenced), func() bool {
		var reply struct{ Alerts []openAlert }
		if err := json.Unmarshal(o.mustRead(o.t, "/api/v2/alerts"), &reply); err != nil {
			o.t.Fatal(err)
		}
		i := slices.IndexFunc(reply.Alerts, func(a openAlert) bool { return a.Kind == kind && a.Silenced == silenced })
		if i >= 0 {
			found = reply.Alerts[i]
		}
		return i >= 0 || kind == "" && len(reply.Alerts) == 0
	})
	return found
}

// messages returns the kind and status of everything that the webhook has got.
func (h *alertHook) messages() (all []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, body := range h.got {
		all = append(all, body.Kind+" "+body.Status)
	}
	return all
}

func TestAWeekOnCall(t *testing.T) {
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	t.Cleanup(swarm.Close)
	north := simswarm.Must(swarm.Add("north", simswarm.NodeOptions{}))
	swarm.Announce(north, "llama", 0, 4, simswarm.Info{Throughput: 10, PublicName: "north"})
	restart := func() {
		if err := north.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	chat, pager := startAlertHook(t), startAlertHook(t)
	config := fmt.Sprintf(`initial_peers: %s
models: llama:4
update_period: 200ms
token: s3cret
alerts:
  rules: [{when: server_down, servers: north, for: 0s}, {when: model_broken, for: 0s}]
  receivers:
    - {name: chat, url: "%s/%s"}
`, swarm.InitialPeers()[0], chat.url, alertSecret)
	o := &operator{t: t, file: filepath.Join(t.TempDir(), "config.yaml")}
	o.write(config)
	o.run(0, "config", "check", o.file)
	o.Process, o.url = testenv.Serve(t, "serve", "--config", o.file)
	o.crawls(t)()
	silence := func(args ...string) {
		o.run(0, slices.Concat([]string{"silence"}, args, []string{"--config", o.file, "--via", o.url})...)
	}

	t.Log("Monday: a planned restart tells nobody")
	silence("add", "north", "--duration", "1h", "--reason", "New driver")
	north.Stop()
	o.awaitAlerts("server_down", true)
	restart()
	o.awaitAlerts("", false)

	t.Log("Tuesday: the work takes longer than its silence")
	north.Stop()
	o.awaitAlerts("server_down", true)
	var silences struct{ Silences []struct{ ID string } }
	if err := json.Unmarshal(o.mustRead(t, "/api/v2/silences"), &silences); err != nil || len(silences.Silences) != 1 {
		t.Fatalf("the silences are %v: %v", silences, err)
	}
	if got := chat.messages(); len(got) > 0 {
		t.Fatalf("under a silence, the chat got %q", got)
	}
	silence("add", "north", "--duration", "2s")
	silence("end", silences.Silences[0].ID)
	sent := chat.await(t, "server_down", "firing")

	t.Log("Wednesday: a receiver is added while that alert is open")
	config += fmt.Sprintf("    - {name: pager, url: \"%s/%s\"}\n", pager.url, alertSecret)
	o.reload(config, "reloaded the config file")
	if open, paged := o.awaitAlerts("server_down", false), pager.await(t, "server_down", "firing"); open.ID != sent.ID || paged.ID != sent.ID {
		t.Errorf("the alert %s is now %s, and the pager got %s", sent.ID, open.ID, paged.ID)
	}

	t.Log("Thursday: the file is broken, and the monitor runs on")
	o.reload(config+"titel: Ours\n", "the config file is refused")
	if got := o.run(2, "config", "check", o.file); !strings.Contains(got, "line 10") {
		t.Errorf("config check says %s", got)
	}
	testenv.WaitFor(t, "the finding", func() bool {
		return o.metrics(t)[`swarmvitals_monitor_findings{code="config_invalid",severity="warning"}`] == 1
	})
	restart()
	chat.await(t, "server_down", "resolved")
	pager.await(t, "server_down", "resolved")

	t.Log("Friday: the file is mended")
	o.reload(config+"title: Ours\n", "reloaded the config file")
	if got := string(o.mustRead(t, "/api/v2/swarm")); strings.Contains(got, "config_invalid") || !strings.Contains(got, `"title":"Ours"`) {
		t.Errorf("the swarm is %s", got)
	}
	for name, hook := range map[string]*alertHook{"chat": chat, "pager": pager} {
		if got := hook.messages(); !slices.Equal(got, []string{"server_down firing", "server_down resolved"}) {
			t.Errorf("over the week, the %s got %q", name, got)
		}
	}
}
