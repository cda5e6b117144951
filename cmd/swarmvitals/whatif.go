package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

// crawlPause is the time between the crawls of a command that waits for a safe answer.
const crawlPause = 10 * time.Second

func newWhatIfCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "what-if [SERVER...]",
		Short: "Say whether some servers can be stopped or moved, and what would be lost",
		Long: `Says whether some servers can be stopped together: the blocks that would go missing, and the new weakest block, speed and capacity.
If not, it says what would make it safe, and in which batches they can restart. It stops nothing.

SERVER is a peer ID, its last four or more characters, or a public name, which stands for every server that announces it.
An owner or a site in the roster stands for its servers.
It crawls the swarm itself, or with --via asks a running monitor. A monitor's last crawl may not show a server that
has only just stopped, so the command waits for the next crawl before it says safe, unless --max-age allows otherwise.

Exit codes: 0 safe, 1 not safe, 2 bad usage, 3 unknown, as when the data is stale or a server is not found.`,
		Example: `  swarmvitals what-if rack-7 12D3Koo… --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/Qm…
  swarmvitals what-if rack-7 --via https://health.example.org --wait 30m && ssh rack-7 systemctl restart petals
  swarmvitals what-if --move rack-7=40:80 --add 0:20 --via https://health.example.org`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the answer as JSON")
	via := cmd.Flags().String("via", "", "ask the monitor at this `URL`")
	only := cmd.Flags().String("only", "", "judge only the model with this `name` or DHT prefix")
	all := cmd.Flags().Bool("all", false, "stop every online server, to get the batches for a roll-out")
	add := cmd.Flags().StringArray("add", nil, "suppose a new server on this `range`, as 40:80, or with its throughput as 40:80@700")
	move := cmd.Flags().StringArray("move", nil, "suppose that a server takes other blocks, as `SERVER=40:80`")
	wait := config.DurationFlag(cmd.Flags(), "wait", "keep asking for up to this `time`, until the answer is safe")
	maxAge := config.DurationFlag(cmd.Flags(), "max-age", "with --via, trust a crawl that began up to this `time` before the command")
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Asking)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		needed := 1
		if *all || len(*add)+len(*move) > 0 {
			needed = 0
		}
		servers, err := settings.Load(args, needed)
		if err != nil {
			return err
		}
		question := whatif.Question{Roster: settings.Roster, Servers: servers, All: *all, Add: *add, Move: *move, Model: strings.TrimSpace(*only)}
		switch err := question.Check(); {
		case err != nil:
			return fmt.Errorf("%w (see 'swarmvitals what-if --help')", err)
		case *via == "" && !settings.HasSwarm():
			return errors.New("name the swarm with --initial-peers or --network, or a running monitor with --via URL")
		}
		var answer whatif.Answer
		if deadline := time.Now().Add(*wait); *via != "" {
			var monitor *remoteMonitor
			if monitor, err = newRemoteMonitor(*via, settings); err != nil {
				return err
			}
			answer, err = whatIfVia(cmd.Context(), monitor, question, *maxAge, deadline)
		} else {
			answer, err = whatIfHere(cmd.Context(), settings, question, deadline)
		}
		if err != nil {
			return err
		}
		return showWhatIf(answer, *asJSON)
	}
	return cmd
}

// whatIfHere crawls until the answer is safe or the deadline has passed, and at least once.
func whatIfHere(ctx context.Context, settings *config.Settings, q whatif.Question, deadline time.Time) (whatif.Answer, error) {
	settings.Crawl.Progress, settings.Crawl.Known = progress, app.RememberedServers(ctx, settings)
	defer progress("")
	client, crawler, err := app.NewCrawler(settings)
	if err != nil {
		return whatif.Answer{}, err
	}
	defer client.Close()
	var observation *seen.Observation
	for {
		observation = crawlAndTry(ctx, client, crawler, observation)
		report := judge.Assess(observation)
		answer, err := whatif.Ask(report, q)
		switch {
		case ctx.Err() != nil: // an interrupted crawl has seen too little
			answer = whatif.NoAnswer("The command was interrupted.")
		case !report.HasData():
			answer = whatif.NoAnswer(whyUnreadable(report).Error())
		case err != nil:
			answer = whatif.NoAnswer(fmt.Sprintf("That cannot be answered, since %v.", err))
		}
		if answer.Safety == ask.Safe || !pause(ctx, crawlPause, deadline, answer.Summary) {
			return answer, nil
		}
	}
}

// pause waits before another try, and reports whether there is time for one.
func pause(ctx context.Context, length time.Duration, deadline time.Time, reason string) bool {
	left := time.Until(deadline)
	if left <= 0 {
		return false
	}
	progress("waiting: " + sanitize.Clip(strings.TrimSuffix(reason, "."), 64))
	select {
	case <-time.After(min(length, left)):
		return true
	case <-ctx.Done():
		return false
	}
}

func showWhatIf(answer whatif.Answer, asJSON bool) error {
	if asJSON {
		if err := printJSON(answer); err != nil {
			return exitError{exitUnknown, err}
		}
	} else {
		newPrinter(os.Stdout).whatIf(answer)
	}
	switch answer.Safety {
	case ask.Safe:
		return nil
	case ask.Unsafe:
		return exitError{code: exitNo}
	default:
		return exitError{code: exitUnknown}
	}
}
