// Package fleet watches whole-model servers: backends that it polls, and containers that report to it.
package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/net/blame"
)

// Report is the state of the fleet. It is shared between readers, so nobody may change it.
// It holds nothing of private tenants. Only fields named URL hold an address, and none holds credentials.
// Model, endpoint and container names are untrusted text, without control characters.
type Report struct {
	// At is when the Report was made.
	At time.Time
	// Backends has the online ones first, by priority or by size, then the others by priority.
	Backends []Backend
	// Serving is whether containers can report to this monitor.
	Serving bool
	// ContainersKnown is false until the registry has been read once.
	ContainersKnown bool
	// ContainersStale is true while the registry cannot be read. Endpoints and Loading are then the last known.
	ContainersStale bool
	// Warming is true shortly after a start or a failure of the registry, when live containers may not have reported again.
	Warming bool
	// Endpoints is sorted by name.
	Endpoints []Endpoint
	// Down has the endpoints that lost their last container within a day, the latest first.
	Down []Endpoint
	// Awaited has the endpoints that were up before a restart, until they have had time to report.
	Awaited []Endpoint
	// Loading has the containers that have no URL yet, sorted by ID.
	Loading []Instance

	started time.Time
}

// State says whether a backend can take requests.
type State string

// The states of a backend.
const (
	Online  State = "online"
	Loading State = "loading"
	// Stalled means that it passes its health check and makes no tokens.
	Stalled State = "stalled"
	// Asleep means that its operator has put it to sleep, and that no request wakes it.
	Asleep  State = "asleep"
	Offline State = "offline"
	// Unchecked is only shown: see Shown.
	Unchecked State = "unknown"
)

// Backend is one polled server.
type Backend struct {
	// URL is as configured, less any user name and password.
	URL string
	// Hash identifies the backend. It is a short digest of its first URL, and stays while either its Name or its URL does.
	// Hashes has it first, and then the digests of the present URL's spellings.
	Hash   string
	Hashes []string
	// Name is the configured name, and can be empty.
	Name     string
	Priority int
	// State is as it was last seen, which is what picks go by. Unchecked is the monitor's own trouble, if that kept the last poll from seeing.
	State     State
	Unchecked blame.Trouble
	// Code and Reason say why the backend is not online, the latter as a phrase such as "connection refused".
	Code   finding.Code
	Reason string
	Kind   Kind
	// Models is what it serves or, unless it is online, what it last served.
	Models []Model
	// Unavailable has the models that would not take a request: those that are loading, have failed, or went in the last day.
	Unavailable []Model
	// StrayAliases has the configured aliases that name none of its models.
	StrayAliases []string
	// Size is the configured size, else that of its largest model.
	Size Size
	// Latency is that of the last health check, or for SGLang of its model list. It is zero unless the backend is online.
	Latency time.Duration
	Load    Load
	Trial   Trial
	// Declines has the ways in which it is far worse than usual. It is empty unless the backend is online.
	Declines []Decline
	// CheckedAt is when the last poll or trial ended, and Since when this process first saw the present State.
	CheckedAt, Since time.Time

	// place is a digest of URL that is the same for all its spellings.
	place    string
	gauges   gauges
	meter    loadMeter
	schedule trialSchedule
	// recalled has the models from before a restart, until it has listed its own.
	recalled []Model
}

// Polled reports whether the backend's State was observed. Until then it counts as Offline.
func (b Backend) Polled() bool { return !b.CheckedAt.IsZero() }

// Current reports whether the backend's State is that of the present.
func (b Backend) Current() bool { return b.Polled() && b.Unchecked == "" }

// Shown returns the state to tell people, with its code and reason.
func (b Backend) Shown() (State, finding.Code, string) {
	if b.Unchecked != "" {
		return Unchecked, finding.BackendsUnchecked, b.WhyUnchecked()
	}
	return b.State, b.Code, b.Reason
}

// WhyUnchecked puts Unchecked into a phrase.
func (b Backend) WhyUnchecked() string {
	return map[blame.Trouble]string{
		blame.Machine:   "the monitor's machine was stalled or out of sockets",
		blame.Link:      "other hosts did not answer the monitor in time either",
		blame.Interface: "the monitor's machine has no network",
	}[b.Unchecked]
}

// Label names the backend without giving its address away.
func (b Backend) Label() string { return cmp.Or(b.Name, b.Hash) }

// Model is one model of a backend.
type Model struct {
	// ID is the name that the backend knows it by.
	ID      string
	Aliases []string
	Size    Size
	State   ModelState
	// Reason says why it would not take a request, as a phrase. It is empty if it would.
	Reason string
	// GoneAt is when the backend stopped listing it.
	GoneAt time.Time
}

// ModelState says how ready a model is. It is empty where a backend just lists the model.
type ModelState string

// The states of a model.
const (
	ModelLoaded ModelState = "loaded"
	// ModelIdle is out of memory for lack of requests, and returns with the next one.
	ModelIdle ModelState = "idle"
	// ModelUnloaded is one that llama.cpp's router would first have to start, which can fail or push out another.
	ModelUnloaded ModelState = "unloaded"
	ModelLoading  ModelState = "loading"
	ModelFailed   ModelState = "failed"
	ModelGone     ModelState = "gone"
)

func (m Model) answersTo(name string) bool {
	same := func(own string) bool { return strings.EqualFold(own, name) }
	return same(m.ID) || slices.ContainsFunc(m.Aliases, same)
}

// Endpoint is the containers of one tenant that report the same URL.
type Endpoint struct {
	// ID is a digest of the tenant and the URL, fit for a link.
	ID     string
	Tenant string
	// Name and Model can be empty.
	Name, Model string
	// URL is as reported, less any credentials, query and fragment.
	URL string
	// Stats has the longest uptime, the sums of requests and of their rate, and the mean latency.
	Stats
	// LastUpdate is zero, and URL empty, for one that has not reported since the monitor started.
	LastUpdate time.Time
	// Instances is sorted by ID, and empty only while the endpoint is down.
	Instances []Instance
	// Replica is the ID of its first container, or of the last that it had. It tells endpoints of one name apart without their URLs.
	Replica string
	// UpSince is when it last got its first container.
	UpSince time.Time

	// DownSince is when it was first seen without a container, and zero while it has one.
	DownSince time.Time
	// LiveReplicas is, while it is down, how many endpoints of its tenant and name are up.
	// Replaced means that one of those has started in its place.
	LiveReplicas int
	Replaced     bool
	// ReplicasAwaited means that none is up, and that one from before a restart of the monitor may yet report.
	ReplicasAwaited bool
}

// Label names the endpoint without giving its address away.
func (e Endpoint) Label() string { return cmp.Or(e.Name, e.ID) }

// Stats is what containers say about their work. Nil means not reported.
type Stats struct {
	UptimeSec *int64
	// Requests counts from the container's start.
	Requests       *int64
	RequestsPerMin *float64
	LatencyMS      *int64
}

// Instance is one container.
type Instance struct {
	ID     string
	Tenant string
	// Endpoint is the endpoint's name.
	Endpoint, Model, ModelVersion string
	Stats
	// CPUs and GPUs are how many the container gave a load for.
	CPUs, GPUs int
	// ExpiresAt is when the container is dropped unless it reports again.
	RegisteredAt, LastUpdate, ExpiresAt time.Time

	// neverRegistered is true if the container's first call was a status report.
	neverRegistered bool
}

// Endpoint returns the endpoint with this ID, be it up, down or awaited.
func (r *Report) Endpoint(id string) (Endpoint, bool) {
	for _, list := range [][]Endpoint{r.Endpoints, r.Down, r.Awaited} {
		if i := slices.IndexFunc(list, func(e Endpoint) bool { return e.ID == id }); i >= 0 {
			return list[i], true
		}
	}
	return Endpoint{}, false
}
