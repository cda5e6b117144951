package finding

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/dialect"
)

// entry is all that is fixed about a code or a case. Its sentences have placeholders, which Finding.words lists.
// A case takes what it leaves empty from its code, and no advice if it has its own for a Petals server.
type entry struct {
	severity Severity
	// means is the manual's sentence on a code, where its summary cannot be that.
	means   string
	summary string
	// advice is for a Petals server, and for any program that has none of its own.
	advice, bootstrap, kwaaiNet string
	// explains has what follows from this fault, and is not shown beside it.
	explains []Case
}

// noAdvice keeps a case that is only quoted by another from taking the advice of its code.
const noAdvice = " "

// entries is one part of the catalogue, by code or case.
type entries map[Case]entry

var catalogue = merge(
	reachEntries, relayEntries, uncheckedEntries, serverEntries, inferenceEntries, modelEntries, swarmEntries, fleetEntries, monitorEntries,
)

func merge(parts ...entries) entries {
	all := entries{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// Codes returns every code, in alphabetical order.
func Codes() []Code {
	var codes []Code
	for _, c := range Cases() {
		if !strings.Contains(string(c), "/") {
			codes = append(codes, Code(c))
		}
	}
	return codes
}

// Meaning says in a sentence when a code is found.
func (c Code) Meaning() string { return cmp.Or(catalogue[Case(c)].means, catalogue[Case(c)].summary) }

// Cases returns every code and case, in alphabetical order.
func Cases() []Case { return slices.Sorted(maps.Keys(catalogue)) }

func (f Finding) entry() entry {
	e, usual := catalogue[f.Case], catalogue[Case(f.Code)]
	e.severity = cmp.Or(e.severity, usual.severity)
	e.summary = cmp.Or(e.summary, usual.summary)
	if e.advice == "" {
		e.advice, e.bootstrap, e.kwaaiNet = usual.advice, usual.bootstrap, cmp.Or(e.kwaaiNet, usual.kwaaiNet)
	}
	if e.explains == nil {
		e.explains = usual.explains
	}
	return e
}

func (e entry) adviceFor(name dialect.Name, program Program) string {
	switch {
	case name == dialect.KwaaiNet: // one program has both roles
		return cmp.Or(e.kwaaiNet, e.advice)
	case program == BootstrapPeer:
		return cmp.Or(e.bootstrap, e.advice)
	case program == ServerOrBootstrap && e.bootstrap != "":
		return "If it is a server: " + e.advice + " If it is a bootstrap peer: " + e.bootstrap
	}
	return e.advice
}
