package probe

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/dialect"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/wire"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// How many of a node's whole models are kept, and how much of each name.
const (
	mostModels  = 32
	longestName = 128
)

// Signs asks a KwaaiNet node whether it runs blocks, and if it does not, which models its Ollama has.
func Signs(ctx context.Context, client *dht.Client, id peer.ID) (dialect.Signs, seen.Errors) {
	var signs dialect.Signs
	err := client.Peers().Use(ctx, id, func(ctx context.Context, conn *p2p.Conn) error {
		identity, err := conn.Identify(ctx)
		if err != nil {
			return err
		}
		signs.RunsBlocks = slices.Contains(identity.Protocols, wire.ProtocolKwaaiBlocks)
		if !signs.RunsBlocks && slices.Contains(identity.Protocols, wire.ProtocolKwaaiOllama) {
			signs.Models, err = wholeModels(ctx, conn)
		}
		return err
	})
	return signs, Classify(err)
}

// wholeModels returns none if the node has no Ollama, or if something else answers in its place.
func wholeModels(ctx context.Context, conn *p2p.Conn) ([]string, error) {
	payload, err := conn.Call(ctx, wire.ProtocolKwaaiOllama, wire.KwaaiGet("/api/tags"))
	if err != nil {
		return nil, err
	}
	response, err := wire.ParseKwaaiResponse(payload)
	if err != nil || response.Status != http.StatusOK {
		return nil, err
	}
	var tags struct {
		Models [mostModels]struct{ Name string }
	}
	_ = json.Unmarshal(response.Body, &tags) // what is not Ollama's list has no names
	var names []string
	for _, model := range tags.Models {
		if model.Name != "" {
			names = append(names, sanitize.Clip(model.Name, longestName))
		}
	}
	slices.Sort(names)
	return names, nil
}
