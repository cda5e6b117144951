package app_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"

	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	sim "github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestTheDemoServesAndStops(t *testing.T) {
	settings := config.Bind(pflag.NewFlagSet("", pflag.ContinueOnError), config.Serving)
	settings.SetDefault("listen", testenv.FreeAddr(t))
	sim.Must(settings.Load(nil, 0))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- app.RunDemo(ctx, settings, 0, app.Options{Log: slog.New(slog.DiscardHandler)}) }()
	testenv.WaitFor(t, "the demo", func() bool {
		response, err := http.Get("http://" + settings.Listen + "/api/v2/backends")
		return len(ended) > 0 || err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
