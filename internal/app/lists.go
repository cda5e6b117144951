package app

import (
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	swarmsource "github.com/swarmvitals/swarmvitals/internal/swarm"
)

// observe passes what a source says on to the alerts and the history. Both act on it only while this instance leads.
func (s *swarm) observe(lists subject.Lists) {
	if s.alerts != nil {
		lists.Planned = s.alerts.Observe(lists)
	}
	if s.history != nil {
		s.history.Observe(lists)
	}
}

// observing is the monitor.Duty that turns each crawl into lists.
type observing struct{ swarm *swarm }

func (o observing) Observe(r *judge.Report) {
	o.swarm.observe(swarmsource.Lists(r, o.swarm.parts.Load().settings.UpdatePeriod))
}

func (o observing) Findings() (all []finding.Finding) {
	if o.swarm.history != nil {
		all = o.swarm.history.Findings()
	}
	if o.swarm.alerts != nil {
		all = append(all, o.swarm.alerts.Findings()...)
	}
	return all
}
