package app

import (
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
	swarmsource "github.com/swarmvitals/swarmvitals/internal/swarm"
)

// newAlerts comes after the storage.
func (s *swarm) newAlerts(settings *config.Settings) (*alert.Engine, error) {
	sharesDatabase := strings.HasPrefix(strings.ToLower(strings.TrimSpace(settings.History)), "postgres")
	alerts := settings.Alerts
	if s.options.demo != nil { // which sends nothing, and sets its swarm and fleet after the settings are loaded
		alerts = alert.Config{Sources: config.AlertSources(true, true)}
	}
	return alert.New(alerts, alert.Options{
		Swarm: settings.Swarm, Store: s.alertState, Leadership: &s.leadership, Log: s.log,
		Detached: settings.Follow && !sharesDatabase, OnChange: s.refresh,
	})
}

// alerting is the monitor.Duty that passes each crawl on to the alerts, which read the leadership by themselves.
type alerting struct{ swarm *swarm }

func (alerting) Lead(int64) {}
func (alerting) StandBy()   {}

func (a alerting) Observe(r *health.Report) {
	a.swarm.alerts.Observe(swarmsource.Lists(r, a.swarm.parts.Load().settings.UpdatePeriod))
}

func (a alerting) Findings() []finding.Finding { return a.swarm.alerts.Findings() }
