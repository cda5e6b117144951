package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/ask"
	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

func (p *printer) whatIf(answer whatif.Answer) {
	labels := map[string]string{}
	for _, s := range answer.Servers {
		labels[s.PeerID] = strings.TrimSpace(s.Name + " " + finding.ShortID(s.PeerID))
	}
	list := func(ids []string) string {
		var names []string
		for _, id := range ids {
			names = append(names, labels[id])
		}
		return strings.Join(names, ", ")
	}
	action := ""
	if len(labels) > 0 {
		action = " to stop"
		p.prose(0, "Without "+list(answer.StoppedIDs())+":")
		p.line("")
	}
	for _, effect := range answer.Models {
		p.effect(effect)
		if effect.Summary != answer.Summary {
			p.prose(2, effect.Summary)
		}
		p.line("")
	}
	switch answer.Safety {
	case ask.Safe:
		p.colouredProse(green, "Safe%s. %s", action, answer.Summary)
	case ask.Unsafe:
		p.colouredProse(red, "Not safe%s. %s", action, answer.Summary)
		p.prose(0, answer.Remedy)
	default:
		p.colouredProse(yellow, "Unknown. %s", answer.Summary)
	}
	if answer.Safety != ask.Unsafe || len(answer.Batches) == 0 {
		return
	}
	p.line("\nThey can restart in batches, each once the one before is back online:")
	for i, batch := range answer.Batches {
		p.prose(2, fmt.Sprintf("%d. %s", i+1, list(batch)))
	}
	if len(answer.HeldBack) > 0 {
		p.prose(2, "Not safe even alone: "+list(answer.HeldBack))
	}
}

func (p *printer) effect(e whatif.Effect) {
	row := func(label, text string) { p.line("  %-22s%s", label, text) }
	change := func(label string, figure func(whatif.Standing) string) {
		row(label, figure(e.Before)+" → "+figure(e.After))
	}
	p.line("%s", p.paint(bold, "%.64s", e.Name))
	change("Verdict", func(s whatif.Standing) string { return string(s.Verdict) })
	if len(e.Missing) > 0 {
		row("Would go missing", blocks.Describe(e.Missing...))
	}
	for _, a := range e.Adapters {
		row("Adapter would lose", fmt.Sprintf("%s of %.64s", blocks.Describe(a.Missing...), a.Name))
	}
	change("Weakest block", func(s whatif.Standing) string { return ask.Rate(s.Weakest) })
	change("Blocks on one server", func(s whatif.Standing) string { return strconv.Itoa(s.SingleBlocks) })
	speed := "Estimated speed"
	if e.Measured {
		speed = "Speed, as measured"
	}
	change(speed, func(s whatif.Standing) string {
		switch {
		case s.Speed > 0:
			return ask.Rate(s.Speed)
		case s.Verdict.Up():
			return "unknown"
		default:
			return "no route"
		}
	})
	change("Room for sessions", func(s whatif.Standing) string {
		switch {
		case s.Sessions == nil:
			return "unknown"
		case s.AtLeast:
			return fmt.Sprint("at least ", *s.Sessions)
		default:
			return strconv.Itoa(*s.Sessions)
		}
	})
	row("Servers by version", describeVariants(e.Versions))
	row("Servers by precision", describeVariants(e.Precisions))
}

func describeVariants(variants []judge.Variant) string {
	var parts []string
	for _, v := range variants {
		if v.Others {
			v.Value = "others"
		}
		parts = append(parts, fmt.Sprintf("%s: %d", cmp.Or(v.Value, "not announced"), v.Servers))
	}
	return strings.Join(parts, ", ")
}
