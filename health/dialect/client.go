package dialect

import (
	"fmt"
	"strconv"
	"strings"
)

// Client describes how a client is to open a model.
type Client struct {
	Prefix, Repository string
	// InitialPeers is empty for a viewer who may not see them.
	InitialPeers []string
	// Blocked has the peer IDs of the servers to avoid, and Adapters those that it could use.
	Blocked, Adapters []string
}

// Snippet quotes as Go does, whose escapes Python shares.
func (p python) Snippet(c Client) string {
	list := func(texts []string) string {
		var items strings.Builder
		for _, text := range texts {
			fmt.Fprintf(&items, "        %+q,\n", text)
		}
		return "[\n" + items.String() + "    ]"
	}
	if len(c.InitialPeers) == 0 {
		c.InitialPeers = []string{PeersPlaceholder}
	}
	lines := []string{
		strconv.Quote(ModelArgument(c.Repository)) + ",",
		fmt.Sprintf("dht_prefix=%+q,", c.Prefix),
		"initial_peers=" + list(c.InitialPeers) + ",",
	}
	if len(c.Blocked) > 0 {
		lines = append(lines, "blocked_servers="+list(c.Blocked)+",")
	}
	lines = append(lines, "max_retries=3,") // by default it retries a gap for ever
	for _, adapter := range c.Adapters {
		lines = append(lines, fmt.Sprintf("# active_adapter=%+q,", adapter))
	}
	const class = "AutoDistributedModelForCausalLM"
	return fmt.Sprintf("from %s import %s\n\nmodel = %[2]s.from_pretrained(\n    %s\n)", p.module, class, strings.Join(lines, "\n    "))
}

// Snippet is empty, since KwaaiNet's client takes no list of servers to avoid.
func (kwaaiNet) Snippet(Client) string { return "" }

// PreflightCommand returns the shell command that tries a server's port before the server is installed.
func PreflightCommand(initialPeers []string) string {
	peers := []string{PeersPlaceholder}
	if len(initialPeers) > 0 {
		peers = shellWords(initialPeers)
	}
	return "swarmvitals preflight --port " + RouterPort + " \\\n  --initial-peers " + strings.Join(peers, " \\\n    ")
}
