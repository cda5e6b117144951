package doctor

import (
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
)

// Diagnosis is the outcome of a staged check of one peer. Its JSON form is that of doctor --json.
type Diagnosis struct {
	// PeerID is empty if the target could not be parsed.
	PeerID    string `json:"peer_id"`
	Reachable bool   `json:"reachable"`
	// Checked is false if the check could not be made, so that Reachable says nothing about the peer.
	Checked bool `json:"checked"`
	// Obstacle is the one of Findings that keeps clients from using a reachable peer. NotServing means that it is loading, idle or offline.
	Obstacle   *finding.Finding `json:"obstacle,omitempty"`
	NotServing bool             `json:"not_serving,omitempty"`
	// From says where the check ran, in words and without an address.
	From string    `json:"from"`
	Time time.Time `json:"time"`
	// Remark qualifies the verdict, and Link leads to this diagnosis. Only a monitor sets them.
	Remark string `json:"remark,omitempty"`
	Link   string `json:"link,omitempty"`
	// Findings are the gravest first. Neither they nor Steps are ever nil.
	Findings []finding.Finding `json:"findings"`
	Steps    []Step            `json:"steps"`
}

// Step is one stage of a diagnosis. Only Address and Detail can hold an address learned from the swarm.
type Step struct {
	Name Stage `json:"name"`
	// Address and Path are set for the stages that are run once for each address.
	Address string  `json:"address,omitempty"`
	Path    Path    `json:"path,omitempty"`
	Result  Outcome `json:"result"`
	// Summary is a short plain sentence, and Detail the raw error.
	Summary string  `json:"summary"`
	Detail  string  `json:"detail,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Stage names a step.
type Stage string

// The stages, in the order in which they run.
const (
	StageParse         Stage = "parse"
	StageAddresses     Stage = "addresses"
	StageResolve       Stage = "resolve"
	StageConnect       Stage = "connect"
	StageHandshake     Stage = "handshake"
	StageIdentity      Stage = "identity"
	StageOtherRelays   Stage = "other_relays"
	StageSecondOpinion Stage = "second_opinion"
	StagePing          Stage = "dht_ping"
	StageClock         Stage = "clock"
	StageInfo          Stage = "rpc_info"
	StageAnnouncements Stage = "announcements"
	StageInference     Stage = "inference"
	StageLink          Stage = "link"
	StageNewcomers     Stage = "newcomers"
	StageRoute         Stage = "route"
)

// Path says how an address leads to the peer.
type Path string

// The paths.
const (
	Direct  Path = "direct"
	Relayed Path = "relayed"
)

// Outcome is the result of a step.
type Outcome string

// The outcomes. A skipped step did not apply or could not be run, and says nothing about the peer.
const (
	OK      Outcome = "ok"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)
