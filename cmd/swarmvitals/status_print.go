package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/templates"
)

// mapWidth is how many blocks a row of the block map has.
const mapWidth = 64

var (
	verdictColours = map[judge.Verdict]colour{
		judge.Healthy: green, judge.Unconfirmed: yellow, judge.Degraded: yellow, judge.Unknown: yellow, judge.Broken: red,
	}
	// conditionColours leaves out those that are yellow.
	conditionColours = map[judge.Condition]colour{
		judge.Condition(judge.Online): green, judge.Condition(judge.Offline): faint,
		judge.Condition(judge.WholeModel): green, judge.Condition(judge.Idle): faint,
		judge.Condition(judge.Unreachable): red, judge.Failing: red, judge.Unfound: red,
	}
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
	for i := range r.models {
		p.model(&r.models[i])
	}
	if len(r.models) > 0 {
		p.line("")
		p.colouredProse(faint, "Block map: working servers on each block (+ is over 9), ~ only joining ones, · none, ? unknown.")
	}
	p.nodes(r.nodes)

	names := map[string]string{}
	for _, m := range r.models {
		for _, s := range m.Servers {
			names[s.PeerID] = cmp.Or(names[s.PeerID], s.Announced.PublicName)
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
		p.finding(f, subject, !advised[f.Advice()])
		advised[f.Advice()] = true
	}
}

func (p *printer) model(m *modelStatus) {
	p.line("\n%s  %s", p.paint(bold, "%.100s", m.Name), p.paint(verdictColours[m.Verdict], "%s", m.Verdict))
	p.colouredProse(faint, "%s", describeFigures(m))
	p.colouredProse(faint, "%s", m.Inference.Summary+describeCapacity(m))
	if m.Inference.Tried != "" {
		p.colouredProse(faint, "%s", m.Inference.Tried)
	}
	for start := 0; start < len(m.Blocks); start += mapWidth {
		var row painted
		for i, block := range m.Blocks[start:min(start+mapWidth, len(m.Blocks))] {
			if i > 0 && i%8 == 0 {
				row += " "
			}
			row += p.block(block)
		}
		p.line("  %s  %s", p.paint(faint, "%4d", start), row)
	}
	servers := slices.Clone(m.Servers)
	slices.SortStableFunc(servers, func(a, b serverStatus) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	for _, s := range servers {
		notes := templates.Label(s.Announced.PublicName)
		if s.Announced.UsingRelay {
			notes = strings.TrimSpace(notes + " (relayed)")
		}
		condition := p.paint(cmp.Or(conditionColours[s.Condition], yellow), "%-15s", strings.ToLower(templates.ConditionWords(s.Condition)))
		throughput := fmt.Sprintf("%.4g tokens/s", s.Announced.Throughput)
		if s.Placeholder {
			throughput = "not measured"
		}
		p.line("  %s  %s  %9s  %16s  %s", finding.ShortID(s.PeerID), condition, s.Label(), throughput, notes)
	}
}

func (p *printer) nodes(nodes []nodeStatus) {
	if len(nodes) > 0 {
		p.line("\n%s", p.paint(bold, "Nodes without blocks"))
	}
	for _, n := range nodes {
		state := p.paint(cmp.Or(conditionColours[n.State], yellow), "%-15s", strings.ToLower(templates.ConditionWords(n.State)))
		notes := strings.TrimSpace(templates.Label(n.Name) + "  " + strings.Join(n.WholeModels, ", "))
		p.line("  %s  %s  %s", finding.ShortID(n.PeerID), state, notes)
	}
}

func describeFigures(m *modelStatus) string {
	working := 0
	for _, s := range m.Servers {
		if s.Works {
			working++
		}
	}
	figures := fmt.Sprintf("%d blocks, %d of %d servers working", len(m.Blocks), working, len(m.Servers))
	if tried := m.Inference; tried.Measured > 0 {
		figures += fmt.Sprintf(", a measured %.3g tokens/s, first token in %.2f s", tried.Measured, tried.FirstToken)
	} else if m.Estimate != nil {
		figures += fmt.Sprintf(", an estimated %.1f tokens/s", *m.Estimate)
	}
	if m.Name != m.Prefix {
		figures += ", prefix " + m.Prefix
	}
	return figures
}

// describeCapacity returns a sentence after a space, or nothing.
func describeCapacity(m *modelStatus) string {
	c := m.Capacity
	if c == nil || m.Estimate == nil {
		return ""
	}
	sessions := strconv.Itoa(c.Sessions)
	if c.AtLeast {
		sessions += " or more"
	}
	return fmt.Sprintf(" Room for sessions of 2,048 tokens: %s, limited by %s.", sessions, blocks.Describe(c.Limit...))
}

func (p *printer) block(b blockStatus) painted {
	switch {
	case b.Online > 9:
		return p.paint(green, "+")
	case b.Online > 0:
		return p.paint(green, "%d", b.Online)
	case b.Standing == judge.Doubtful.String():
		return p.paint(yellow, "?")
	case b.Joining > 0:
		return p.paint(yellow, "~")
	default:
		return p.paint(red, "·")
	}
}
