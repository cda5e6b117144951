package main

import (
	"cmp"
	"fmt"
	"slices"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/swarmvitals/swarmvitals/internal/doctor"
	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// stepPrinter prints a diagnosis as its steps end.
type stepPrinter struct {
	*printer
	// address is that of the last step.
	address string
}

var outcomeColours = map[doctor.Outcome]colour{doctor.OK: green, doctor.Failed: red, doctor.Skipped: faint}

func (p *stepPrinter) step(s doctor.Step) {
	if s.Name == doctor.StageResolve && s.Result == doctor.Skipped {
		return
	}
	name := string(s.Name)
	if s.Address != "" {
		if name = "  " + name; s.Address != p.address {
			p.line("%-8s %s", s.Path, p.paint(bold, "%s", s.Address))
		}
	}
	p.address = s.Address
	took := ""
	if s.Seconds >= 0.00005 {
		took = fmt.Sprintf("%.1f ms", 1000*s.Seconds)
	}
	const indent = 36
	rows := p.wrap(indent, s.Summary)
	p.line("%s %-15s %s  %s", p.paint(outcomeColours[s.Result], "%-8s", s.Result), name, p.paint(faint, "%9s", took), rows[0])
	for _, row := range rows[1:] {
		p.prose(indent, row)
	}
}

func (p *stepPrinter) verdict(d doctor.Diagnosis, ranHere bool) {
	p.line("")
	colour := map[doctor.Verdict]colour{doctor.Reachable: green, doctor.OnlyFromHere: red, doctor.Unusable: red, doctor.Unreachable: red}[doctor.Judge(&d)]
	p.colouredProse(bold+";"+cmp.Or(colour, yellow), "%s", doctor.Sentence(&d))
	if d.Reachable && ranHere {
		if slices.ContainsFunc(d.Steps, reachedInPublic) {
			p.prose(0, "If this machine shares a network with the peer, others may still fail. --via MONITOR_URL checks from a monitor.")
		} else {
			p.prose(0, "It was reached only at a loopback or private address, which proves nothing for other networks. --via MONITOR_URL checks from a monitor.")
		}
	}
	for _, f := range d.Findings {
		p.line("")
		p.finding(f, "", true)
		if f.Detail != "" {
			p.line("%11s%s", "", p.paint(faint, "detail: %s", f.Detail))
		}
	}
	if d.Link != "" {
		p.line("\nTo share it: %s", d.Link)
	}
}

func reachedInPublic(s doctor.Step) bool {
	addr, err := ma.NewMultiaddr(s.Address)
	return err == nil && s.Name == doctor.StageIdentity && s.Result == doctor.OK && peeraddr.Classify(addr) == peeraddr.Public
}
