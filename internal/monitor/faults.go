package monitor

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

// serviceFault returns the one finding for a fault of the store or the lease.
func (m *monitor) serviceFault(code finding.Code, summary string, cause error) []finding.Finding {
	if m.role == Isolated && m.Crawler != nil {
		summary += " This instance crawls for itself, and neither records nor alerts."
	}
	fault := finding.New(code, "%s", summary)
	if cause != nil {
		fault.Detail = cause.Error()
	}
	// Errors name ports and request IDs. Keeping the first spares every page a new rendering on each retry.
	for _, shown := range m.publishedStatus.Findings {
		if shown.Code == code && shown.Summary == summary {
			fault.Detail = shown.Detail
		}
	}
	return []finding.Finding{fault}
}

// faultLog writes one line when a fault starts and one when it ends.
type faultLog struct {
	log          *slog.Logger
	crawlFailing bool
	// bootstrapDown is by peer ID.
	bootstrapDown map[string]bool
	// broken is by DHT prefix.
	broken   map[string]bool
	services []finding.Finding
}

func newFaultLog(log *slog.Logger) faultLog {
	return faultLog{log: log, bootstrapDown: map[string]bool{}}
}

func (l *faultLog) noteCrawl(report *health.Report) {
	if report.Stale() {
		if !l.crawlFailing {
			var causes []string
			for _, peer := range report.Bootstrap {
				causes = append(causes, bootstrapCauses(peer)...)
			}
			l.log.Warn("cannot read the swarm, and will keep trying", "cause", cmp.Or(strings.Join(causes, "; "), report.StaleReason))
		}
		l.crawlFailing = true
		return
	}
	if l.crawlFailing {
		l.log.Info("the swarm can be read again")
	}
	l.crawlFailing = false
	for _, peer := range report.Bootstrap {
		if wasDown := l.bootstrapDown[peer.PeerID]; wasDown && peer.Online {
			l.log.Info("a bootstrap peer is back", "peer", peer.PeerID)
		} else if !wasDown && !peer.Online {
			l.log.Warn("a bootstrap peer is down", "peer", peer.PeerID, "cause", strings.Join(bootstrapCauses(peer), "; "))
		}
		l.bootstrapDown[peer.PeerID] = !peer.Online
	}
	l.noteModels(report.Models)
}

func (l *faultLog) noteModels(models []health.Model) {
	broken := map[string]bool{}
	for _, m := range models {
		wasBroken := l.broken[m.Prefix]
		switch {
		case !m.Watched:
		case m.Verdict == health.Unknown:
			broken[m.Prefix] = wasBroken
		case m.Verdict == health.Broken:
			broken[m.Prefix] = true
			if !wasBroken {
				l.log.Warn("a model is broken", "model", m.Prefix, "missing", health.DescribeBlocks(m.Missing))
			}
		case wasBroken:
			l.log.Info("a model is whole again", "model", m.Prefix)
		}
	}
	l.broken = broken
}

func bootstrapCauses(peer health.Bootstrap) []string {
	var causes []string
	for _, f := range peer.Findings {
		causes = append(causes, strings.TrimPrefix(f.Address+": "+string(f.Code)+": "+f.Summary, ": "))
	}
	return causes
}

var recoveries = map[finding.Code]string{
	finding.StoreFailing:    "snapshots pass through the store again",
	finding.SnapshotInvalid: "the unusable snapshot is gone",
	finding.LeaseFailing:    "the lease can be reached again",
}

func (l *faultLog) noteServices(faults []finding.Finding) {
	has := func(list []finding.Finding, code finding.Code) bool {
		return slices.ContainsFunc(list, func(f finding.Finding) bool { return f.Code == code })
	}
	for _, f := range l.services {
		if !has(faults, f.Code) {
			l.log.Info(recoveries[f.Code])
		}
	}
	for _, f := range faults {
		if !has(l.services, f.Code) {
			l.log.Warn(f.Summary, "code", f.Code, "cause", cmp.Or(f.Detail, f.Advice))
		}
	}
	l.services = slices.Clone(faults)
}
