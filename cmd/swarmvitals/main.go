// Command swarmvitals monitors Petals-style swarms.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// The exit codes besides 0.
const (
	exitNo      = 1 // the answer is no, or the command failed
	exitUsage   = 2
	exitUnknown = 3 // there is no answer
)

// exitError ends the program with a code, and prints its cause if it has one. Any other error is bad usage.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }

func main() {
	// Libraries log advice, such as on UDP buffers, through the standard logger.
	slog.SetLogLoggerLevel(slog.LevelDebug)
	setUpLogging(slog.LevelInfo)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	exit, ok := errors.AsType[exitError](err)
	if _, failed := errors.AsType[app.Failure](err); failed {
		exit = exitError{exitNo, err}
	} else if !ok {
		exit = exitError{exitUsage, err}
	}
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "swarmvitals:", sanitize.Text(exit.cause.Error()))
	}
	os.Exit(exit.code)
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "swarmvitals",
		Short: "Tell whether a Petals-style swarm can serve its models, and if not, why",
		Long: `swarmvitals tells whether a Petals-style swarm can serve its models, and if not, why and what to do.

Every setting is a flag, a SWARMVITALS_* variable and a key of the --config file, in that order of precedence.`,
		Example: `  swarmvitals demo
  swarmvitals serve --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/12D3Koo…
  swarmvitals doctor /ip4/203.0.113.7/tcp/31330/p2p/12D3Koo…`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	addVersionFlag(root)
	root.SetGlobalNormalizationFunc(config.NormalizeFlag)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(newServeCommand(), newLoginCommand(), newDemoCommand(), newStatusCommand(), newDoctorCommand(), newWhatIfCommand(),
		newPlanCommand(), newPreflightCommand(),
		newAlertsCommand(), newSilenceCommand(), newConfigCommand(), newBackupCommand(), newRestoreCommand(), newHistoryCommand(), newVersionCommand())
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
	}
	refuseUnknownTopics(root)
	return root
}

// refuseUnknownTopics makes bad usage of an unknown shell or help topic, for which cobra prints help and succeeds.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("completion takes one of: bash, zsh, fish, powershell")
			}
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}

// load completes the settings of a command that takes no argument.
func load(cmd *cobra.Command, settings *config.Settings, args []string) error {
	rest, err := settings.Load(args, 0)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("unexpected argument %q (see '%s --help')", rest[0], cmd.CommandPath())
	}
	return err
}

// showAddresses has a command show its own user everything, unless --hide-addresses is given.
func showAddresses(cmd *cobra.Command, settings *config.Settings) {
	settings.SetDefault("hide-addresses", "false")
	cmd.Flag("hide-addresses").Usage = "print no address, port or raw error, as for a public bug report"
}

func setUpLogging(level slog.Leveler) *slog.Logger {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	return slog.Default()
}
