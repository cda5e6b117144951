// Package subject is what the sources (the swarm and the fleet) tell the history and the alerts: three small lists,
// of statuses, conditions and events. It knows no source, so neither do its readers.
package subject

// Kind is a kind of subject. The values are part of the API and of stored history.
type Kind string

// The kinds of subject.
const (
	ModelKind     Kind = "model"
	PeerKind      Kind = "peer"
	BootstrapKind Kind = "bootstrap"
	BackendKind   Kind = "backend"
	EndpointKind  Kind = "endpoint"
	ContainerKind Kind = "container"
	MonitorKind   Kind = "monitor"
)

// Subject is something that is watched. Its ID is the same on every instance and after a restart.
type Subject struct {
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
}

// Model is a model of the swarm, by its DHT prefix.
func Model(prefix string) Subject { return Subject{ModelKind, prefix} }

// Peer is a server of the swarm, across its models.
func Peer(id string) Subject { return Subject{PeerKind, id} }

// Bootstrap is an initial peer.
func Bootstrap(id string) Subject { return Subject{BootstrapKind, id} }

// Backend is a polled whole-model server, by the hash of its URL.
func Backend(hash string) Subject { return Subject{BackendKind, hash} }

// Endpoint is the containers of one tenant that report the same URL.
func Endpoint(id string) Subject { return Subject{EndpointKind, id} }

// Container is one tenant's container.
func Container(tenant, id string) Subject { return Subject{ContainerKind, tenant + "/" + id} }

// Monitor is this program, as the subject of its own troubles.
func Monitor() Subject { return Subject{Kind: MonitorKind} }

// Cause says why a subject is down, or why something happened to it. The zero value gives no reason.
type Cause struct {
	// Code is a stable word: a finding's code, or one of the source's own such as "left".
	Code string `json:"code,omitempty"`
	// Text is what was observed, in plain words. It can quote untrusted text, and holds no server's name and no address.
	Text string `json:"text,omitempty"`
}

// Range is the blocks from Start up to, and not including, End. It converts to and from health.Range.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Len returns the number of blocks.
func (r Range) Len() int { return r.End - r.Start }
