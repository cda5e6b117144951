package config

import (
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// AlertSources returns the kinds of alert, for an alert.Config. A period is zero for a source that is not configured.
func AlertSources(crawlPeriod, pollPeriod time.Duration) []alert.Source {
	return []alert.Source{
		{Name: subject.Swarm, Types: swarm.AlertTypes, Period: crawlPeriod},
		{Name: subject.Fleet, Types: fleet.AlertTypes, Period: pollPeriod},
	}
}

func (s *Settings) alertSources() []alert.Source {
	var crawlPeriod, pollPeriod time.Duration
	if s.HasSwarm() {
		crawlPeriod = s.UpdatePeriod
	}
	if s.Fleet.Enabled() {
		pollPeriod = s.Fleet.Period()
	}
	return AlertSources(crawlPeriod, pollPeriod)
}
