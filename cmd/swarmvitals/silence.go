package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

const silencesRoute = "api/v2/silences"

// silence is an item of the API's silences.
type silence struct {
	ID, Subject, Kind, Reason, State string
	StartsAt                         time.Time `json:"starts_at"`
	EndsAt                           time.Time `json:"ends_at"`
}

func newSilenceCommand() *cobra.Command {
	list := func(ctx context.Context, monitor *remoteMonitor, _ []string, out io.Writer) error {
		return listSilences(ctx, monitor, out)
	}
	cmd := newAddSilenceCommand()
	cmd.Use, cmd.Short = "silence [SUBJECT]", "Hold back a running monitor's alerts, as for planned work"
	cmd.Long = `Lists, adds and ends the silences of a running monitor. Any of its instances will do. The word add can be left out.
It asks the monitor at --via, or else the one on this machine, whose token it finds in the data folder.
Changes to another monitor need its --token.

Exit codes: 0 done, 1 the monitor refused, 2 bad usage, 3 no answer.`
	cmd.Example = `  swarmvitals silence add north-lab-a100 --duration 1h --reason 'New driver'
  swarmvitals silence add --kind model_single_server --duration 7d --config swarmvitals.yaml
  swarmvitals silence add '*' --start '2026-03-14 22:00' --duration 2h --via https://health.example.org/swarms/lab
  swarmvitals silence list
  swarmvitals silence end 5b1f0c6e9a7d3e42`

	end := silenceCommand("end ID...", "End silences, or call off planned ones", cobra.MinimumNArgs(1), endSilences)
	end.Aliases = []string{"delete", "expire"}
	cmd.AddCommand(newAddSilenceCommand(), silenceCommand("list", "List the silences that are active or still to come", cobra.NoArgs, list), end)
	return cmd
}

// silenceCommand makes a command that asks a running monitor.
func silenceCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *remoteMonitor, []string, io.Writer) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	via := cmd.Flags().String("via", "", "ask the monitor at this `URL`, which ends in /swarms/NAME if it watches several swarms")
	settings := config.Bind(cmd.Flags(), []string{"config", "listen", "swarm"}, config.Asking)
	cmd.Flag("listen").Usage = "the `address` at which the monitor on this machine listens"
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := settings.Load(args, 0)
		if err != nil {
			return err
		}
		monitor, err := newRemoteMonitor(*via, settings)
		if err != nil {
			return err
		}
		monitor.needToken(settings)
		return explainSilenceError(monitor, run(cmd.Context(), monitor, args, cmd.OutOrStdout()))
	}
	return cmd
}

func explainSilenceError(monitor *remoteMonitor, err error) error {
	refused, isRefusal := errors.AsType[refusal](err)
	_, unanswered := errors.AsType[*url.Error](err)
	switch {
	case isRefusal && refused.status == http.StatusBadRequest:
		return errors.New(refused.detail)
	case isRefusal:
		return exitError{exitNo, fmt.Errorf("the monitor at %s refused: %w", monitor.base.Host, err)}
	case unanswered:
		return exitError{exitUnknown, fmt.Errorf("no monitor answers at %s; name one with --via URL: %w", monitor.base.Host, errors.Unwrap(err))}
	case errors.Is(err, errNotAMonitor):
		return exitError{exitUnknown, fmt.Errorf("%s: %w", monitor.base.Host, err)}
	}
	return err
}

func newAddSilenceCommand() *cobra.Command {
	var name, kind, duration, reason, start string
	var cmd *cobra.Command
	cmd = silenceCommand("add [SUBJECT]", "Silence a server, model, backend or endpoint, a kind of alert, or '*' for all", cobra.MaximumNArgs(1),
		func(ctx context.Context, monitor *remoteMonitor, args []string, out io.Writer) error {
			switch {
			case len(args) == 0 && name+kind+duration+reason+start == "" && cmd.HasSubCommands():
				return listSilences(ctx, monitor, out)
			case duration == "":
				return errors.New("say for how long, as in --duration 1h")
			case len(args) > 0 && name != "":
				return errors.New("give the subject once, as the argument or as --subject")
			case len(args) > 0:
				name = args[0]
			}
			var added silence
			request := map[string]string{"subject": name, "kind": kind, "duration": duration, "reason": reason, "start": start}
			if err := monitor.call(ctx, http.MethodPost, silencesRoute, request, &added); err != nil {
				return err
			}
			return printSilences(out, added)
		})
	cmd.Flags().StringVar(&duration, "duration", "", "length of `time`, such as 30m, 2h or 7d")
	cmd.Flags().StringVar(&reason, "reason", "", "`text` that the dashboard shows to the operator")
	cmd.Flags().StringVar(&kind, "kind", "", "silence only this `kind` of alert, such as server_down")
	cmd.Flags().StringVar(&start, "start", "", "`time` at which planned work starts, such as '2026-03-14 22:00' (UTC), or a wait such as 2h (default now)")
	cmd.Flags().StringVar(&name, "subject", "", "another way to give the subject's `name`")
	return cmd
}

func listSilences(ctx context.Context, monitor *remoteMonitor, out io.Writer) error {
	var reply struct{ Silences []silence }
	switch err := monitor.call(ctx, http.MethodGet, silencesRoute, nil, &reply); {
	case err != nil:
		return err
	case reply.Silences == nil:
		return errNotAMonitor
	case len(reply.Silences) == 0:
		_, err = fmt.Fprintln(out, "No silence is active or planned.")
		return err
	}
	return printSilences(out, reply.Silences...)
}

func endSilences(ctx context.Context, monitor *remoteMonitor, ids []string, out io.Writer) error {
	for _, id := range ids {
		var ended silence
		if err := monitor.call(ctx, http.MethodDelete, silencesRoute+"/"+url.PathEscape(strings.TrimSpace(id)), nil, &ended); err != nil {
			return err
		}
		fmt.Fprintln(out, "Ended", sanitize.Text(ended.ID))
	}
	return nil
}

func printSilences(out io.Writer, silences ...silence) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tSUBJECT\tKIND\tFROM\tUNTIL\tREASON")
	for _, s := range silences {
		cells := []string{s.ID, s.State, cmp.Or(s.Subject, "*"), cmp.Or(s.Kind, "*"), subject.DescribeTime(s.StartsAt), subject.DescribeTime(s.EndsAt), s.Reason}
		for i := range cells {
			cells[i] = sanitize.Text(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
