package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newAlertsCommand() *cobra.Command {
	test := &cobra.Command{
		Use:   "test [RECEIVER...]",
		Short: "Send a trial message to the receivers in the config file",
		Long: `Sends a trial message to each named receiver, or to all that the config file has.

Exit codes: 0 all delivered, 1 some not, 2 bad usage.`,
		Example: "  swarmvitals alerts test --config swarmvitals.yaml",
	}
	settings := config.Bind(test.Flags(), []string{"config", "swarm", "public-url", "alerts", "roster"})
	test.RunE = func(cmd *cobra.Command, args []string) error {
		receivers, err := settings.Load(args, 0)
		if err != nil {
			return err
		}
		err = alert.SendTrial(cmd.Context(), settings.Alerts, settings.Swarm, receivers, os.Stdout)
		if errors.Is(err, alert.ErrUndelivered) {
			return exitError{exitNo, err}
		}
		return err
	}
	alerts := &cobra.Command{
		Use:   "alerts",
		Short: "Try out the alert receivers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	alerts.AddCommand(test)
	return alerts
}
