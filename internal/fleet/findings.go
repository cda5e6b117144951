package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// maxModelFindings is for one backend, which can lose its whole list at once.
const maxModelFindings = 10

// Finding is a fault of the fleet. Its Model is a model's ID.
type Finding struct {
	finding.Finding
	// Backend is the hash of the backend concerned, or else Endpoint the ID of the endpoint.
	Backend, Endpoint string
}

// Findings returns the fleet's faults, the gravest first.
func (r *Report) Findings() []Finding {
	var all []Finding
	if len(r.unchecked()) > 0 {
		all = append(all, Finding{Finding: r.uncheckedFinding()})
	}
	served := r.servedNames()
	for _, b := range r.Backends {
		for _, f := range slices.Concat(b.ownFindings(), b.modelFindings(served)) {
			all = append(all, Finding{Finding: f, Backend: b.Hash})
		}
	}
	for i, e := range r.Down {
		switch {
		case e.ReplicasAwaited:
		case e.LiveReplicas == 0 && !slices.ContainsFunc(r.Down[:i], e.replicaOf):
			all = append(all, Finding{Endpoint: e.ID, Finding: finding.New(finding.EndpointDown, finding.Facts{Name: quoted(e.Label())})})
		case e.LiveReplicas > 0 && !e.Replaced:
			facts := finding.Facts{Name: quoted(e.Label()), Labels: []string{quoted(e.Replica)}, Count: e.LiveReplicas}
			all = append(all, Finding{Endpoint: e.ID, Finding: finding.New(finding.ReplicaDown, facts)})
		}
	}
	order := []finding.Severity{finding.Error, finding.Warning, finding.Info}
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
	return all
}

// quoted fits an untrusted name into a sentence.
func quoted(name string) string { return sanitize.Clip(sanitize.Words(name), 100) }

// ownFindings are about the backend as a whole.
func (b Backend) ownFindings() []finding.Finding {
	saying := func(text string) finding.Facts { return finding.Facts{Name: quoted(b.Label()), Text: text} }
	switch {
	case !b.Current():
		return nil
	case b.State == Loading:
		return []finding.Finding{finding.New(finding.BackendLoading, saying(""))}
	case b.Code == finding.BackendTrialFailed && b.Trial.garbled:
		return []finding.Finding{finding.New(finding.BackendGarbled, saying(fmt.Sprint(b.State, ": ", b.Reason)))}
	case b.State != Online:
		return []finding.Finding{finding.New(cmp.Or(b.Code, finding.BackendUnreachable), saying(fmt.Sprint(b.State, ": ", b.Reason)))}
	case len(b.Models) == 0:
		return []finding.Finding{finding.New(finding.BackendListsNothing, saying(""))}
	}
	var found []finding.Finding
	for _, d := range b.Declines[:min(len(b.Declines), maxModelFindings)] {
		found = append(found, b.declineFinding(d))
	}
	if b.Trial.Outcome == judge.NotChecked && b.Trial.Reason != "" {
		found = append(found, finding.New(finding.BackendUntried, saying(b.Trial.Reason)))
	}
	// The loss of a model explains an alias that fits none.
	if len(b.StrayAliases) > 0 && !slices.ContainsFunc(b.Unavailable, func(m Model) bool { return m.State == ModelGone }) {
		found = append(found, finding.New(finding.AliasUnmatched, saying(quoted(strings.Join(b.StrayAliases, ", ")))))
	}
	return found
}

func (b Backend) declineFinding(d Decline) finding.Finding {
	facts := finding.Facts{Model: d.Model, Name: quoted(b.Label()), Text: d.Reason()}
	if d.Model != "" {
		facts.Text = "for " + quoted(d.Model) + ", " + facts.Text
	}
	switch d.Measure {
	case CPUShare:
		return finding.New(finding.BackendLostGPU, facts)
	case QueueLength, WaitTime:
		return finding.New(finding.BackendOverloaded, facts)
	}
	return finding.New(finding.BackendWorse, facts)
}

// uncheckedFinding is for a Report that has such backends.
func (r *Report) uncheckedFinding() finding.Finding {
	unchecked := r.unchecked()
	return finding.New(finding.BackendsUnchecked, finding.Facts{Count: len(unchecked), Text: unchecked[0].WhyUnchecked()})
}

// listsModels reports whether the backend's models, or their lack, are what decides its state.
func (b Backend) listsModels() bool { return b.State == Online || b.Code == finding.BackendNoModel }

// modelFindings are about the models that the backend cannot serve. An outage of the backend itself hides them.
func (b Backend) modelFindings(served servedNames) []finding.Finding {
	if !b.listsModels() || !b.Current() {
		return nil
	}
	var found []finding.Finding
	for _, m := range b.Unavailable {
		var f finding.Finding
		facts := finding.Facts{Model: m.ID, Name: quoted(b.Label()), Labels: []string{quoted(m.ID)}, Text: m.Reason}
		switch {
		case m.State == ModelFailed && served.has(m):
			f = finding.New(finding.SpareModelFailed, facts)
		case m.State == ModelFailed:
			f = finding.New(finding.BackendModelFailed, facts)
		case m.State == ModelLoading:
			f = finding.New(finding.BackendLoadsModel, facts)
		case m.State == ModelGone && !served.has(m):
			f = finding.New(finding.ModelNoBackend, facts)
		default:
			continue
		}
		if found = append(found, f); len(found) == maxModelFindings {
			break
		}
	}
	return found
}

// servedNames has the lower-case IDs and aliases that a pick would find a backend for.
type servedNames map[string]bool

func (r *Report) servedNames() servedNames {
	served := servedNames{}
	for _, b := range filter(r.Backends, Backend.takesRequests) {
		for _, m := range b.Models {
			for _, name := range m.names() {
				served[strings.ToLower(name)] = true
			}
		}
	}
	return served
}

func (s servedNames) has(m Model) bool {
	return slices.ContainsFunc(m.names(), func(name string) bool { return s[strings.ToLower(name)] })
}

func (m Model) names() []string { return append([]string{m.ID}, m.Aliases...) }
