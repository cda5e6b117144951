package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/whatif"
)

func (p *printer) whatIf(answer whatif.Answer) {
	var names []string
	for _, s := range answer.Servers {
		names = append(names, strings.TrimSpace(s.Name+" "+finding.ShortID(s.PeerID)))
	}
	if len(names) > 0 {
		p.prose(0, "Without "+strings.Join(names, ", ")+":")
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
	case health.Safe:
		p.colouredProse(green, "Safe to stop. %s", answer.Summary)
	case health.Unsafe:
		p.colouredProse(red, "Not safe to stop. %s", answer.Summary)
	default:
		p.colouredProse(yellow, "Unknown. %s", answer.Summary)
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
		row("Would go missing", health.DescribeBlocks(e.Missing))
	}
	change("Blocks on one server", func(s whatif.Standing) string { return strconv.Itoa(s.SingleBlocks) })
	change("Estimated speed", func(s whatif.Standing) string {
		if s.Verdict == health.Broken {
			return "no route"
		}
		if s.TokensPerSecond == nil {
			return "unknown"
		}
		return fmt.Sprintf("%.3g tokens/s", *s.TokensPerSecond)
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

func describeVariants(variants []health.Variant) string {
	var parts []string
	for _, v := range variants {
		if v.Others {
			v.Value = "others"
		}
		parts = append(parts, fmt.Sprintf("%s: %d", cmp.Or(v.Value, "not announced"), v.Servers))
	}
	return strings.Join(parts, ", ")
}
