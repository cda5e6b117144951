package app

import (
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/setting"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/store"
	"github.com/swarmvitals/swarmvitals/web"
)

// Check returns the errors of Open that are about the files and keys which the settings name. It takes and writes nothing.
func Check(settings *config.Settings) error {
	for _, each := range settings.Each() {
		if err := check(each); err != nil {
			return each.Locate(err)
		}
	}
	return nil
}

func check(settings *config.Settings) error {
	site, err := web.New(web.Options{GeoIP: settings.GeoIP})
	if err != nil {
		return setting.At(err, "geoip")
	}
	site.Close()
	if settings.Replay != "" {
		_, err := snapshot.ReadDump(settings.Replay)
		return setting.At(err, "replay")
	}
	if settings.Store != "" {
		opened, err := store.Open(settings.Store, settings.Swarm)
		if err != nil {
			return setting.At(err, "store")
		}
		defer opened.Close()
	}
	if settings.HasSwarm() {
		client, _, err := NewCrawler(settings)
		if err != nil {
			return err
		}
		client.Close()
	}
	return nil
}
