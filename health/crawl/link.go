package crawl

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
)

// slowLinkAfter is how long the monitor's own link must hold a crawl back, and for half of it, to be worth a finding.
const slowLinkAfter = 5 * time.Second

// lacksServers reports whether our own link or time limit kept the crawl from reading blocks that may have servers.
// Clients restart a server that is not listed, so such a reading must not pass for a fresh one.
//
// Anyone can index more models than can be read in time, so only those count that are configured or have been seen
// served, unless nothing is known of the swarm yet and the link is to blame.
func (cr *crawl) lacksServers(load p2p.Load) bool {
	served := map[string]bool{}
	for _, m := range slices.Concat(cr.previous.Models, cr.reading.Models) {
		served[m.Prefix] = served[m.Prefix] || m.Official || len(m.Records) > 0
	}
	anyCounts := len(cr.previous.Models)+len(cr.config.Models) == 0 && isSlow(load)
	isCutShort := func(key string) bool { return cr.search.Result(key).CutShort }
	for _, m := range cr.reading.Models {
		if len(m.Unanswered) > 0 && (served[m.Prefix] || anyCounts) && slices.ContainsFunc(keysOf(m.ModelSpec), isCutShort) {
			return true
		}
	}
	return anyCounts && slices.ContainsFunc(cr.config.IndexKeys, isCutShort)
}

func isSlow(load p2p.Load) bool { return load.Limiting > slowLinkAfter && load.Limiting > load.Span/2 }

// strain describes the monitor's own link if it set the pace of the crawl, or cost it an answer.
func (cr *crawl) strain(load p2p.Load, failed bool) *seen.Strain {
	unchecked := int(cr.probes.congested.Load())
	if !isSlow(load) && unchecked == 0 && (!failed || load.Limiting == 0) {
		return nil
	}
	return &seen.Strain{Received: int64(load.Received), Downloading: load.Downloading, Unchecked: unchecked}
}
