package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health"
)

// format1 holds a dump and a folder store that the binary made of the recorded scenario "mixed".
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
	rendered, _ := k.StateJSON(health.Assess(snapshot.Observation), snapshot.UpdatePeriod)
	if json.Unmarshal(saved, &then) != nil || json.Unmarshal(rendered, &now) != nil || len(then.Models) == 0 {
		t.Fatalf("cannot compare %.100q with %.100q", saved, rendered)
	}
	if diff := cmp.Diff(then, now); diff != "" {
		t.Errorf("the state differs from the stored one:\n%s", diff)
	}
}
