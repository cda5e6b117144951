package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
)

// demoPeriod can be short, since the demo's swarm is on loopback.
const demoPeriod = 10 * time.Second

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve the dashboard for a simulated swarm; needs no network and leaves no files",
		Long: `Starts a simulated swarm on loopback, whose servers join, fail and recover over the minutes, and monitors it.
A few simulated whole-model servers and a simulated past come with it. It needs no network and leaves no files.`,
	}
	servers := cmd.Flags().Int("servers", simswarm.DemoServers, "`number` of simulated servers")
	settings := config.Bind(cmd.Flags(), config.Serving, []string{"inference"})
	settings.SetDefault("update-period", demoPeriod.String())
	settings.SetDefault("inference-period", (6 * demoPeriod).String())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		if *servers < 0 || *servers > simswarm.MaxDemoServers {
			return fmt.Errorf("--servers must be from 0 to %d", simswarm.MaxDemoServers)
		}
		options := appOptions(settings)
		if options.ShowSignIn == nil && settings.Token == "" { // its own token ends with it, and is kept nowhere else
			options.ShowSignIn = signInPrinter(cmd.OutOrStdout())
		}
		return app.RunDemo(cmd.Context(), settings, *servers, options)
	}
	return cmd
}
