package app

import (
	"slices"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
)

// publish shows the swarm's Report and the monitor's Status.
func (s *swarm) publish(report *judge.Report, status monitor.Status) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.latest.Store(report)
	s.status = status
	s.show(s.parts.Load())
}

func (s *swarm) setConfigFindings(findings []finding.Finding) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if !finding.Same(findings, s.configFindings) {
		s.configFindings = findings
		s.show(s.parts.Load())
	}
}

// show gives a site the latest Report and Status. The caller holds s.publishing.
func (s *swarm) show(p *parts) {
	status := s.status
	status.Findings = slices.Concat(s.configFindings, status.Findings)
	// The raw errors of our own services name internal hosts and paths. They are in the log.
	for i := range status.Findings {
		status.Findings[i].Detail = ""
	}
	p.site.Publish(s.latest.Load(), status)
	s.refreshList()
}

// publishFleet shows a fleet's Report, unless a reload has replaced that fleet.
func (s *swarm) publishFleet(of *fleet.Fleet, report *fleet.Report) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if p := s.parts.Load(); p.fleet == of {
		p.site.PublishFleet(report)
		if !p.settings.HasSwarm() { // the list then shows the fleet's verdict
			s.refreshList()
		}
	}
}

// refresh tells the pages that something besides the Reports has changed.
func (s *swarm) refresh() {
	if p := s.parts.Load(); p != nil {
		p.site.Refresh()
	}
}

func (s *shared) refreshList() {
	if list := s.list.Load(); list != nil {
		list.Refresh()
	}
}
