package main

import (
	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Crawl the swarm periodically and serve the dashboard and the API",
		Long: `Crawls the swarm periodically, and serves the dashboard, the API and metrics until SIGINT or SIGTERM.
It keeps running while the swarm cannot be read, and marks its data stale.

Alerts, backends and self-reporting containers are set in the --config file.`,
		Example: `  swarmvitals serve --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/12D3Koo…
  swarmvitals serve --config swarmvitals.yaml --listen :5000`,
	}
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Serving, config.Keeping, []string{"replay"})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		if err := settings.CheckRoles(); err != nil {
			return err
		}
		application, err := app.Open(cmd.Context(), settings, appOptions(settings))
		if err != nil {
			return err
		}
		return application.Run(cmd.Context())
	}
	return cmd
}

func appOptions(settings *config.Settings) app.Options {
	version, _ := buildVersion()
	return app.Options{Version: version, Log: setUpLogging(settings.LogLevel)}
}
