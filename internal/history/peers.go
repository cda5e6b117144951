package history

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// fold makes names equal that differ only in letter case and spacing.
func fold(name string) string {
	return storable(strings.ToLower(strings.Join(strings.Fields(name), " ")), longestKey)
}

// KnownPeer returns a server that has been seen within the retention, or ErrNotFound.
func (h *History) KnownPeer(ctx context.Context, id string) (subject.KnownPeer, error) {
	found, err := h.knownPeers(ctx, 1, `p.id = ?`, storable(id, longestKey))
	if err != nil {
		return subject.KnownPeer{}, err
	}
	if len(found) == 0 {
		return subject.KnownPeer{}, ErrNotFound
	}
	return found[0], nil
}

// SearchPeers returns the servers, present or departed, with this text in their name or ID in any letter case.
// The departed come first, since the Report has the others, and of those the last seen.
func (h *History) SearchPeers(ctx context.Context, text string, limit int) ([]subject.KnownPeer, error) {
	if text = fold(text); text == "" {
		return nil, nil
	}
	pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text) + "%"
	return h.knownPeers(ctx, limit, `(p.folded_name LIKE ? ESCAPE '!' OR lower(p.id) LIKE ? ESCAPE '!')`, pattern, pattern)
}

// Namesakes returns the other servers, present or departed, that last used a public name, in the order of SearchPeers.
// Anyone can announce any name, so they need not have the same owner.
func (h *History) Namesakes(ctx context.Context, name, exceptID string, limit int) ([]subject.KnownPeer, error) {
	if name = fold(name); name == "" {
		return nil, nil
	}
	return h.knownPeers(ctx, limit, `p.folded_name = ? AND p.id <> ?`, name, storable(exceptID, longestKey))
}

func (h *History) knownPeers(ctx context.Context, limit int, condition string, values ...any) ([]subject.KnownPeer, error) {
	if limit <= 0 {
		limit = DefaultLimit
	}
	var found []subject.KnownPeer
	err := h.read(ctx, func(ctx context.Context) error {
		var id, name, details string
		var first, last int64
		var departed bool
		return h.db.each(ctx, `
			SELECT p.id, p.name, p.first_seen, coalesce(p.last_seen, s.seen_at) AS seen, p.last_seen IS NOT NULL, p.details
			FROM sources s JOIN peers p ON p.swarm = s.swarm WHERE s.swarm = ? AND s.source = 'swarm' AND `+condition+`
			ORDER BY p.last_seen IS NULL, seen DESC, p.id LIMIT ?`,
			append(append([]any{h.opts.Swarm}, values...), min(limit, MaxLimit)),
			[]any{&id, &name, &first, &last, &departed, &details}, func() error {
				p := subject.KnownPeer{ID: id, Name: name, LastSeen: fromMillis(last), Departed: departed}
				p.FirstSeen = fromMillis(first)
				err := json.Unmarshal([]byte(details), &p.Server)
				found = append(found, p)
				return err
			})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}
