//go:build integration

package integration

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// reader follows the guides in one folder, on a simulated swarm. It adds each block of YAML to its config file,
// runs each command in a shell, and wants every line that the guide shows below it.
type reader struct {
	*testing.T
	folder, site string
	env          []string
	// own puts the reader's addresses in the place of the guides' examples.
	own     *strings.Replacer
	monitor *testenv.Process
}

func TestIntegrationGuidesWorkAsWritten(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	testenv.Program(t, "jq")
	swarm := sim.Must(sim.Start(sim.Options{}))
	t.Cleanup(swarm.Close)
	swarm.Index(sim.PetalsIndex, "Llama-2-70b-hf", 80, "https://huggingface.co/meta-llama/Llama-2-70b-hf")
	join := func(name string, start, end int) {
		info := sim.Info{PublicName: name, Throughput: 900, InferenceRPS: 200, CacheTokensLeft: 1 << 19, Version: "2.2.0", TorchDtype: "float16", QuantType: "nf4"}
		swarm.Announce(sim.Must(swarm.Add(name, sim.NodeOptions{Compute: sim.Compute{Hidden: 8192}})), "Llama-2-70b-hf", start, end, info)
	}
	join("north-a100", 0, 40)
	join("south-a100", 40, 80)
	chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(chat.Close)
	listen := testenv.FreeAddr(t)
	_, port, _ := net.SplitHostPort(testenv.FreeAddr(t))
	built := testenv.Command(t)
	r := &reader{
		T: t, folder: t.TempDir(), site: "http://" + listen,
		env: append(built.Env, "PATH="+filepath.Dir(built.Path)+":"+os.Getenv("PATH"), "SWARMVITALS_LISTEN="+listen, "SWARMVITALS_UPDATE_PERIOD=2s",
			"SWARMVITALS_WEIGHTS=Llama-2-70b-hf="+filepath.Join(testenv.Root(), "testdata", "Llama-2-70b-hf")),
		own: strings.NewReplacer("/ip4/203.0.113.7/tcp/31337/p2p/PEER_ID", swarm.InitialPeers()[0], "31330", port,
			"https://health.example.org", "http://"+listen, "http://127.0.0.1:5000", "http://"+listen, "https://discord.com", chat.URL),
	}
	r.follow("run-a-monitor.md")
	r.serve("swarmvitals serve --config swarmvitals.yaml") // that guide ends with the monitor stopped
	join("east-3090", 0, 44)
	r.await("/api/v2/model?model=Llama-2-70b-hf", `"working":3`, `"verdict":"healthy"`, `"against":"other_servers"`)
	r.follow("give-a-gpu.md")
	r.follow("use-the-swarm.md")
}

func (r *reader) follow(guide string) {
	text := r.own.Replace(testenv.Manual(r, guide))
	config, file := "", filepath.Join(r.folder, "swarmvitals.yaml")
	for _, block := range regexp.MustCompile("(?s)```(yaml|console)(\n.*?)```").FindAllStringSubmatch(text, -1) {
		if block[1] == "yaml" {
			config += block[2]
			if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
				r.Fatal(err)
			}
			continue
		}
		for _, step := range strings.Split(block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			r.compare(command, shown, r.run(command))
		}
	}
}

func (r *reader) shell(command string) *exec.Cmd {
	cmd := exec.Command("bash", "-o", "pipefail", "-c", command)
	cmd.Dir, cmd.Env = r.folder, r.env
	return cmd
}

func (r *reader) run(command string) (printed string) {
	switch {
	case strings.HasPrefix(command, "swarmvitals serve"):
		r.serve(command)
		return r.monitor.Output()
	case strings.HasPrefix(command, "swarmvitals restore"):
		r.stop()
	}
	output, err := r.shell(command).CombinedOutput()
	if err != nil {
		r.Errorf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (r *reader) serve(command string) {
	r.monitor = testenv.Start(r, r.shell("exec "+command))
	r.await("/api/v2/swarm", `"verdict":"healthy"`, `"stale":false`)
}

func (r *reader) await(path string, texts ...string) {
	testenv.WaitFor(r, strings.Join(texts, " and "), func() bool {
		response, err := http.Get(r.site + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(body), text) })
	})
}

func (r *reader) stop() {
	if err := r.monitor.Process.Signal(syscall.SIGTERM); err != nil || r.monitor.Wait() != nil {
		r.Fatalf("the monitor did not stop cleanly: %s", r.monitor.Output())
	}
	r.monitor = nil
}

// compare lets figures and spaces differ, and takes … for any text.
func (r *reader) compare(command, shown, printed string) {
	if strings.TrimSpace(shown) == "" {
		r.Errorf("the guide does not show what %s prints:\n%s", command, printed)
	}
	for line := range strings.Lines(shown) {
		pattern := regexp.QuoteMeta(strings.TrimSpace(line))
		pattern = regexp.MustCompile(`…\w*`).ReplaceAllLiteralString(pattern, `.*`)
		pattern = regexp.MustCompile(`\d(\d|,|\\\.\d)*( m?s\b)?`).ReplaceAllLiteralString(pattern, `[\d.,]+(\sm?s)?`)
		pattern = regexp.MustCompile(` +`).ReplaceAllLiteralString(pattern, `\s+`)
		if !regexp.MustCompile(pattern).MatchString(printed) {
			r.Errorf("%s does not print %q:\n%s", command, line, printed)
		}
	}
}
