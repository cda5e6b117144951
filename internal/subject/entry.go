package subject

// The kinds of thing that can be named, and have no status of their own.
const (
	FleetModelKind Kind = "fleet model"
	OwnerKind      Kind = "owner"
	SiteKind       Kind = "site"
)

// Entry is a subject with all that people call it. Its names are untrusted text.
type Entry struct {
	Subject
	// Name is the one that pages and messages print. It can be empty.
	Name string
	// Aliases are its other names. They can hold an address, so they are accepted and never suggested.
	Aliases []string
	// Configured means that the operator chose its names. Nobody in the swarm can then take them from it.
	Configured bool
	// Departed means that only the history or the roster has it.
	Departed bool
	// Owner and Site are those that the roster gives a server.
	Owner, Site string
	// Note tells it from its namesakes, as in "blocks 0–7 of Acme-7b".
	Note string
}
