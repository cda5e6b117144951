package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/judge"
)

// format1 holds a dump and a folder store that the binary made of the recorded scenario "mixed".
// Its faults.json is a dump of a simulated swarm with trials, by the last release that wrote this format.
// They stand for what users have on disk, so they are never made again.
const format1 = "testdata/format1"

// leaves returns every scalar of a JSON text by its path.
func leaves(t *testing.T, text []byte) map[string]any {
	var root any
	if err := json.Unmarshal(text, &root); err != nil {
		t.Fatal(err)
	}
	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				walk(path+"."+key, inner)
			}
		case []any:
			for i, inner := range value {
				walk(fmt.Sprint(path, ".", i), inner)
			}
		default:
			found[path] = value
		}
	}
	walk("", root)
	return found
}

// inAnotherForm matches the fields that format 2 has as classes of error. TestFormat1FindingsAreMadeAgain covers those.
var inAnotherForm = regexp.MustCompile(`^\.format$|\.(findings|faults|cause)\.|\.(checked|reachable|reached|capped)$`)

func TestFormat1DumpsLoseNoField(t *testing.T) {
	members, _ := filepath.Glob(format1 + "/default/*" + observationMember)
	for _, path := range []string{format1 + "/dump.json", members[0]} {
		snapshot, err := ReadDump(path)
		if err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(path)
		before, _ := readText(bytes.NewReader(content))
		after, _ := encode(snapshot)
		kept := leaves(t, after)
		for field, value := range leaves(t, before) {
			if kept[field] != value && !inAnotherForm.MatchString(field) {
				t.Errorf("%s: %s is %v, and was read as %v", path, field, value, kept[field])
			}
		}
	}
}

func TestFormat1GroupShowsTheSameServers(t *testing.T) {
	k := withRealState(openStore(t, format1, "default"))
	snapshot, err := k.Fetch(t.Context())
	if snapshot == nil {
		t.Fatalf("Fetch: %v", err)
	}
	var then, now struct {
		LastUpdated float64 `json:"last_updated"`
		Models      []struct {
			Name, State string
			Rows        []struct {
				PeerID string `json:"peer_id"`
				State  string
				Span   struct{ Start, End int }
			} `json:"server_rows"`
		} `json:"model_reports"`
	}
	saved, _ := k.Store.Get(t.Context(), k.generation+"."+stateMember, maxSize)
	rendered, _ := k.StateJSON(judge.Assess(snapshot.Observation), snapshot.UpdatePeriod)
	if json.Unmarshal(saved, &then) != nil || json.Unmarshal(rendered, &now) != nil || len(then.Models) == 0 {
		t.Fatalf("cannot compare %.100q with %.100q", saved, rendered)
	}
	if diff := cmp.Diff(then, now); diff != "" {
		t.Errorf("the state differs from the stored one:\n%s", diff)
	}
}

// The sentences are those that the release which wrote the dump made of it.
func TestFormat1FindingsAreMadeAgain(t *testing.T) {
	snapshot, err := ReadDump(format1 + "/faults.json")
	if err != nil {
		t.Fatal(err)
	}
	r := judge.Assess(snapshot.Observation)
	got := map[string]string{}
	for f := range r.AllFindings() {
		name := string(f.Code)
		if p := r.Peer(f.PeerID); p != nil && p.Name != "" {
			name = p.Name
		}
		got[name] += f.Summary()
	}
	want := map[string]string{
		"bootstrap_down":          "Bootstrap peer …2bs4y9 cannot be reached. The connection was refused: nothing listens on TCP port 35293.",
		"bootstrap_not_answering": "Bootstrap peer …rf3mx9 connects, and refuses DHT calls.",
		"limit_reached":           "blocks were left out: 1, such as huge.",
		"wrong_output":            "the output of 2 servers is in doubt",
		"erring":                  "It connects, and answers rpc_info with an error.",
		"hanging":                 "It connects, and never answers rpc_info",
		"replaced":                "Another peer answers on TCP port 40069: 12D3KooWKMdREvv5abosMqhavxYWBwAjvGfmrnLP6i4yZvSDBRHS.",
		"frozen":                  "The connection is accepted, and nothing answers the libp2p handshake.",
		"unreserved":              "Its relay …SDBRHS is up, and does not hold a place for it.",
		"unlisted":                "It announces blocks, and no node knows an address for it",
		"stopped":                 "The connection was refused: nothing listens on TCP port 43755.",
		"exited":                  "has exited or cannot be reached. The connection was refused: nothing listens on TCP port 33285.",
		"capped":                  "caps a connection at 128 KiB and 120 s",
		"skewed":                  "behind the swarm's.",
		"raises":                  "A step of inference returns an error.",
		"nan":                     "A step of inference returns NaN or infinity.",
		"short":                   "returns something other than its hidden states.",
		"full":                    "It has no room in its cache",
		"tuned":                   "Its output for blocks 0–3 is not that of",
	}
	for name, sentence := range want {
		if !strings.Contains(got[name], sentence) {
			t.Errorf("%s has %q, want %q", name, got[name], sentence)
		}
	}
	if len(got) != len(want) || r.Models[0].Verdict != judge.Degraded {
		t.Errorf("the model is %s, with %q", r.Models[0].Verdict, got)
	}
}
