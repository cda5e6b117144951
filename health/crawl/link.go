package crawl

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// heldBack reports whether the monitor's own link or machine has taken half of a crawl, and long enough to matter.
func heldBack(summary dht.Summary, took time.Duration) bool {
	return max(summary.Lost, summary.Load.Downloading) > max(5*time.Second, took/2)
}

// lacksServers reports whether our own link or time limit kept the crawl from reading blocks that may have servers.
// Clients restart a server that is not listed, so such a reading must not pass for a fresh one.
//
// Anyone can index more models than can be read in time, so only those count that are configured or have been seen
// served, unless nothing is known of the swarm yet and the link is to blame.
func (cr *crawl) lacksServers(held bool) bool {
	served := map[string]bool{}
	for _, m := range slices.Concat(cr.previous.Models, cr.reading.Models) {
		served[m.Prefix] = served[m.Prefix] || m.Official || len(m.Records) > 0
	}
	anyCounts := len(cr.previous.Models)+len(cr.config.Models) == 0 && held
	isCutShort := func(key string) bool { return cr.search.Result(key).CutShort }
	for _, m := range cr.reading.Models {
		if len(m.Unanswered) > 0 && (served[m.Prefix] || anyCounts) && slices.ContainsFunc(keysOf(m.ModelSpec), isCutShort) {
			return true
		}
	}
	return anyCounts && slices.ContainsFunc(cr.config.IndexKeys, isCutShort)
}

// strain describes the monitor's own trouble if it held the crawl back, or cost it an answer.
func (cr *crawl) strain(o *seen.Observation, summary dht.Summary, held bool) *seen.Strain {
	strain := seen.Strain{Received: summary.Load.Received, Downloading: summary.Load.Downloading}
	if held || (o.Failure != "" && summary.Lost > cr.client.Peers().Timeout()/4) {
		strain.Cause = cmp.Or(probe.ClassOf(summary.Trouble), seen.OwnLink)
	}
	for _, b := range o.Bootstrap {
		strain.Cause = cmp.Or(strain.Cause, excuseIn(b.Errors))
	}
	for _, result := range cr.probes.results {
		if cause := excuseIn(result.Errors); cause != "" {
			strain.Cause = cmp.Or(strain.Cause, cause)
			strain.Unchecked++
		}
	}
	if trouble := cr.client.Peers().Network().SpoiledSince(cr.previous.Time); trouble != "" {
		strain.Cause, strain.Spoiled = cmp.Or(strain.Cause, probe.ClassOf(trouble)), true
	}
	if strain.Cause == "" {
		return nil
	}
	return &strain
}

// WithStrain returns o with the monitor's own trouble if that has spoiled a trial since the crawl, and otherwise o itself.
func (c *Crawler) WithStrain(o *seen.Observation) *seen.Observation {
	if o.Failure != "" {
		return o
	}
	trouble := c.client.Peers().Network().SpoiledSince(o.Reading.Time)
	if trouble == "" {
		return o
	}
	amended, strain := *o, *cmp.Or(o.Strain, &seen.Strain{})
	strain.Cause, strain.Spoiled = probe.ClassOf(trouble), true
	amended.Strain = &strain
	return &amended
}

// excuseIn returns the class of our own trouble among the errors of an attempt, if there is one.
func excuseIn(errs seen.Errors) seen.Class {
	for _, e := range errs {
		if e.Class == seen.OwnLink || e.Class == seen.OwnMachine || e.Class == seen.OwnNetwork {
			return e.Class
		}
	}
	return ""
}
