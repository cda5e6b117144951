package dialect

import (
	"fmt"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/announce"
)

// python is Petals, or a fork that keeps its records, its calls and its way of routing.
type python struct {
	// module is the Python package.
	module string
	traits Traits
}

func petals() python {
	return python{module: "petals", traits: Traits{
		Title: "Petals", IndexKey: "_petals.models", InfoCall: true, Training: true, CacheFigure: true,
		Flags: Flags{
			NumBlocks: "--num_blocks", Cache: "--attn_cache_tokens",
			Quant: "--quant_type", Adapters: "--adapters", PublicName: "--public_name",
		},
	}}
}

func fork(module, title, indexKey string) python {
	p := petals()
	p.module = module
	p.traits.Title, p.traits.IndexKey = title, indexKey
	return p
}

func drift() python { return fork("drift", "DRIFT-LLM", "_drift.models") }

func bloomBee() python { return fork("bloombee", "BloomBee", "_bloombee.models") }

// bloomBeeNext still accepts --attn_cache_tokens, and sizes its cache by the longest session all the same.
func bloomBeeNext() python {
	p := fork("bloombee", "BloomBee", petals().traits.IndexKey)
	p.traits.Flags.Cache, p.traits.Flags.Quant = "--inference_max_length", ""
	return p
}

func (p python) Traits() Traits { return p.traits }

func (python) State(record *announce.Server, _ Signs) State {
	switch record.State {
	case announce.Online:
		return Serving
	case announce.Joining:
		return Loading
	default:
		return Departed
	}
}

func (python) Speed(record *announce.Server, _ int) Speed {
	speed := Speed{Throughput: record.Throughput}
	if record.InferenceRPS != nil {
		speed.BlocksPerSecond = *record.InferenceRPS
	}
	return speed
}

// Layout lets a client enter a span at any block.
func (python) Layout(offered []Span, numBlocks int) Layout {
	widest := widestAt(offered, numBlocks)
	reach := 0
	for reach < numBlocks && widest[reach].Len() > 0 {
		reach = widest[reach].End
	}
	return Layout{Reach: reach}
}

func (python) Takes(span Span, numBlocks int) bool {
	return span.Start >= 0 && span.Len() > 0 && span.End <= numBlocks
}

func (python) Mend(offered []Span, room, numBlocks int) []Span {
	widest := widestAt(offered, numBlocks)
	var spans []Span
	for block := 0; block < numBlocks && room > 0; block++ {
		if widest[block].Len() > 0 {
			continue
		}
		if last := len(spans) - 1; last >= 0 && block < spans[last].Start+room {
			spans[last].End = block + 1
		} else {
			spans = append(spans, Span{block, block + 1})
		}
	}
	return spans
}

func (python) Choices(_ []Span, room, numBlocks int) []Span {
	size := min(room, numBlocks)
	var spans []Span
	for start := 0; size > 0 && start+size <= numBlocks; start++ {
		spans = append(spans, Span{start, start + size})
	}
	return spans
}

func (python) BlockFlags(span Span) string {
	return fmt.Sprintf("--block_indices %d:%d", span.Start, span.End)
}

func (p python) Command(join Join) string {
	prefix := "--dht_prefix " + shellWord(join.Prefix)
	if strings.HasPrefix(join.Prefix, "-") {
		prefix = "--dht_prefix=" + shellWord(join.Prefix)
	}
	// Without --initial_peers the server would join the public swarm.
	peers := []string{PeersPlaceholder}
	if len(join.InitialPeers) > 0 {
		peers = shellWords(join.InitialPeers)
	}
	lines := []string{"python -m " + p.module + ".cli.run_server " + ModelArgument(join.Repository), prefix}
	if join.Span.Len() > 0 {
		lines = append(lines, p.BlockFlags(join.Span))
	}
	if len(join.Options) > 0 {
		lines = append(lines, strings.Join(shellWords(join.Options), " "))
	}
	lines = append(lines, "--identity_path server.id", "--initial_peers "+strings.Join(peers, " \\\n    "))
	if join.BehindRouter {
		lines = append(lines, "--port "+RouterPort+" --public_ip "+IPPlaceholder)
	}
	return strings.Join(lines, " \\\n  ")
}
