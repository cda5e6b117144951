package whatif

import (
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// findServers returns the IDs of the peers that were typed, sorted.
func findServers(d health.Directory, typed []string) ([]string, error) {
	var ids []string
	for _, text := range typed {
		items := splitList(text)
		if d.Named(text) != nil { // a name can have a comma
			items = []string{text}
		}
		for _, item := range items {
			peers := findItem(d, item)
			if len(peers) == 0 {
				return nil, fmt.Errorf("%w server: none has the peer ID, short ID or public name %.64q", ErrNotFound, sanitize.Words(item))
			}
			for _, p := range peers {
				ids = append(ids, p.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// splitList splits at commas, semicolons, tabs and line ends, and drops repeats. Spaces can be part of a name.
func splitList(text string) []string {
	items := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(",;\t\r\n", c) })
	items = slices.DeleteFunc(items, func(item string) bool { return sanitize.Words(item) == "" })
	slices.Sort(items)
	return slices.Compact(items)
}

// findItem reads an item as a name, as a name with its short ID, or as several servers with spaces between them.
// It returns nil unless every word is accounted for.
func findItem(d health.Directory, item string) []*health.Peer {
	whole, words := d.Find(item), strings.Fields(sanitize.Words(item))
	if len(words) <= 1 || d.Named(item) != nil {
		return whole
	}
	name := strings.Trim(strings.Join(words[:len(words)-1], " "), "“”\"")
	if len(whole) == 1 && slices.Contains(d.Named(name), whole[0]) {
		return whole
	}
	var peers []*health.Peer
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		found := d.Find(word)
		if len(found) == 0 {
			return nil
		}
		peers = append(peers, found...)
	}
	return peers
}
