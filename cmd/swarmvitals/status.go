package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/dht"
	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/web"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Look once at the swarm and the fleet, and print their models, servers and faults",
		Long: `Crawls the swarm once, tries inference on its servers, and prints each model's blocks and servers, then the findings.
A server that hangs takes about a minute to tell from a busy one. --inference off gives a quick look without trials.

Exit codes: 0 all watched models are healthy, unconfirmed or degraded, 1 some are broken or disputed, or none was found,
2 bad usage, 3 the swarm could not be read, or some blocks rest on servers that could not be reached from here.
The watched models are the configured ones, or all if none is configured.

It then polls the config file's backends once. An error among the fleet's findings also gives exit code 1.
Stalls, tokens a second and containers take a running monitor to see, so ask one with --via.`,
		Example: `  swarmvitals status --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/12D3Koo…
  swarmvitals status --config swarmvitals.yaml --json --dump crawl.json
  swarmvitals status --via https://health.example.org`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the JSON of /api/v1/state, or for a fleet alone that of /api/v2/fleet")
	fleetOnly := cmd.Flags().Bool("fleet", false, "look only at the whole-model servers")
	withTrials := cmd.Flags().Bool("trial", false, "send one trial request to each backend that has a trial_period")
	via := cmd.Flags().String("via", "", "show what the monitor at this `URL` last saw from its network, in place of a crawl")
	dump := cmd.Flags().String("dump", "", "also save the crawl to a `file`, for --replay and bug reports; it holds peers' addresses and names, even if they are hidden")
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Asking,
		[]string{"replay", "update-period", "hide-addresses", "hide-names", "public-name-min-blocks"})
	showAddresses(cmd, settings)
	cmd.Flag("public-name-min-blocks").Usage = "under --hide-names, still show a server's name from this many `blocks`"
	cmd.Flag("update-period").Usage = "`time` to give as update_period in the JSON"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := load(cmd, settings, args); err != nil {
			return err
		}
		showSwarm := func() error { return statusHere(cmd.Context(), settings, *dump, *asJSON) }
		readFleet := func() (json.RawMessage, error) { return pollFleet(cmd.Context(), settings, *withTrials) }
		switch {
		case *via != "" && (*dump != "" || settings.Replay != "" || settings.IsFlag("hide-addresses") || settings.IsFlag("hide-names") || *withTrials):
			return errors.New("--via shows what that monitor shows, and cannot go with --dump, --replay, --trial, --hide-addresses or --hide-names")
		case *fleetOnly && (*dump != "" || settings.Replay != ""):
			return errors.New("--dump and --replay are for a swarm's crawl, and cannot go with --fleet")
		case settings.Replay != "", *dump != "" && !settings.HasSwarm():
			return showSwarm()
		case *via != "":
			monitor, err := newRemoteMonitor(*via, settings)
			if err != nil {
				return err
			}
			showSwarm = func() error { return statusVia(cmd.Context(), monitor, *asJSON) }
			readFleet = func() (json.RawMessage, error) { return askFleet(cmd.Context(), monitor) }
		}
		if !*fleetOnly {
			return swarmThenFleet(showSwarm, readFleet, *asJSON)
		}
		body, err := readFleet()
		if err != nil {
			return err
		}
		return showFleet(body, *asJSON)
	}
	return cmd
}

// statusHere prints a crawl of its own or a replay, and saves it if dump names a file.
func statusHere(ctx context.Context, settings *config.Settings, dump string, asJSON bool) error {
	crawl, err := crawlOrReplay(ctx, settings)
	if err != nil {
		return err
	}
	var dumpErr error
	if dump != "" {
		dumpErr = snapshot.WriteDump(dump, crawl)
	}
	err = showStatus(crawl, settings, asJSON)
	if dumpErr != nil { // after the result, which is not to be lost
		return dumpErr
	}
	return err
}

func crawlOrReplay(ctx context.Context, settings *config.Settings) (*monitor.Snapshot, error) {
	if settings.Replay != "" {
		if len(settings.Crawl.Models) > 0 {
			fmt.Fprintln(os.Stderr, "The configured models do not apply: a replay has those of its own crawl.")
		}
		return snapshot.ReadDump(settings.Replay)
	}
	if !settings.HasSwarm() {
		return nil, config.ErrNoSwarm
	}
	settings.Crawl.Progress, settings.Crawl.Known = progress, app.RememberedServers(ctx, settings)
	defer progress("")
	// One crawl is mostly garbage, and the process then exits, which closes the connections too.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), 256<<20))
	client, crawler, err := app.NewCrawler(settings)
	if err != nil {
		return nil, err
	}
	return &monitor.Snapshot{Observation: crawlAndTry(ctx, client, crawler, nil), UpdatePeriod: settings.UpdatePeriod}, nil
}

// crawlAndTry gives the trials time to confirm a hang and to try another route. What they have not reached by then is not checked.
func crawlAndTry(ctx context.Context, client *dht.Client, crawler *health.Crawler, previous *seen.Observation) *seen.Observation {
	o := crawler.Crawl(ctx, previous)
	ctx, cancel := context.WithTimeout(ctx, 10*client.Peers().Timeout())
	defer cancel()
	return crawler.Try(ctx, o)
}

func showStatus(crawl *monitor.Snapshot, settings *config.Settings, asJSON bool) error {
	report := settings.Redaction().Report(judge.Assess(crawl.Observation))
	label := "Replay of a crawl from " + report.AttemptedAt.UTC().Format("2006-01-02 15:04:05 MST") + ". This is not live data."
	if settings.Replay != "" && (asJSON || !report.HasData()) {
		fmt.Fprintln(os.Stderr, label)
	}
	switch {
	case !report.HasData():
	case asJSON:
		body, err := web.StateJSON(report, crawl.UpdatePeriod)
		if err != nil {
			return exitError{exitUnknown, err}
		}
		fmt.Println(strings.TrimSpace(string(body)))
	default:
		p := newPrinter(os.Stdout)
		if settings.Replay != "" {
			p.line("%s\n", p.paint(yellow, "%s", label))
		}
		p.report(newStatusView(report))
	}
	return statusExit(newStatusView(report))
}

// statusView is a Report with its judgements, which another monitor may have made.
type statusView struct {
	*judge.Report
	verdict  judge.Verdict
	headline string
	findings []finding.Finding
	models   []modelStatus
	nodes    []nodeStatus
	// source qualifies data that is not live.
	source string
}

func newStatusView(r *judge.Report) statusView {
	view := statusView{Report: r, findings: slices.Collect(r.AllFindings())}
	view.verdict, view.headline = r.Headline()
	finding.Sort(view.findings)
	for i := range r.Models {
		view.models = append(view.models, newModelStatus(&r.Models[i]))
	}
	for _, p := range r.NodesWithoutBlocks() {
		view.nodes = append(view.nodes, nodeStatus{p.ID, p.Name, judge.Condition(p.State), p.WholeModels})
	}
	return view
}

func statusExit(view statusView) error {
	watched := slices.DeleteFunc(slices.Clone(view.models), func(m modelStatus) bool { return !m.Watched })
	switch {
	case view.Stale():
		return exitError{exitUnknown, whyUnreadable(view.Report)}
	case view.verdict == judge.Broken || len(watched) == 0 || slices.ContainsFunc(watched, func(m modelStatus) bool { return m.Disputed }):
		return exitError{code: exitNo}
	case view.verdict == judge.Unknown:
		return exitError{code: exitUnknown}
	}
	return nil
}

// whyUnreadable puts a failed crawl and its first cause on one line.
func whyUnreadable(report *judge.Report) error {
	if len(report.Bootstrap) == 0 || len(report.Bootstrap[0].Findings) == 0 {
		return errors.New(report.StaleReason)
	}
	f := report.Bootstrap[0].Findings[0]
	if f.Address == "" {
		return fmt.Errorf("%s %s", report.StaleReason, f.Summary())
	}
	return fmt.Errorf("%s %s For details: swarmvitals doctor %s/p2p/%s", report.StaleReason, f.Summary(), f.Address, f.PeerID)
}
