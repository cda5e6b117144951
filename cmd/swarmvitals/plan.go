package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [MODEL]",
		Short: "Say which servers should move to which blocks",
		Long: `Says which servers should move where, to fill a model's gaps and then raise its weakest block. It moves nothing.

Make the moves in order, each once the server before is online again. No block or adapter then loses its last server.
MODEL is a name or a DHT prefix, and can be left out if only one model is watched.
It crawls the swarm itself, or with --via asks a running monitor.

Exit codes: 0 there is a plan, even one with no moves, 2 bad usage, 3 the swarm or the model could not be read.`,
		Example: `  swarmvitals plan --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/Qm…
  swarmvitals plan Llama-2-70b-hf --via https://health.example.org --commands`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the plan as JSON")
	via := cmd.Flags().String("via", "", "ask the monitor at this `URL`")
	commands := cmd.Flags().Bool("commands", false, "print each server's whole command, and not only the flags to change")
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Asking, []string{"join-peers", "join-flags"})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rest, err := settings.Load(args, planArguments(args))
		var plan ask.Plan
		switch model := strings.Join(rest, " "); {
		case err != nil:
			return err
		case *via != "":
			plan, err = planVia(cmd.Context(), *via, settings, model)
		case settings.HasSwarm():
			plan, err = planHere(cmd.Context(), settings, model)
		default:
			return errors.New("name the swarm with --initial-peers or --network, or a running monitor with --via URL")
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(plan)
		}
		newPrinter(os.Stdout).plan(plan, *commands)
		return nil
	}
	return cmd
}

func planHere(ctx context.Context, settings *config.Settings, model string) (ask.Plan, error) {
	settings.Crawl.Progress, settings.Crawl.Known = progress, app.RememberedServers(ctx, settings)
	defer progress("")
	client, crawler, err := app.NewCrawler(settings)
	if err != nil {
		return ask.Plan{}, err
	}
	defer client.Close()
	report := judge.Assess(crawlAndTry(ctx, client, crawler, nil))
	switch {
	case ctx.Err() != nil: // an interrupted crawl has seen too little
		return ask.Plan{}, exitError{exitUnknown, ctx.Err()}
	case !report.HasData():
		return ask.Plan{}, exitError{exitUnknown, whyUnreadable(report)}
	}
	m, err := whatif.ModelOf(report, model)
	if err != nil {
		return ask.Plan{}, err
	}
	// Whoever runs this has the initial peers already.
	operator := ask.Operator{InitialPeers: settings.JoinPeers, Flags: settings.JoinFlags}
	if len(operator.InitialPeers) == 0 {
		operator.InitialPeers = settings.DHT.InitialPeers
	}
	plan, err := ask.PlanFor(m, operator)
	if err != nil {
		return plan, exitError{exitUnknown, err}
	}
	return plan, nil
}

func planVia(ctx context.Context, address string, settings *config.Settings, model string) (plan ask.Plan, err error) {
	monitor, err := newRemoteMonitor(address, settings)
	if err != nil {
		return plan, err
	}
	err = monitor.call(ctx, http.MethodGet, "api/v2/plan?"+url.Values{"model": {model}}.Encode(), nil, &plan)
	if err == nil && plan.Summary == "" {
		err = errNotAMonitor
	}
	refused, ok := errors.AsType[refusal](err)
	switch {
	case ok && (refused.status == http.StatusBadRequest || refused.status == http.StatusNotFound) && refused.detail != askIfMonitor:
		return plan, errors.New(refused.detail)
	case err != nil:
		return plan, exitError{exitUnknown, fmt.Errorf("the monitor at %s gave no plan: %w", monitor.base.Host, err)}
	}
	return plan, nil
}

func (p *printer) plan(plan ask.Plan, commands bool) {
	p.line("%s", p.paint(bold, "%.64s", plan.Model))
	p.prose(0, plan.Summary)
	moves := plan.ToMake()
	for i, move := range moves {
		p.line("")
		name := strings.TrimSpace(move.Name + " " + finding.ShortID(move.PeerID))
		p.line("%3d. Move %s from %s to %s", i+1, p.paint(bold, "%s", name), move.From.Label(), move.To.Label())
		effect := "The weakest block then has " + ask.Rate(move.After) + "."
		if move.Download != nil {
			effect += " It downloads at least " + humanize.Bytes(uint64(*move.Download)) + "."
		}
		p.prose(5, effect)
		if !commands {
			move.Command = move.Flags
		}
		for line := range strings.SplitSeq(move.Command, "\n") {
			p.line("     %s", line)
		}
	}
	if len(moves) > 0 {
		p.line("")
		p.prose(0, "Restart one server at a time, with its own identity file and port, and wait until it is online again. "+
			"A server that is pinned to its blocks no longer balances itself.")
	}
}

// planArguments says whether the arguments end in a model, and not in a further initial peer. Both can have a slash.
func planArguments(args []string) int {
	if len(args) == 0 || strings.Contains(args[len(args)-1], "/p2p/") {
		return 0
	}
	return 1
}
