// Package event says what changed between two reports. History and alerts know only these values.
package event

import "time"

// Kind names a change. The values are part of the API and of stored history.
type Kind string

// The changes in a swarm.
const (
	ServerJoined       Kind = "server_joined"
	ServerLeft         Kind = "server_left"
	ServerMoved        Kind = "server_moved"
	ServerUnreachable  Kind = "server_unreachable"
	ServerRecovered    Kind = "server_recovered"
	ModelBroken        Kind = "model_broken"
	ModelRecovered     Kind = "model_recovered"
	BootstrapDown      Kind = "bootstrap_down"
	BootstrapRecovered Kind = "bootstrap_recovered"
	CrawlFailed        Kind = "crawl_failed"
	CrawlResumed       Kind = "crawl_resumed"
)

// The changes in a fleet of whole-model servers.
const (
	BackendOnline   Kind = "backend_online"
	BackendLoading  Kind = "backend_loading"
	BackendOffline  Kind = "backend_offline"
	ContainerJoined Kind = "container_joined"
	ContainerLeft   Kind = "container_left"
	EndpointUp      Kind = "endpoint_up"
	EndpointDown    Kind = "endpoint_down"
)

// Event is one observed change.
type Event struct {
	// ID is zero until the history has stored the event.
	ID   int64
	Time time.Time
	Kind Kind
	// Model is the DHT prefix, or a fleet member's model name. It is empty when no one model is concerned.
	Model string
	// PeerID is the peer concerned; for ModelBroken, the departure that broke the model.
	PeerID string
	// Member identifies the backend, container or endpoint concerned, alike on every instance. It is not stored with the event.
	Member string
	// Summary is one plain sentence. It can quote names from the swarm, and holds no network address.
	Summary string
}
