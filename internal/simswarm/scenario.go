package simswarm

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// Scenario is a swarm as data. testdata/recorded/README.md describes the format.
type Scenario struct {
	DeadBootstraps []string         `json:"dead_bootstraps"`
	Peers          []ScenarioPeer   `json:"peers"`
	Records        []ScenarioRecord `json:"records"`
}

// ScenarioPeer is one node besides the bootstrap node.
type ScenarioPeer struct {
	Name      string `json:"name"`
	Behaviour string `json:"behaviour"`
}

// ScenarioRecord is one value under one subkey of several keys.
type ScenarioRecord struct {
	Keys   []string `json:"keys"`
	Subkey string   `json:"subkey"`
	// Value is msgpack in hex.
	Value string `json:"value"`
	// TTL is in seconds.
	TTL float64 `json:"ttl"`
}

// ReadScenario reads a scenario file.
func ReadScenario(path string) (Scenario, error) {
	var scenario Scenario
	data, err := os.ReadFile(path)
	if err != nil {
		return scenario, err
	}
	if err := json.Unmarshal(data, &scenario); err != nil {
		return scenario, fmt.Errorf("%s: %w", path, err)
	}
	return scenario, nil
}

// Keys returns, sorted, every key that the scenario stores under.
func (scenario Scenario) Keys() []string {
	keys := map[string]bool{}
	for _, record := range scenario.Records {
		for _, key := range record.Keys {
			keys[key] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// Load starts a scenario's peers and stores its records.
func (s *Swarm) Load(scenario Scenario) error {
	for _, p := range scenario.Peers {
		// The nodes of tools/realswarm.py have no rpc_check, and their rpc_info ignores the block.
		options := NodeOptions{AnyBlock: true, Check: Missing}
		switch p.Behaviour {
		case "serves":
		case "no_rpc_info":
			options.Info = Missing
		case "hangs":
			options.Info = Hangs
		case "gone":
			options.Client = true
		case "no_reservation":
			options.Via, options.NoReservation = s.Bootstrap(), true
		default:
			return fmt.Errorf("peer %s has the unknown behaviour %q", p.Name, p.Behaviour)
		}
		n, err := s.Add(p.Name, options)
		if err != nil {
			return err
		}
		if p.Behaviour == "gone" {
			n.Stop()
		}
	}
	for _, name := range scenario.DeadBootstraps {
		n, err := s.Add(name, NodeOptions{InitialPeer: true, Client: true})
		if err != nil {
			return err
		}
		n.Forget()
	}
	return s.Publish(scenario)
}

// Publish stores a scenario's records, as its servers would again after a restart.
func (s *Swarm) Publish(scenario Scenario) error {
	now, answering, holders := time.Now(), s.answering(), map[string][]*process{}
	for _, key := range scenario.Keys() {
		holders[key] = nearestOf(answering, wire.KeyID(key), replicas)
	}
	for _, record := range scenario.Records {
		value, err := hex.DecodeString(record.Value)
		if err != nil {
			return fmt.Errorf("the value under subkey %s: %w", record.Subkey, err)
		}
		for _, key := range record.Keys {
			for _, p := range holders[key] {
				p.put(wire.KeyID(key), record.Subkey, value, now.Add(time.Duration(record.TTL*float64(time.Second))))
			}
		}
	}
	return nil
}

// Generate returns a scenario like the recorded hundred, at any size. The blocks are divided among models of up to
// 126, named model-0 and onwards. Servers host-0 and onwards each hold 8 to 32 blocks and ping 8 others.
func Generate(servers, blocks int, seed uint64) Scenario {
	scenario := Scenario{DeadBootstraps: []string{}}
	add := func(keys []string, subkey string, value []byte) {
		scenario.Records = append(scenario.Records, ScenarioRecord{keys, subkey, hex.EncodeToString(value), defaultTTL.Seconds()})
	}
	var models []Model
	for i := 0; blocks > 0; i++ {
		m := Model{Prefix: fmt.Sprint("model-", i), Blocks: min(blocks, []int{126, 56, 80, 80}[i%4])}
		models, blocks = append(models, m), blocks-m.Blocks
		add([]string{PetalsIndex}, m.Prefix, packModel(m.Blocks, "https://models.example.org/"+m.Prefix))
	}
	ids := make([]string, servers)
	for i := range ids {
		name := fmt.Sprint("host-", i)
		scenario.Peers, ids[i] = append(scenario.Peers, ScenarioPeer{name, "serves"}), PeerID(name).String()
	}
	random := seeded(seed)
	for i := 0; i < servers && len(models) > 0; i++ {
		m := models[i%len(models)]
		length := min(8+random.IntN(25), m.Blocks)
		start := random.IntN(m.Blocks - length + 1)
		info := Info{
			Throughput: 500, PublicName: scenario.Peers[i].Name, Version: petalsVersion,
			NetworkRPS: 1500, ForwardRPS: 10000, InferenceRPS: 125, TorchDtype: "bfloat16", QuantType: "nf4",
			CacheTokensLeft: 16384 * length, NextPings: map[string]float64{},
		}
		for range 8 {
			info.NextPings[ids[random.IntN(servers)]] = 0.2 * random.Float64()
		}
		add(blockKeys(m.Prefix, start, start+length), ids[i], info.pack(start, start+length, false))
	}
	return scenario
}

// Model describes a model to whoever configures a monitor for it.
type Model struct {
	Prefix     string
	Blocks     int
	Repository string
	Limited    bool
}
