package main

import (
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health/preflight"
	"github.com/swarmvitals/swarmvitals/internal/config"
)

func newPreflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Say whether others could reach a server on this machine, before it is installed",
		Long: `Says whether others could reach a server on this machine, directly or through a relay, and whether its clock is right.

Run it on the machine with the GPU, before any download. It listens on the server's TCP port for some seconds,
and asks up to five of the swarm's peers to connect to it. It announces no blocks and changes nothing on a router.

Exit codes: 0 a server could join, 1 it could not, 2 bad usage, 3 the check could not be made.`,
		Example: "  swarmvitals preflight --port 31330 --initial-peers /ip4/203.0.113.7/tcp/31337/p2p/Qm…",
	}
	port := cmd.Flags().Int("port", 31330, "the TCP `port` that the server is to use")
	asJSON := cmd.Flags().Bool("json", false, "print the answer as JSON")
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch err := load(cmd, settings, args); {
		case err != nil:
			return err
		case *port < 1 || *port > math.MaxUint16:
			return errors.New("--port must be from 1 to 65535")
		case !settings.HasSwarm():
			return errors.New("name the swarm with --initial-peers or --network; its operator has the addresses")
		}
		client, err := dht.New(settings.DHT)
		if err != nil {
			return err
		}
		defer client.Close()
		progress("asking the swarm's peers")
		seen, err := preflight.Run(cmd.Context(), client.Peers(), *port)
		progress("")
		if err = errors.Join(err, cmd.Context().Err()); err != nil {
			return exitError{exitUnknown, err}
		}
		answer := preflight.Judge(seen)
		if *asJSON {
			err = printJSON(answer)
		} else {
			newPrinter(os.Stdout).preflight(answer)
		}
		switch {
		case err != nil || answer.Outcome == preflight.NotChecked:
			return exitError{exitUnknown, err}
		case answer.Outcome == preflight.Failed:
			return exitError{code: exitNo}
		}
		return nil
	}
	return cmd
}

func (p *printer) preflight(answer preflight.Answer) {
	colours := map[preflight.Outcome]colour{preflight.Passed: green, preflight.Failed: red, preflight.NotChecked: yellow}
	row := func(name string, c preflight.Check) {
		word := map[preflight.Outcome]string{preflight.Passed: "ok", preflight.Failed: "failed", preflight.NotChecked: "unknown"}[c.Outcome]
		p.line("%s %s", p.paint(colours[c.Outcome], "%-8s", word), p.paint(bold, "%s", name))
		p.prose(9, c.Summary)
		if c.Advice != "" {
			p.prose(9, "→ "+c.Advice)
		}
	}
	if len(answer.Opinions) > 0 {
		row("Port", answer.Direct)
		if answer.Direct.Outcome != preflight.Passed {
			row("Relay", answer.Relay)
		}
		row("Clock", answer.Clock)
		p.line("")
	}
	p.colouredProse(colours[answer.Outcome], "%s %s", answer.Summary, answer.Advice)
}
