package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxVariants is how many versions or precisions are told apart. Anyone can announce any number of them.
const maxVariants = 12

// Variant is the servers of a model that announce one version, or one precision.
type Variant struct {
	Value   string `json:"value" doc:"As announced, cut to 64 characters. It is empty for servers that announce none, and for the others."`
	Others  bool   `json:"others,omitempty" doc:"It stands for all values beyond the commonest 12."`
	Servers int    `json:"servers" doc:"Those that have not said that they are offline."`
	Working int    `json:"working" doc:"Those of them that a client can count on."`
	Blocks  int    `json:"blocks" doc:"How many of the model's blocks the working ones cover by themselves."`
}

// Versions returns the releases that the model's servers run, the commonest first.
func (m *Model) Versions() []Variant {
	return m.variants(func(s *Server) string { return joinAnnounced(s.Info.Version) })
}

// Precisions returns the number types that the model's servers compute in, each with its quantisation, the commonest first.
func (m *Model) Precisions() []Variant {
	return m.variants(func(s *Server) string {
		if quant := joinAnnounced(s.Info.QuantType); quant == "none" {
			return joinAnnounced(s.Info.TorchDtype)
		}
		return joinAnnounced(s.Info.TorchDtype, s.Info.QuantType)
	})
}

func joinAnnounced(fields ...*string) string {
	var words []string
	for _, field := range fields {
		if field != nil {
			words = append(words, *field)
		}
	}
	return fmt.Sprintf("%.64s", strings.TrimSpace(strings.Join(words, " ")))
}

func (m *Model) variants(valueOf func(*Server) string) []Variant {
	groups := map[string][]Server{}
	for i := range m.Servers {
		if s := &m.Servers[i]; s.State.Holds() {
			groups[valueOf(s)] = append(groups[valueOf(s)], *s)
		}
	}
	values := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(b, a))
	})
	variants := []Variant{}
	var others []Server
	for i, value := range values {
		if i < maxVariants {
			variants = append(variants, m.tally(Variant{Value: value}, groups[value]))
		} else {
			others = append(others, groups[value]...)
		}
	}
	if others != nil {
		variants = append(variants, m.tally(Variant{Others: true}, others))
	}
	return variants
}

func (m *Model) tally(v Variant, servers []Server) Variant {
	v.Servers, v.Blocks = len(servers), m.NumBlocks
	for i := range servers {
		if servers[i].Works() {
			v.Working++
		}
	}
	alone := Model{NumBlocks: m.NumBlocks, Servers: servers}
	for _, r := range alone.BlocksWithout(anyServer) {
		v.Blocks -= r.Len()
	}
	return v
}
