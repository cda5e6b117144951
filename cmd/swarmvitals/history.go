package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newHistoryCommand() *cobra.Command {
	salvage := &cobra.Command{
		Use:   "salvage",
		Short: "Save all that can still be read of a damaged history.db",
		Long: `Replaces history.db in the data folder with a sound file that has every row which can still be read.
The damaged file is kept under another name. Stop the monitor first, and run this as the user that it runs as.

Exit codes: 0 done, 1 nothing was changed, 2 bad usage.`,
		Example: "  swarmvitals history salvage --data-dir /var/lib/swarmvitals",
		Args:    cobra.NoArgs,
	}
	settings := config.Bind(salvage.Flags(), []string{"config", "data-dir"})
	salvage.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := settings.Load(args, 0); err != nil {
			return err
		}
		done, err := app.SalvageHistory(cmd.Context(), settings)
		if err != nil {
			return exitError{exitNo, err}
		}
		out := cmd.OutOrStdout()
		for _, table := range done.Tables {
			fmt.Fprintf(out, "%-18s %9d rows saved", table.Name, table.Rows)
			if table.Gaps > 0 {
				fmt.Fprintf(out, "; damaged places skipped: %d", table.Gaps)
			}
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "The monitor can be started again. The old file is kept as %s.\n", done.Kept)
		return nil
	}
	history := &cobra.Command{
		Use:   "history",
		Short: "Repair the history's file",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	history.AddCommand(salvage)
	return history
}
