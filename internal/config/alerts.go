package config

import (
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

// AlertSources returns the kinds of alert, for an alert.Config.
func AlertSources(hasSwarm, hasFleet bool) []alert.Source {
	return []alert.Source{
		{Name: subject.Swarm, Types: swarm.AlertTypes, Off: !hasSwarm},
		{Name: subject.Fleet, Types: fleet.AlertTypes, Off: !hasFleet},
	}
}
