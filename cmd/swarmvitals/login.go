package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/local"
	"github.com/swarmvitals/swarmvitals/web"
)

func newLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Print the link that signs a browser in as the operator",
		Long: `Prints the sign-in link of the monitor on this machine. The link has the token, so keep it secret.
Run it as the monitor's user or with sudo, and give it the monitor's --config or --data-dir if that has one.

Exit codes: 0 printed, 1 the token is not known, 2 bad usage.`,
		Example: `  sudo swarmvitals login
  swarmvitals login --via http://localhost:8000    # the near end of an SSH tunnel`,
	}
	via := cmd.Flags().String("via", "", "the `URL` by which your browser reaches the monitor (default: its --public-url, or where it listens)")
	settings := config.Bind(cmd.Flags(), []string{"config", "listen", "public-url"}, config.Asking)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		link, err := signInLink(settings, *via)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
		}
		return err
	}
	return cmd
}

func signInLink(settings *config.Settings, via string) (string, error) {
	here := findMonitors(settings)
	monitor, isRunning := here.meant(settings)
	token := settings.Token
	switch {
	case isRunning && monitor.MadeToken, !isRunning && token == "":
		var err error
		if token, err = local.ReadToken(here.folder); err != nil || token == "" {
			return "", exitError{exitNo, fmt.Errorf("there is no token in %s that this user can read; "+
				"give the monitor's --data-dir, --config or --token, and use sudo for a service", here.folder)}
		}
	case token == "":
		return "", exitError{exitNo, errors.New("this monitor has a configured token; give it here too, by --config or SWARMVITALS_TOKEN, " +
			"or paste it into the monitor's sign-in page")}
	}
	if via != "" {
		base, err := parseVia(via)
		if err != nil {
			return "", err
		}
		return web.SignInLink(base.String(), token, true), nil
	}
	public := cmp.Or(monitor.PublicURL, settings.PublicURL)
	if public == "" {
		return web.SignInLink(here.address(settings), token, false), nil
	}
	if name := cmp.Or(monitor.Name, settings.Name); name != "" {
		public, _ = url.JoinPath(public, web.SwarmPath(name)) // the settings have checked it
	}
	return web.SignInLink(public, token, true), nil
}
