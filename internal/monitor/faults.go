package monitor

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

// serviceFault returns the one finding for a fault of the store or the lease.
func (m *monitor) serviceFault(kind finding.Case, cause error) []finding.Finding {
	var facts finding.Facts
	if m.role == Isolated && m.Crawler != nil {
		facts.Causes = append(facts.Causes, finding.New(finding.Isolated, finding.Facts{}))
	}
	if cause != nil {
		facts.Detail = cause.Error()
	}
	// Errors name ports and request IDs. Keeping the first spares every page a new rendering on each retry.
	for _, shown := range m.publishedStatus.Findings {
		if shown.Case == kind {
			facts.Detail = shown.Detail
		}
	}
	return []finding.Finding{finding.New(kind, facts)}
}

// faultLog writes one line when a fault starts and one when it ends.
type faultLog struct {
	log   *slog.Logger
	crawl faultlog.Latch
	// bootstrap is by peer ID, and models by DHT prefix.
	bootstrap, models faultlog.Latches[string]
	services          faultlog.Latches[finding.Code]
}

func newFaultLog(log *slog.Logger) *faultLog {
	return &faultLog{log: log, bootstrap: faultlog.Latches[string]{}, models: faultlog.Latches[string]{}, services: faultlog.Latches[finding.Code]{}}
}

func (l *faultLog) noteCrawl(report *judge.Report) {
	if report.Stale() {
		var causes []string
		for _, peer := range report.Bootstrap {
			causes = append(causes, bootstrapCauses(peer)...)
		}
		l.crawl.Begin(l.log, "cannot read the swarm, and will keep trying", "cause", cmp.Or(strings.Join(causes, "; "), report.StaleReason))
		return
	}
	l.crawl.End(l.log, "the swarm can be read again")
	for _, peer := range report.Bootstrap {
		if latch := l.bootstrap.Of(peer.PeerID); peer.Online {
			latch.End(l.log, "a bootstrap peer is back", "peer", peer.PeerID)
		} else if peer.Outcome() == judge.Failed {
			latch.Begin(l.log, "a bootstrap peer is down", "peer", peer.PeerID, "cause", strings.Join(bootstrapCauses(peer), "; "))
		}
	}
	l.noteModels(report.Models)
}

// noteModels forgets the models that are no longer watched, since anyone can add one to the index.
func (l *faultLog) noteModels(models []judge.Model) {
	watched := faultlog.Latches[string]{}
	for _, m := range models {
		if !m.Watched {
			continue
		}
		latch := l.models.Of(m.Prefix)
		watched[m.Prefix] = latch
		if m.Verdict == judge.Broken {
			latch.Begin(l.log, "a model is broken", "model", m.Prefix, "missing", blocks.Describe(m.Missing...))
		} else if m.Verdict.Up() {
			latch.End(l.log, "a model is whole again", "model", m.Prefix)
		}
	}
	l.models = watched
}

func bootstrapCauses(peer judge.Bootstrap) []string {
	var causes []string
	for _, f := range peer.Findings {
		causes = append(causes, strings.TrimPrefix(f.Address+": "+string(f.Code)+": "+f.Summary(), ": "))
	}
	return causes
}

var recoveries = map[finding.Code]string{
	finding.StoreFailing:    "snapshots pass through the store again",
	finding.SnapshotInvalid: "the unusable snapshot is gone",
	finding.LeaseFailing:    "the lease can be reached again",
}

func (l *faultLog) noteServices(faults []finding.Finding) {
	for code, latch := range l.services {
		if !slices.ContainsFunc(faults, func(f finding.Finding) bool { return f.Code == code }) {
			latch.End(l.log, recoveries[code])
		}
	}
	for _, f := range faults {
		l.services.Of(f.Code).Begin(l.log, f.Summary(), "code", f.Code, "cause", cmp.Or(f.Detail, f.Advice()))
	}
}
