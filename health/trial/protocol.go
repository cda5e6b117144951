package trial

import (
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

const (
	// promptTokens and routeSteps make up a trial of a route, which is the longest.
	promptTokens = 8
	routeSteps   = seen.LongestTrial - promptTokens
)

// KwaaiNet's protocols. The first runs blocks. The second serves a whole model, and is of no use to a route.
const (
	kwaaiBlocks     = "/kwaai/inference/1.0.0"
	kwaaiWholeModel = "/kwaai/inference-mux/"
)

// isKnownProtocol reports whether clients of Petals or of a known fork run blocks over this protocol.
func isKnownProtocol(id string) bool { return id == wire.ProtocolInference || id == kwaaiBlocks }

// inferenceProtocol returns the one of a peer's protocols that may run blocks, or "". Any that is named so gets the benefit of the doubt.
func inferenceProtocol(offered []string) string {
	if i := slices.IndexFunc(offered, isKnownProtocol); i >= 0 {
		return offered[i]
	}
	for _, id := range offered {
		if strings.Contains(strings.ToLower(id), "inference") && !strings.HasPrefix(id, kwaaiWholeModel) {
			return strings.ToValidUTF8(id[:min(len(id), 100)], "\uFFFD")
		}
	}
	return ""
}
