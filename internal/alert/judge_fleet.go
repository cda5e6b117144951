package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// judgeFleet reads the fleet's report. That lists only the endpoints that are up, so expected names the others.
func judgeFleet(r *fleet.Report, rules []rule, expected []string) reading {
	read := reading{kinds: []Kind{backendOffline, modelNoBackend, endpointDown}}
	for _, b := range r.Backends {
		read.conditions = append(read.conditions, judgeBackend(b))
	}
	if slices.ContainsFunc(r.Backends, func(b fleet.Backend) bool { return !b.Polled() }) {
		read.blind = append(read.blind, modelNoBackend)
	} else {
		read.conditions = append(read.conditions, judgeBackendModels(r.Backends, named(rules, modelNoBackend))...)
	}
	switch {
	case !r.ContainersKnown || r.ContainersStale:
		read.blind = append(read.blind, endpointDown)
	case r.Warming: // absence proves nothing yet, but an endpoint that is seen now is expected later
		read.blind = append(read.blind, endpointDown)
		read.conditions = append(read.conditions, judgeEndpoints(r.Endpoints, nil)...)
	default:
		read.conditions = append(read.conditions, judgeEndpoints(r.Endpoints, append(named(rules, endpointDown), expected...))...)
	}
	return read
}

func judgeBackend(b fleet.Backend) condition {
	c := condition{kind: backendOffline, subject: b.Label(), aliases: []string{b.Hash, b.URL, b.URL + "/"}}
	title := "Backend " + short(b.Label())
	switch {
	case !b.Polled() || b.State == fleet.Loading:
		return c
	case b.State == fleet.Online:
		return c.is(fine, title+" is online again")
	default:
		return c.is(faulty, title+" is offline", "Its health check failed: "+b.Reason+".")
	}
}

// judgeBackendModels judges each model that a backend serves or last served, and each that a rule names.
func judgeBackendModels(backends []fleet.Backend, wanted []string) []condition {
	servedBy := map[string]string{} // by lower-case ID or alias
	var names []string
	for _, b := range backends {
		for _, m := range b.Models {
			names = append(names, m.ID)
			if b.State == fleet.Online {
				for _, name := range append([]string{m.ID}, m.Aliases...) {
					servedBy[strings.ToLower(name)] = cmp.Or(servedBy[strings.ToLower(name)], b.Label())
				}
			}
		}
	}
	var conditions []condition
	for _, name := range distinct(append(wanted, names...)) {
		c, title := condition{kind: modelNoBackend, subject: name, model: name}, "Model "+short(name)
		if backend, served := servedBy[strings.ToLower(name)]; served {
			conditions = append(conditions, c.is(fine, title+" has an online backend again", "Backend "+short(backend)+" serves it."))
		} else {
			conditions = append(conditions, c.is(faulty, title+" has no online backend", "Requests to pick one for it are refused."))
		}
	}
	return conditions
}

// judgeEndpoints takes endpoints of one name as one, since each replica can have a URL of its own.
func judgeEndpoints(up []fleet.Endpoint, expected []string) []condition {
	instances := map[string]int{}
	var names []string
	for _, e := range up {
		instances[strings.ToLower(e.Label())] += len(e.Instances)
		names = append(names, e.Label())
	}
	var conditions []condition
	for _, name := range distinct(append(expected, names...)) {
		c, title := condition{kind: endpointDown, subject: name}, "Endpoint "+short(name)
		if n := instances[strings.ToLower(name)]; n > 0 {
			conditions = append(conditions, c.is(fine, title+" is up again", fmt.Sprintf("Containers that report for it: %d.", n)))
		} else {
			conditions = append(conditions, c.is(faulty, title+" is down", "No container reports for it."))
		}
	}
	return conditions
}

// distinct keeps the first spelling of each name.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		name = strings.ToLower(name)
		again := seen[name]
		seen[name] = true
		return again
	})
}
