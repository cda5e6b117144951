package app

import (
	"path/filepath"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

// newAlerts comes after the storage.
func (s *swarm) newAlerts(settings *config.Settings) (*alert.Engine, error) {
	sharesDatabase := strings.HasPrefix(strings.ToLower(strings.TrimSpace(settings.History)), "postgres")
	alerts := settings.Alerts
	if s.options.demo != nil { // which sends nothing, and sets its swarm and fleet after the settings are loaded
		alerts = alert.Config{Sources: config.AlertSources(settings.UpdatePeriod, settings.Fleet.Period())}
	}
	options := alert.Options{
		Swarm: settings.Swarm, Store: s.alertState, Leadership: &s.leadership, Log: s.log,
		Detached: settings.Follow && !sharesDatabase, OnChange: s.refresh,
	}
	if sharesDatabase {
		folder, err := settings.Folder()
		if err != nil {
			return nil, err
		}
		options.Copy = alert.Files(filepath.Join(folder, settings.Swarm+".copy"))
	}
	if settings.Elect {
		options.Handovers = s.history
	}
	return alert.New(alerts, options)
}
