package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// The kinds of alert about a fleet.
const (
	BackendOffline subject.AlertKind = "backend_offline"
	BackendWorse   subject.AlertKind = "backend_worse"
	ModelNoBackend subject.AlertKind = "model_no_backend"
	EndpointDown   subject.AlertKind = "endpoint_down"
)

// AlertTypes has a row for each kind of alert about a fleet.
// Of two faults with the same cause, the earlier row gets the message.
var AlertTypes = []subject.AlertType{
	{
		Kind: BackendOffline, For: 2 * time.Minute, NarrowedBy: "backends", EndsWhenGone: true,
		Means: "A backend is offline or stalled.",
	},
	{
		Kind: BackendWorse, For: 10 * time.Minute, NarrowedBy: "backends", EndsWhenGone: true, OptIn: true,
		Means: "A backend is far worse than usual.",
	},
	{
		Kind: ModelNoBackend, For: 2 * time.Minute, NarrowedBy: "models", EndsWhenGone: true,
		Means: "No online backend serves a model.",
	},
	{
		Kind: EndpointDown, For: 2 * time.Minute, NarrowedBy: "endpoints", ExpectedFor: 7 * 24 * time.Hour,
		Means: "No container reports for an endpoint.",
	},
}

// conditions says which faults hold in a Report.
func conditions(r *Report, q subject.Query) subject.Conditions {
	var all subject.Conditions
	for _, b := range r.Backends {
		all.List = append(all.List, backendCondition(b), declineCondition(b))
	}
	if len(r.Backends) > 0 {
		all.List = append(all.List, uncheckedCondition(r))
	}

	if !slices.ContainsFunc(r.Backends, func(b Backend) bool { return !b.Current() }) {
		all.List = append(all.List, modelConditions(r.Backends, r.servedNames(), q.Names[ModelNoBackend])...)
	}
	// A backend that has not been online since the monitor started may have any model.
	if slices.ContainsFunc(r.Backends, func(b Backend) bool { return !b.Current() || b.State != Online && len(b.Models) == 0 }) {
		all.Unjudged = append(all.Unjudged, ModelNoBackend)
	}

	switch {
	case !r.ContainersKnown || r.ContainersStale:
		all.Unjudged = append(all.Unjudged, EndpointDown)
	case r.Warming: // absence proves nothing yet, but an endpoint that is seen now is expected later
		all.Unjudged = append(all.Unjudged, EndpointDown)
		all.List = append(all.List, endpointConditions(r, nil)...)
	default:
		all.List = append(all.List, endpointConditions(r, q.Names[EndpointDown])...)
	}
	return all
}

// titled starts a title, and keeps the name from crowding out the rest.
func titled(noun, name string) string { return noun + " " + sanitize.Clip(sanitize.Words(name), 64) }

func backendNames(b Backend) []string {
	url := strings.TrimRight(b.URL, "/")
	return append([]string{b.Label(), b.Hash, url, url + "/"}, filter(b.Hashes, func(hash string) bool { return hash != b.Hash })...)
}

func backendCondition(b Backend) subject.Condition {
	c := subject.Condition{Kind: BackendOffline, Name: b.Label(), Aliases: backendNames(b)[1:], Subject: subject.Backend(b.Hash)}
	title := titled("Backend", b.Label())
	switch {
	case !b.Current() || b.State == Loading:
		return c
	case b.State == Online:
		return c.Clear(title+" is online again", "")
	case b.State == Asleep:
		return c.Clear(title+" answers again", "It has been put to sleep.")
	default:
		c.Cause, c.Advice = "Its health check failed: "+b.Reason+".", b.ownFindings()[0].Advice()
		if b.State == Stalled || b.Code == finding.BackendTrialFailed || b.Code == finding.BackendNoModel {
			c.Cause = "It answers polls, but " + b.Reason + "."
		}
		return c.Holds(title+" is "+string(b.State), "")
	}
}

// uncheckedCondition is one fault for all the backends that the monitor cannot check, since a dead switch or rack looks the same.
func uncheckedCondition(r *Report) subject.Condition {
	c, unchecked := subject.Condition{Kind: BackendOffline, Name: "all backends"}, r.unchecked()
	for _, b := range r.Backends {
		if len(unchecked) == 0 || b.Unchecked != "" {
			c.Aliases = append(c.Aliases, backendNames(b)...)
		}
	}
	switch {
	case len(unchecked) > 0:
		c.Cause = "Their polls failed, and " + unchecked[0].WhyUnchecked() + "."
		c.Advice = r.uncheckedFinding().Advice()
		return c.Holds(uncheckedHeadline(r), "")
	case slices.ContainsFunc(r.Backends, func(b Backend) bool { return !b.Polled() }):
		return c
	}
	return c.Clear("The monitor can check its backends again", "")
}

func declineCondition(b Backend) subject.Condition {
	c := subject.Condition{Kind: BackendWorse, Name: b.Label(), Aliases: backendNames(b)[1:], Subject: subject.Backend(b.Hash)}
	title := titled("Backend", b.Label())
	switch {
	case b.State != Online || !b.Current():
		return c
	case len(b.Declines) == 0:
		return c.Clear(title+" no longer counts as worse than usual", "")
	}
	d := b.Declines[0]
	c.Model, c.Cause = d.Model, "It is online, but "+d.Reason()+"."
	c.Advice = b.declineFinding(d).Advice()
	return c.Holds(title+" is far worse than usual", "Picks go to a sound backend of the same model, if there is one.")
}

// modelConditions judges each model that a backend serves, last served or has lost, and each that a rule names.
func modelConditions(backends []Backend, served servedNames, wanted []string) []subject.Condition {
	holders := map[string][]Backend{} // by lower-case ID or alias
	losses := map[string]loss{}       // likewise
	var names []string
	for _, b := range backends {
		for _, m := range b.Unavailable {
			if m.State != ModelFailed && m.State != ModelGone {
				continue
			}
			for _, name := range m.names() {
				if earlier, found := losses[strings.ToLower(name)]; !found || earlier.before(m.GoneAt) || m.State == ModelFailed {
					losses[strings.ToLower(name)] = loss{titled("Backend", b.Label()) + " lost it: " + m.Reason + ".", m.GoneAt}
				}
			}
			if !served.has(m) {
				names = append(names, m.ID)
			}
		}
		for _, m := range b.Models {
			names = append(names, m.ID)
			for _, name := range subject.Distinct([]string{m.ID}, m.Aliases) {
				holders[strings.ToLower(name)] = append(holders[strings.ToLower(name)], b)
			}
		}
	}
	var all []subject.Condition
	for _, name := range subject.Distinct(wanted, names) {
		all = append(all, modelCondition(name, holders[strings.ToLower(name)], losses[strings.ToLower(name)]))
	}
	return all
}

// loss says how a backend lost a model. Its time is zero for a model that failed, since that is not known.
type loss struct {
	sentence string
	at       time.Time
}

func (l loss) before(t time.Time) bool { return !l.at.IsZero() && l.at.Before(t) }

// modelCondition takes the model's latest loss, if it has had one.
func modelCondition(name string, holders []Backend, lost loss) subject.Condition {
	c, title := subject.Condition{Kind: ModelNoBackend, Name: name, Model: name}, titled("Model", name)
	if i := slices.IndexFunc(holders, func(b Backend) bool { return b.State == Online }); i >= 0 {
		return c.Clear(title+" has an online backend again", titled("Backend", holders[i].Label())+" serves it.")
	}
	// Models that share a GPU are put to sleep by turns.
	c.Unwatched = len(holders) > 0 && !slices.ContainsFunc(holders, func(b Backend) bool { return b.State != Asleep })
	c = c.Holds(title+" has no online backend", "Requests to pick one for it are refused.")
	// A loss is not the cause if another backend went on serving the model.
	if lost.sentence != "" && !slices.ContainsFunc(holders, func(b Backend) bool { return lost.before(b.Since) }) {
		c.Cause, c.Advice = lost.sentence, "Look in that backend's log, or load the model on another."
		return c
	}
	if len(holders) == 0 {
		c.Cause, c.Advice = "No backend lists it.", "Load it on a backend, or check its name in the rule."
		return c
	}
	// A backend that went long before the last one did not cause this.
	last := slices.MaxFunc(holders, func(a, b Backend) int { return a.Since.Compare(b.Since) })
	for _, b := range holders {
		if last.Since.Sub(b.Since) < time.Minute {
			c.Follows = append(c.Follows, subject.Fault{Kind: BackendOffline, Names: backendNames(b)})
		}
	}
	c.Cause = fmt.Sprintf("%s, the last that served it, is %s: %s.", titled("Backend", last.Label()), last.State, cmp.Or(last.Reason, "it gives no reason"))
	c.Advice = "Bring one of its backends back, or load it on another."
	return c
}

// endpointConditions takes endpoints of one name as one, since each replica can have a URL of its own.
func endpointConditions(r *Report, expected []string) []subject.Condition {
	instances := map[string]int{}
	var names []string
	// A name stands for its first endpoint that is up, or else for the last that went down.
	subjects := map[string]subject.Subject{}
	for _, e := range slices.Backward(slices.Concat(r.Endpoints, r.Down)) {
		subjects[strings.ToLower(e.Label())] = subject.Endpoint(e.ID)
	}
	for _, e := range r.Endpoints {
		instances[strings.ToLower(e.Label())] += len(e.Instances)
		names = append(names, e.Label())
	}
	var all []subject.Condition
	for _, name := range subject.Distinct(expected, names) {
		c, title := subject.Condition{Kind: EndpointDown, Name: name}, titled("Endpoint", name)
		c.Subject = subjects[strings.ToLower(name)]
		if n := instances[strings.ToLower(name)]; n > 0 {
			all = append(all, c.Clear(title+" is up again", fmt.Sprintf("Containers that report for it: %d.", n)))
			continue
		}
		c.Cause, c.Advice = "No container reports for it.", "Check that its containers are running, and that they can reach the monitor."
		all = append(all, c.Holds(title+" is down", ""))
	}
	return all
}
