package integration

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// The official models of the recording. testdata/recorded/README.md lists how our output differs from it on purpose.
const (
	mixedLlama   = "Meta-Llama-3-1-405B-Instruct-hf"
	mixedMixtral = "mistralai/Mixtral-8x22B-Instruct-v0-1"
)

func watchMixed(t *testing.T, initialPeers []string, args ...string) watched {
	return watchSwarm(t, initialPeers, append(args, "--probe-timeout", "5s", "--hide-addresses=false",
		"--model", mixedLlama+":126:meta-llama/Meta-Llama-3.1-405B-Instruct",
		"--model", mixedMixtral+":56:mistralai/Mixtral-8x22B-Instruct-v0.1")...)
}

func TestMixedOnTheSimulatorIsAsRecorded(t *testing.T) {
	t.Parallel()
	swarm := simswarm.Must(simswarm.Start(simswarm.Options{}))
	defer swarm.Close()
	if err := swarm.Load(simswarm.Must(simswarm.ReadScenario(testenv.Recorded("mixed/scenario.json")))); err != nil {
		t.Fatal(err)
	}
	w := watchMixed(t, swarm.InitialPeers())
	w.crawls(t)()
	compareMixedState(t, w)
	compareMixedMetrics(t, w)
}

type jsonObject = map[string]any

var loopbackPort = regexp.MustCompile(`(/ip4/127\.0\.0\.1/tcp/)\d+`)

// comparableState decodes a v1 state, less what differs from run to run and the fields that we add.
func comparableState(t *testing.T, content []byte) jsonObject {
	t.Helper()
	var state jsonObject
	if err := json.Unmarshal(loopbackPort.ReplaceAll(content, []byte("${1}PORT")), &state); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"last_updated", "update_duration", "update_period"} {
		if seconds, _ := state[name].(float64); seconds <= 0 {
			t.Errorf("%s is %v", name, state[name])
		}
		delete(state, name)
	}
	for _, issue := range state["reachability_issues"].([]any) {
		issue := issue.(jsonObject)
		if text, _ := issue["err"].(string); text == "" {
			t.Errorf("an issue has no message: %v", issue)
		}
		delete(issue, "err")
		delete(issue, "code")
	}
	return state
}

// objectWith returns the position in list of the object whose field has this value, and that object.
func objectWith(t *testing.T, list any, field, value string) (int, jsonObject) {
	t.Helper()
	i := slices.IndexFunc(list.([]any), func(item any) bool { return item.(jsonObject)[field] == value })
	if i < 0 {
		t.Fatalf("no %s is %s in %v", field, value, list)
	}
	return i, list.([]any)[i].(jsonObject)
}

func compareMixedState(t *testing.T, w watched) {
	t.Helper()
	want := comparableState(t, simswarm.Must(os.ReadFile(testenv.Recorded("mixed/state.json"))))
	got := comparableState(t, w.mustRead(t, "/api/v1/state"))
	want["stale"] = false

	// A server without rpc_info is reachable.
	nohandler := simswarm.PeerID("nohandler").String()
	_, llama := objectWith(t, want["model_reports"], "dht_prefix", mixedLlama)
	_, row := objectWith(t, llama["server_rows"], "peer_id", nohandler)
	row["state"], row["show_public_name"] = "online", true
	i, _ := objectWith(t, want["reachability_issues"], "peer_id", nohandler)
	want["reachability_issues"] = slices.Delete(want["reachability_issues"].([]any), i, i+1)
	want["top_contributors"].(jsonObject)["no-rpc-yet"] = 26.0

	// Models from outside huggingface.co are listed. The recording says nothing of their rows, so only the gist is checked.
	_, tiny := objectWith(t, got["model_reports"], "dht_prefix", "tiny-llama")
	_, local := objectWith(t, tiny["server_rows"], "peer_id", simswarm.PeerID("local").String())
	added := func(prefix string, blocks float64, state string, rows ...any) jsonObject {
		return jsonObject{
			"name": prefix, "short_name": prefix, "dht_prefix": prefix, "repository": "", "num_blocks": blocks,
			"state": state, "official": false, "limited": false, "server_rows": append([]any{}, rows...),
		}
	}
	want["model_reports"] = append(want["model_reports"].([]any), added("tiny-llama", 12, "healthy", local), added("elsewhere", 4, "broken"))

	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("/api/v1/state (-recorded +ours):\n%s", diff)
	}
}

func compareMixedMetrics(t *testing.T, w watched) {
	t.Helper()
	want := map[string]string{}
	for _, match := range metricSample.FindAllStringSubmatch(string(simswarm.Must(os.ReadFile(testenv.Recorded("mixed/metrics.txt")))), -1) {
		want[match[1]] = match[2]
	}
	maps.Copy(want, map[string]string{
		`blocks{model="` + mixedLlama + `",state="online"}`:      "26",
		`blocks{model="` + mixedLlama + `",state="unreachable"}`: "40",
		`server_version{version_number="2.3.0.dev2"}`:            "14", // with the server of tiny-llama
	})
	ours := regexp.MustCompile(`^(swarmvitals|go|process)_|model="(tiny-llama|elsewhere)"`)
	got := w.metrics(t)
	for series := range got {
		if _, recorded := want[series]; !recorded && !ours.MatchString(series) {
			t.Errorf("%s is not in the recording", series)
		}
	}
	for series, recorded := range want {
		_, decimals, _ := strings.Cut(recorded, ".")
		value, served := got[series]
		rounding := 0.5001 * math.Pow10(-len(decimals))
		if !served || series != "update_duration" && math.Abs(value-simswarm.Must(strconv.ParseFloat(recorded, 64))) > rounding {
			t.Errorf("%s is %v (served: %v), and was recorded as %s", series, value, served, recorded)
		}
	}
}
