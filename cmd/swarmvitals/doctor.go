package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/probe"
	"github.com/swarmvitals/swarmvitals/internal/app"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
	"github.com/swarmvitals/swarmvitals/internal/redact"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor TARGET",
		Short: "Say why a peer is unreachable, and what to do about it",
		Long: `Checks a peer step by step: its addresses, the connection to each, its DHT node, clock, server process, announcements and inference.

It also measures its link, asks other peers whether they reach it, and says whether clients would route through it.

TARGET is a full multiaddr or several of one peer, which need nothing else. With the swarm's --initial-peers or with --via,
it can be a peer ID, the end of one as logs print it, or a public name.
Success from inside the peer's own network proves little: use --via to have a running monitor make the check.

A server that hangs at inference takes about a minute to tell from a busy one. --inference off leaves the trial out.

Exit codes: 0 clients can use it, 1 they cannot, 2 bad usage, 3 the check could not be made.`,
		Example: `  swarmvitals doctor /ip4/203.0.113.7/tcp/31337/p2p/12D3Koo…
  swarmvitals doctor 12D3Koo… --initial-peers /ip4/10.0.0.1/tcp/31337/p2p/Qm…
  swarmvitals doctor 12D3Koo… --via https://health.example.org`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the diagnosis as JSON")
	via := cmd.Flags().String("via", "", "have the monitor at this `URL` make the check")
	settings := config.Bind(cmd.Flags(), []string{"config"}, config.Reaching, config.Crawling, config.Asking, []string{"hide-addresses"})
	showAddresses(cmd, settings)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := loadTarget(settings, args)
		if err != nil {
			return err
		}
		p := &stepPrinter{printer: newPrinter(os.Stdout)}
		hiding := redact.Policy{HideAddresses: settings.HideAddresses}
		onStep := func(step doctor.Step) { p.step(hiding.Step(step)) }
		if *asJSON {
			onStep = func(doctor.Step) {}
		}
		var d doctor.Diagnosis
		switch _, _, invalid := probe.ParseTarget(target); {
		case invalid != nil && (!doctor.MayName(target) || (*via == "" && !settings.HasSwarm())):
			if *asJSON {
				_ = printJSON((&doctor.Doctor{From: thisMachine}).Diagnose(cmd.Context(), target)) // the error below matters more
			}
			if doctor.MayName(target) {
				invalid = fmt.Errorf("%w; a public name or a short ID needs --initial-peers or --via", invalid)
			}
			return fmt.Errorf("%w (%s)", invalid, finding.AddressInvalid)
		case *via != "":
			d, err = diagnoseVia(cmd.Context(), *via, settings, target, onStep)
		default:
			d, err = diagnoseHere(cmd.Context(), settings, target, onStep)
		}
		d = hiding.Diagnosis(d)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printJSON(d)
		default:
			p.verdict(d, *via == "")
		}
		switch {
		case err != nil || !d.Checked:
			return exitError{exitUnknown, err}
		case doctor.Judge(&d) != doctor.Reachable:
			return exitError{code: exitNo}
		}
		return nil
	}
	return cmd
}

const thisMachine = "this machine"

// loadTarget joins the arguments: an unquoted target can be a name, a list of addresses, or one with a stray space.
func loadTarget(settings *config.Settings, args []string) (string, error) {
	rest, err := settings.Load(args, 1)
	if err != nil {
		return "", err
	}
	if len(rest) == 0 {
		return "", errors.New("name the peer to check, by its ID, its name or its multiaddr (see 'swarmvitals doctor --help')")
	}
	for _, word := range rest[1:] {
		if _, addr, err := probe.ParseTarget(word); err == nil && addr == nil && !strings.HasPrefix(word, "/") && !strings.HasSuffix(rest[0], "/") {
			return "", errors.New("doctor checks one peer at a time")
		}
	}
	return strings.Join(rest, " "), nil
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// diagnoseHere reads the swarm's records beside the diagnosis, which needs them only for its later stages.
func diagnoseHere(ctx context.Context, settings *config.Settings, target string, onStep func(doctor.Step)) (doctor.Diagnosis, error) {
	id, addr, _ := probe.ParseTarget(target) // the caller has checked that it is valid, or may be a name
	entersByTarget := !settings.HasSwarm()
	if !entersByTarget {
		if settings.Crawl.Known = app.RememberedServers(ctx, settings); addr != nil {
			settings.Crawl.Known = slices.Insert(settings.Crawl.Known, 0, addr.String()+"/p2p/"+id.String())
		}
	} else {
		if addr == nil {
			return doctor.Diagnosis{}, errors.New("a peer ID needs --initial-peers or --network, to find its addresses, or --via MONITOR_URL; a full multiaddr needs none")
		}
		// The way into the swarm is the peer itself, or its relay.
		if relayAddr, relay := peeraddr.SplitRelay(addr); peeraddr.IsRelayed(addr) && relay != "" && len(relayAddr) > 0 {
			id, addr = relay, relayAddr
		}
		settings.DHT.InitialPeers = []string{addr.String() + "/p2p/" + id.String()}
		if !strings.Contains(target, "/p2p-circuit") {
			settings.DHT.InitialPeers = p2p.SplitAddresses(target)
		}
	}
	client, crawler, err := app.NewCrawler(settings)
	if err != nil {
		return doctor.Diagnosis{}, err
	}
	defer client.Close()

	var (
		report   *judge.Report
		crawling sync.WaitGroup
	)
	defer crawling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	crawled := make(chan struct{})
	crawling.Go(func() {
		report = judge.Assess(crawler.Crawl(ctx, nil))
		close(crawled)
	})
	d := doctor.New(client, thisMachine, func(ctx context.Context) *judge.Report {
		select {
		case <-crawled:
		case <-ctx.Done():
		}
		select {
		case <-crawled:
			return report
		default:
			return nil
		}
	})
	d.OnStep, d.EntersByTarget, d.Try = onStep, entersByTarget, crawler.TryPeer
	if doctor.MayName(target) {
		<-crawled
		if !report.HasData() {
			return doctor.Diagnosis{}, exitError{exitUnknown, whyUnreadable(report)}
		}
		found, err := resolve.New(swarm.Entries(report)).One(target, subject.PeerKind)
		if err != nil {
			return doctor.Diagnosis{}, fmt.Errorf("%w. %s", err, strings.TrimSuffix(doctor.WholeIDHint, "."))
		}
		target = found.ID
	}
	diagnosis := d.Diagnose(ctx, target)
	if !diagnosis.Checked { // the other bootstrap peers may say why
		crawling.Wait()
		for _, b := range report.Bootstrap {
			if !report.HasData() && b.PeerID != diagnosis.PeerID {
				diagnosis.Findings = slices.Concat(diagnosis.Findings, b.Findings)
			}
		}
	}
	return diagnosis, nil
}
