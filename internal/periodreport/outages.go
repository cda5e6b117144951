// Package periodreport turns the history into what is read after an outage or at the end of a month: the list of outages,
// and the report for a period. Its types are redacted, and the pages, the v2 API and the CSV files all show them.
package periodreport

import (
	"cmp"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Services are the kinds of subject whose outages concern everyone. A server's concern its owner, and are far more.
var Services = []subject.Kind{subject.ModelKind, subject.BootstrapKind, subject.BackendKind, subject.EndpointKind}

// Kinds are all the kinds of subject that have an uptime.
var Kinds = []subject.Kind{subject.ModelKind, subject.BootstrapKind, subject.BackendKind, subject.EndpointKind, subject.PeerKind}

// Named is a subject with what it is called.
type Named struct {
	ID   string       `json:"subject" doc:"A DHT prefix, a peer ID, a backend's hash or an endpoint's ID."`
	Kind subject.Kind `json:"kind" enum:"model,peer,bootstrap,backend,endpoint"`
	Name string       `json:"name" doc:"What it was last called. It can be empty."`
}

// Outage is one outage. Its tags are part of the API.
type Outage struct {
	Named
	Start     time.Time      `json:"start" doc:"When it was first seen down."`
	End       *time.Time     `json:"end" doc:"When it was next seen up; null if it has not been."`
	Seconds   float64        `json:"seconds" doc:"The observed downtime, so far."`
	Unknown   float64        `json:"unknown_seconds" doc:"The time within the outage that the monitor did not observe."`
	Planned   float64        `json:"planned_seconds" doc:"The part of seconds that was under planned work."`
	State     history.Ending `json:"state" enum:"recovered,ongoing,left,unobserved" doc:"Left is a server that has not come back. Unobserved means that it was down when it was last observed."`
	Cause     string         `json:"cause" doc:"Why it began, in words."`
	CauseCode string         `json:"cause_code" doc:"A finding's code, or a word such as left or loading. Empty if none was recorded."`
	CausedBy  string         `json:"caused_by" doc:"For a model, the ID of the server whose departure broke it, if there is one."`
	EndedBy   string         `json:"ended_by" doc:"What ended it, in words. Empty if it has not ended."`

	// Began and Ended are the events that Cause and EndedBy are taken from, if they are.
	Began *event.Told `json:"-"`
	Ended *event.Told `json:"-"`
}

// Outages returns what a policy lets be seen of outages. It is never nil.
func Outages(policy redact.Policy, recorded []history.Outage) []Outage {
	all := make([]Outage, len(recorded))
	for i, r := range recorded {
		cause := r.Cause
		cause.Text = policy.Text(cause.Text)
		o := Outage{
			Named: Named{r.Subject.ID, r.Subject.Kind, policy.SubjectName(r.Subject, r.Name)}, Start: r.Start, State: r.Ending,
			Seconds: r.Down.Seconds(), Unknown: r.Unknown.Seconds(), Planned: r.Planned.Seconds(),
			Cause: cmp.Or(cause.Text, "The cause was not recorded."), CauseCode: cause.Code,
		}
		// A model's event knows which server it lost, and its status does not.
		if r.Began != nil && (o.Kind == subject.ModelKind || cause.Text == "") {
			o.Began = &event.Tell(policy, *r.Began)[0]
			if o.Cause = o.Began.Summary; o.Kind == subject.ModelKind {
				o.CausedBy = o.Began.Member
			}
		}
		if r.Ending == history.Recovered {
			o.End, o.EndedBy = new(r.End), "It was seen to work again."
		}
		if r.Ended != nil {
			ended := *r.Ended
			ended.Duration, ended.Unobserved = 0, 0 // the outage says so itself
			o.Ended = &event.Tell(policy, ended)[0]
			o.EndedBy = o.Ended.Summary
		}
		all[i] = o
	}
	return all
}
