// Package finding names the faults that the monitor recognises and says what to do about each.
// A finding is a code with fields. Its sentences are made from the catalogue when it is shown.
package finding

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// Severity says how much a finding matters.
type Severity string

// The severities, from the gravest.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Code identifies a kind of fault. Later releases can add codes.
type Code string

// Case is a variety of a code with words or a severity of its own. It has the form CODE/NAME.
type Case string

// Program is which of its dialect's programs a peer runs. Each takes other flags.
type Program string

// The programs.
const (
	// Server is run_server of Petals, BloomBee or DRIFT-LLM, which agree on the flags that advice names.
	Server Program = ""
	// BootstrapPeer is their run_dht, or hivemind-dht.
	BootstrapPeer Program = "bootstrap"
	// ServerOrBootstrap is a peer that could be either.
	ServerOrBootstrap Program = "server_or_bootstrap"
)

// Finding is one observed fault.
type Finding struct {
	Code     Code
	Severity Severity
	Facts
}

// Facts are what a finding's sentences are made from. The catalogue shows which of them a code uses.
type Facts struct {
	// Model is the DHT prefix of the model concerned, and PeerID the peer concerned.
	Model  string `json:"-"`
	PeerID string `json:"-"`
	// Address is the multiaddr concerned, and Detail the raw error. These two are private.
	Address string `json:"-"`
	Detail  string `json:"-"`

	Case    Case    `json:"case"`
	Program Program `json:"program,omitempty"`
	// Dialect is whose advice it gets. Its Causes get the same.
	Dialect dialect.Name `json:"dialect,omitempty"`
	// Name is what the subject is called, and Text any other words. Both can come from the swarm.
	Name string `json:"name,omitempty"`
	Text string `json:"text,omitempty"`
	// Labels are further names, and Peers the IDs of other peers that are involved.
	Labels []string       `json:"labels,omitempty"`
	Peers  []string       `json:"peers,omitempty"`
	Blocks []blocks.Range `json:"blocks,omitempty"`
	// Count is so many of Total, or stands against it.
	Count int `json:"count,omitempty"`
	Total int `json:"total,omitempty"`
	// Duration was observed, where Usual was expected or allowed.
	Duration time.Duration `json:"duration_ns,omitempty"`
	Usual    time.Duration `json:"usual_ns,omitempty"`
	// Causes are the findings behind this one, whose sentences it can quote.
	Causes []Finding `json:"causes,omitempty"`

	// Prose is set in place of the other facts for a finding that was read as sentences alone:
	// one that an earlier release stored, or that another release's monitor sent.
	Prose *Prose `json:"-"`
}

// Prose is a finding's sentences, made elsewhere. They can name a port.
type Prose struct{ Summary, Advice string }

// New returns a finding of a code or of one of its cases, with the catalogue's severity.
func New[Kind Code | Case](kind Kind, facts Facts) Finding {
	code, _, _ := strings.Cut(string(kind), "/")
	facts.Case = Case(kind)
	f := Finding{Code: Code(code), Facts: facts}
	f.Severity = f.entry().severity
	return f
}

// Public returns the finding without its private facts. Its sentences then name no port.
func (f Finding) Public() Finding {
	f.Address, f.Detail = "", ""
	f.Causes = slices.Clone(f.Causes)
	for i, cause := range f.Causes {
		f.Causes[i] = cause.Public()
	}
	return f
}

// Sort puts graver findings first, and otherwise keeps their order.
func Sort(findings []Finding) {
	order := []Severity{Error, Warning, Info}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
}

// Arrange sorts the findings about one subject, and drops those that another of them explains.
func Arrange(findings []Finding) []Finding {
	var explained []Case
	for _, f := range findings {
		explained = append(explained, f.entry().explains...)
	}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return slices.Contains(explained, f.Case) })
	Sort(findings)
	return findings
}

// Same reports whether two lists have the same findings in the same order.
func Same(a, b []Finding) bool {
	return slices.EqualFunc(a, b, func(a, b Finding) bool { return reflect.DeepEqual(a, b) })
}

// First returns the first finding with this code, or nil.
func First(findings []Finding, code Code) *Finding {
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Code == code }); i >= 0 {
		return &findings[i]
	}
	return nil
}

// JSON is the form in which a Finding is sent and stored.
type JSON struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity" enum:"error,warning,info"`
	Summary  string   `json:"summary" doc:"What was observed. The code is stable, and the wording is not."`
	Advice   string   `json:"advice"`
	Model    string   `json:"model,omitempty" doc:"The DHT prefix of the model concerned."`
	PeerID   string   `json:"peer_id,omitempty"`
	Address  string   `json:"address,omitempty" doc:"The multiaddr concerned."`
	Detail   string   `json:"detail,omitempty" doc:"The raw error."`
	Facts    any      `json:"facts,omitempty" doc:"What the sentences are made from. It can change in any release."`
}

// MarshalJSON gives the sentences beside the facts.
func (f Finding) MarshalJSON() ([]byte, error) {
	form := JSON{
		Code: f.Code, Severity: f.Severity, Summary: f.Summary(), Advice: f.Advice(),
		Model: f.Model, PeerID: f.PeerID, Address: f.Address, Detail: f.Detail,
	}
	if f.Prose == nil {
		form.Facts = f.Facts
	}
	return json.Marshal(form)
}

// UnmarshalJSON keeps the sentences if this release's catalogue cannot make them.
func (f *Finding) UnmarshalJSON(text []byte) error {
	var facts Facts
	form := JSON{Facts: &facts}
	if err := json.Unmarshal(text, &form); err != nil {
		return err
	}
	if _, known := catalogue[facts.Case]; !known {
		facts = Facts{Prose: &Prose{form.Summary, form.Advice}}
	}
	facts.Model, facts.PeerID, facts.Address, facts.Detail = form.Model, form.PeerID, form.Address, form.Detail
	*f = Finding{Code: form.Code, Severity: form.Severity, Facts: facts}
	return nil
}
