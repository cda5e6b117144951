package config_test

import (
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/fleet/clearml"
)

func TestElectionWithContainersNeedsRedis(t *testing.T) {
	for _, tt := range []struct {
		store    string
		accepted bool
	}{
		{"", false},
		{"redis-data", false},
		{"s3://bucket", false},
		{"redis://db.example.org", true},
		{" Rediss+cluster://db.example.org:1", true},
	} {
		var s config.Settings
		s.Elect, s.History, s.Store = true, "postgres://db.example.org/history", tt.store
		s.Fleet.Serving.Credentials = []clearml.Credential{{Key: "lab", Secret: "s"}}
		if err := s.CheckRoles(); (err == nil) != tt.accepted {
			t.Errorf("--store %q gave %v", tt.store, err)
		}
	}
}
