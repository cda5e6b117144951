package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

func newBackupCommand() *cobra.Command {
	return copyingCommand(app.Backup, "Saved", &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the history, silences and alert state to a file, while the monitor runs",
		Long: `Writes the history, silences and alert state of every swarm, as of one moment, to a new SQLite file.
It reads SQLite or PostgreSQL, and the monitor can go on running. Run it as the user that the monitor runs as.

Exit codes: 0 done, 1 no file was written, 2 bad usage.`,
		Example: "  swarmvitals backup --data-dir /var/lib/swarmvitals monday.db",
	})
}

func newRestoreCommand() *cobra.Command {
	return copyingCommand(app.Restore, "Restored", &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the place of the history",
		Long: `Puts a backup into SQLite or PostgreSQL, whichever it came from. A history.db that is there is kept under another name,
and a PostgreSQL database must be empty. Stop the monitor first, and run this as the user that it runs as.

Exit codes: 0 done, 1 nothing was changed, 2 bad usage.`,
		Example: "  swarmvitals restore --data-dir /var/lib/swarmvitals monday.db",
	})
}

func copyingCommand(run func(context.Context, *config.Settings, string) (history.Copied, error), done string, cmd *cobra.Command) *cobra.Command {
	settings := config.Bind(cmd.Flags(), []string{"config", "data-dir", "history", "swarms"})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give one file, as in: %s", strings.TrimSpace(cmd.Example))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := settings.Load(args, 1); err != nil {
			return err
		}
		copied, err := run(cmd.Context(), settings, args[0])
		if err != nil {
			return exitError{exitNo, err}
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "%s the history. Events: %d. Swarms: %s.\n", done, copied.Events, sanitize.Text(strings.Join(copied.Swarms, ", ")))
		if copied.Kept != "" {
			fmt.Fprintf(out, "The file that was there is kept as %s.\n", copied.Kept)
		}
		return nil
	}
	return cmd
}
