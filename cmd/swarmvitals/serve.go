package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Crawl the swarm periodically and serve the dashboard and the API",
		Long: `Crawls the swarm periodically, and serves the dashboard, the API and metrics until SIGINT or SIGTERM.
It keeps running while the swarm cannot be read, and marks its data stale.

Alerts, backends, self-reporting containers and a list of several swarms are set in the --config file.
SIGHUP reads that file again.

Visitors see no addresses. On a terminal it prints the operator's sign-in link; otherwise 'swarmvitals login' does.`,
		Example: `  swarmvitals serve --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/12D3Koo…
  swarmvitals serve --config swarmvitals.yaml --listen :5000`,
	}
	settings := bindServe(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP) // first of all, since one that came during a slow start would kill
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		if err := settings.CheckRoles(); err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(50) // a monitor is idle most of the time, so its memory counts for more than its CPU time
		}
		application, err := app.Open(cmd.Context(), settings, appOptions(settings))
		if err != nil {
			return err
		}
		go func() {
			for range hangups {
				application.Reload()
			}
		}()
		return application.Run(cmd.Context())
	}
	return cmd
}

func bindServe(cmd *cobra.Command) *config.Settings {
	return config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Serving, config.Keeping, []string{"replay"})
}

func appOptions(settings *config.Settings) app.Options {
	version, _ := buildVersion()
	level := new(slog.LevelVar)
	level.Set(settings.LogLevel)
	options := app.Options{Version: version, Log: setUpLogging(level), Level: level}
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if term.IsTerminal(int(out.Fd())) && os.Getpid() != 1 { // a container's terminal is its log
			options.ShowSignIn = signInPrinter(out)
		}
	}
	return options
}

func signInPrinter(out io.Writer) func(link string) {
	return func(link string) {
		fmt.Fprintf(out, "\nOpen this link to sign in as the operator:\n\n    %s\n\n", link)
	}
}
