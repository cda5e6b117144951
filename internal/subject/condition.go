package subject

import "time"

// AlertKind names a kind of fault. The values are part of the config file, the webhook and the saved alert state.
type AlertKind string

// AlertType is all that the alerts know of one kind of fault. Each source has a table of them.
type AlertType struct {
	Kind AlertKind
	// Means is the manual's sentence on when the fault holds.
	Means string
	// For is how long the fault must last, unless a rule says otherwise.
	For time.Duration
	// NarrowedBy is the key that narrows a rule to some subjects: "models", "servers", "backends", "endpoints" or none.
	NarrowedBy string
	// NeedsRoster means that the kind is judged server by server. A rule that names none needs a roster, as does the default rule.
	NeedsRoster bool
	// Below is set if a rule must give a threshold under the key below, and says of what, as in "tokens a second".
	// Such a kind has no default rule.
	Below string
	// OptIn means that the kind has no default rule for some other reason.
	OptIn bool
	// EndsWhenGone means that a subject which is no longer listed has been removed on purpose, so its alert ends.
	// Otherwise the alert stays open, and the subject's return is its recovery.
	EndsWhenGone bool
	// ExpectedFor is set if the source lists only the subjects that are up. One that has been Up is then
	// among the Query's Names, until it has been Down for this long.
	ExpectedFor time.Duration
}

// Query is what the alerts ask a source about, beyond the subjects that it lists by itself.
type Query struct {
	// Names has the subjects that rules name or that are expected.
	Names map[AlertKind][]string
	// Thresholds has the distinct values of the rules' key below. The source gives a Condition for each.
	Thresholds map[AlertKind][]float64

	// EachServer has the kinds for which the source gives a Condition for every server that is listed, Known or in Servers.
	EachServer []AlertKind
	// Known has the peer IDs in the roster, sorted. Servers has those that rules covered in earlier rounds, by peer ID.
	Known   []string
	Servers map[string]SeenServer
	// Since has the start of each open alert, by its kind and its Condition's Name.
	Since map[AlertKind]map[string]time.Time
}

// SeenServer is what the alerts remember of a server, for when it has left. Its JSON form is a stored format.
type SeenServer struct {
	Name      string    `json:"name,omitempty"`
	FirstSeen time.Time `json:"first_seen,omitzero"`
}

// Conditions is what one Report says of each kind of fault.
type Conditions struct {
	List []Condition
	// Unjudged has the kinds for which List may lack subjects that still exist.
	Unjudged []AlertKind
}

// Condition says whether one kind of fault holds for one subject. Its text is untrusted, and holds no address.
type Condition struct {
	Kind AlertKind
	// Name is the subject as rules, silences and messages name it. It is empty for a fault of the whole swarm.
	Name string
	// Aliases are other names that rules and silences can use.
	Aliases []string
	// Claims are names that anyone can give a subject. They count only if the operator has given them to no other.
	Claims []string
	// Subject is the subject as Statuses have it, where there is one. It decides the link, and whose downtime a silence marks as planned.
	Subject Subject
	// Unwatched subjects are covered only by rules that name them.
	Unwatched bool
	// Unproven means that anyone can list such a model, so it is Unwatched until some Condition of it has said that it Works.
	Unproven, Works bool
	// Server is set if the Condition is one of those for each server. Gone then means that the server need not be remembered.
	Server *SeenServer
	Gone   bool
	// Owner and Site are those of a server. The alerts set them, from the roster.
	Owner, Site string
	// Below is the threshold that was applied, for a kind that has one.
	Below float64

	// State is Down while the fault holds, and Up when it is seen not to.
	State State
	// Title is a headline without a full stop. Cause, Summary and Advice are sentences, and any can be empty.
	// A Cause, like a PeerID and Follows, need only be given when it is first known: the alert keeps it.
	Title, Cause, Summary, Advice string
	// Model is a DHT prefix or a fleet member's model. PeerID is the subject, or else the peer that caused the fault.
	Model, PeerID string
	// Follows has the faults that cause this one. A receiver hears of only one of them, and their silences cover this one too.
	Follows []Fault
}

// Fault refers to a Condition that is Down, whether or not a rule covers it. Its JSON form is a stored format.
type Fault struct {
	Kind AlertKind `json:"kind"`
	// Names has all that its subject is called, such as a peer ID and a public name.
	Names []string `json:"names"`
}

// Holds returns the condition as a fault.
func (c Condition) Holds(title, summary string) Condition {
	c.State, c.Title, c.Summary = Down, title, summary
	return c
}

// Clear returns the condition as seen not to hold, in the words of a recovery.
func (c Condition) Clear(title, summary string) Condition {
	c.State, c.Title, c.Summary = Up, title, summary
	return c
}
