package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/templates"
)

// mapWidth is how many blocks a row of the block map has.
const mapWidth = 64

var (
	verdictColours = map[health.Verdict]colour{health.Healthy: green, health.Degraded: yellow, health.Unknown: yellow, health.Broken: red}
	stateColours   = map[health.State]colour{health.Online: green, health.Joining: yellow, health.Offline: faint, health.Unreachable: red}
)

func (p *printer) report(r statusView) {
	p.colouredProse(bold+";"+verdictColours[r.verdict], "%s.", r.headline)
	online := 0
	for _, b := range r.Bootstrap {
		if b.Online {
			online++
		}
	}
	p.line("%s", p.paint(faint, "Bootstrap peers online: %d of %d. DHT nodes: %d. Entries: %d. Crawl: %.1f s.",
		online, len(r.Bootstrap), r.Cost.Nodes, r.Cost.Entries, r.Cost.Duration.Seconds()))
	for i := range r.Models {
		p.model(&r.Models[i])
	}
	if len(r.Models) > 0 {
		p.line("")
		p.colouredProse(faint, "Block map: working servers on each block (+ is over 9), ~ only joining ones, · none, ? no answer.")
	}

	names := map[string]string{}
	for _, m := range r.Models {
		for _, s := range m.Servers {
			names[s.PeerID] = cmp.Or(names[s.PeerID], s.Info.Name())
		}
	}
	if len(r.findings) > 0 {
		p.line("\n%s", p.paint(bold, "Findings"))
	}
	advised := map[string]bool{}
	for _, f := range r.findings {
		subject := f.PeerID
		if name := names[f.PeerID]; name != "" {
			subject += " (" + templates.Label(name) + ")"
		}
		p.finding(f, subject, !advised[f.Advice])
		advised[f.Advice] = true
	}
}

func (p *printer) model(m *health.Model) {
	facts := fmt.Sprintf("%d blocks, %d of %d servers online", m.NumBlocks, m.Count(health.Online), len(m.Servers))
	if speed, measured := m.Speed(); measured {
		facts += fmt.Sprintf(", a measured %.3g tokens/s, first token in %.2f s", speed, m.Inference.FirstToken.Seconds())
	} else if m.FastestRoute != nil {
		facts += fmt.Sprintf(", an estimated %.1f tokens/s", speed)
	}
	if m.Name != m.Prefix {
		facts += ", prefix " + m.Prefix
	}
	p.line("\n%s  %s", p.paint(bold, "%.100s", m.Name), p.paint(verdictColours[m.Verdict], "%s", m.Verdict))
	p.colouredProse(faint, "%s", facts)
	p.colouredProse(faint, "%s", m.Inference.Summary+describeCapacity(m))
	for start := 0; start < m.NumBlocks; start += mapWidth {
		var row painted
		for i, block := range m.Blocks[start:min(start+mapWidth, m.NumBlocks)] {
			if i > 0 && i%8 == 0 {
				row += " "
			}
			row += p.block(block)
		}
		p.line("  %s  %s", p.paint(faint, "%4d", start), row)
	}
	servers := slices.Clone(m.Servers)
	slices.SortStableFunc(servers, func(a, b health.Server) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	for _, s := range servers {
		var notes []string
		if name := templates.Label(s.Info.Name()); name != "" {
			notes = append(notes, name)
		}
		if s.Info.UsingRelay != nil && *s.Info.UsingRelay {
			notes = append(notes, "(relayed)")
		}
		state, colour := strings.ToLower(templates.StateWords(&s)), stateColours[s.State]
		if s.State == health.Online && !s.Works() {
			colour = red
		} else if state != string(s.State) {
			colour = yellow
		}
		p.line("  %s  %s  %9s  %7.4g tokens/s  %s", finding.ShortID(s.PeerID), p.paint(colour, "%-15s", state),
			s.Label(), s.Info.Throughput, strings.Join(notes, " "))
	}
}

// describeCapacity returns a sentence after a space, or nothing.
func describeCapacity(m *health.Model) string {
	c := m.Capacity
	if c == nil || !m.Whole() {
		return ""
	}
	sessions := strconv.Itoa(c.Sessions)
	if c.AtLeast {
		sessions += " or more"
	}
	return fmt.Sprintf(" Room for sessions of 2,048 tokens: %s, limited by %s.", sessions, health.DescribeBlocks(c.Limit))
}

func (p *printer) block(b health.Block) painted {
	switch {
	case b.Online > 9:
		return p.paint(green, "+")
	case b.Online > 0:
		return p.paint(green, "%d", b.Online)
	case b.Unanswered:
		return p.paint(yellow, "?")
	case b.Joining > 0:
		return p.paint(yellow, "~")
	default:
		return p.paint(red, "·")
	}
}
