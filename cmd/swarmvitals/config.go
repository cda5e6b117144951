package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newConfigCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a config file as serve would, without starting anything",
		Long: `Checks a config file as serve would, and names the line of the first mistake. It contacts nobody and writes nothing.
The file's ${NAME} variables must be set. It takes the flags of serve, for a file that relies on some.

Exit codes: 0 the file is good, 2 it is not.`,
		Example: "  swarmvitals config check /etc/swarmvitals/config.yaml",
	}
	settings := bindServe(check)
	check.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	check.RunE = func(cmd *cobra.Command, args []string) error {
		files := 0
		if len(args) > 0 && !cmd.Flag("config").Changed {
			if err := cmd.Flags().Set("config", args[0]); err != nil {
				return err
			}
			files = 1
		}
		switch rest, err := settings.Load(args, files); {
		case err != nil:
			return err
		case len(rest) > files:
			return fmt.Errorf("unexpected argument %q; config check takes one file", rest[files])
		}
		return checkConfig(settings)
	}
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check a config file",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(check)
	return cmd
}

func checkConfig(settings *config.Settings) error {
	if settings.File() == "" {
		return errors.New("name the file to check (see 'swarmvitals config check --help')")
	}
	err := settings.CheckRoles()
	idle := errors.Is(err, config.ErrNoSwarm)
	if err != nil && !idle {
		return err
	}
	if err := app.Check(settings); err != nil {
		return err
	}
	var names []string
	for _, swarm := range settings.Swarms {
		names = append(names, swarm.Name)
	}
	if settings.LacksSharedToken() {
		fmt.Fprintln(os.Stderr, "Note:", config.TokenAdvice)
	}
	p := newPrinter(os.Stdout)
	switch {
	case idle:
		p.line("%s is valid, but names nothing to watch. serve also needs initial peers or backends.", settings.File())
	case len(names) > 0:
		p.line("%s is valid. Its swarms are: %s.", settings.File(), strings.Join(names, ", "))
	default:
		p.line("%s is valid.", settings.File())
	}
	return nil
}
