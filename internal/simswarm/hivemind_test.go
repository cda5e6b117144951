//go:build integration

package simswarm

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

// What tests show on the simulator counts only while a real node cannot tell it from its own kind.
func TestIntegrationHivemindJoinsTheSimulator(t *testing.T) {
	s, scenario := start(t), recorded("mixed")
	scenario.Peers = append(scenario.Peers, Generate(30, 0, 1).Peers...) // so that a lookup takes several hops
	server := Must(s.Add("extra", NodeOptions{}))
	if err := s.Load(scenario); err != nil {
		t.Fatal(err)
	}
	s.Announce(server, "extra", 0, 2, Info{Throughput: 1.5, Adapters: []string{"a/b"}, CacheTokensLeft: 200})
	keys := append(scenario.Keys(), "extra.0", "extra.1", "extra.2")

	type outcome struct {
		Entries   map[string]map[string]string
		Stored    []bool
		Info      []string
		Available bool
	}
	want := outcome{map[string]map[string]string{}, []bool{true, false, true}, []string{petalsVersion, "KeyError('extra.9')"}, true}
	for key, entries := range s.Entries(keys...) {
		want.Entries[key] = map[string]string{}
		for subkey, entry := range entries {
			want.Entries[key][subkey] = hex.EncodeToString(entry.Value)
		}
	}

	var printed bytes.Buffer
	cmd := testenv.Python(t, "internal/simswarm/testdata/real_client.py", append([]string{s.InitialPeers()[0], server.ID().String()}, keys...)...)
	cmd.Stdout = &printed
	if err := testenv.Start(t, cmd).Wait(); err != nil {
		t.Fatal(err)
	}
	var got outcome
	if err := json.Unmarshal(printed.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got.Entries) != len(keys)-1 {
		t.Errorf("hivemind read %d of %d keys (-simulator +hivemind):\n%s", len(got.Entries), len(keys)-1, diff)
	}

	written := s.Entries("written", "plain")
	for _, c := range []struct {
		Entry
		want any
	}{{written["written"]["by hivemind"], Tuple{1, "two"}}, {written["plain"][""], 3}} {
		if !bytes.Equal(c.Value, Pack(c.want)) || len(c.Holders) != replicas {
			t.Errorf("hivemind stored %v as %x on %d nodes", c.want, c.Value, len(c.Holders))
		}
	}
}
