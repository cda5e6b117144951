package packaging_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/config"
)

func load(t *testing.T, path string) *config.Settings {
	t.Helper()
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings := config.Bind(flags, []string{"config"}, config.Reaching, config.Crawling, config.Serving, config.Keeping)
	if err := flags.Set("config", path); err != nil {
		t.Fatal(err)
	}
	if _, err := settings.Load(nil, 0); err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestPackagedConfigIsAcceptedAsItIsAndWithEverySettingOn(t *testing.T) {
	if s := load(t, "config.yaml"); s.HasSwarm() || s.Alerts.Enabled() || s.Fleet.Enabled() {
		t.Error("a new installation would contact somebody")
	}

	text, err := os.ReadFile("config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, regexp.MustCompile(`(?m)^#(\w|  )`).ReplaceAll(text, []byte("$1")), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DISCORD_TOKEN", "token")
	t.Setenv("POSTGRES_PASSWORD", "password")
	if s := load(t, path); !s.HasSwarm() || len(s.Crawl.Models) != 1 || !s.Alerts.Enabled() || !s.Fleet.Enabled() {
		t.Errorf("settings = %+v", s)
	}
}
