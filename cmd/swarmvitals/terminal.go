package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// colour is an ANSI graphic rendition.
type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// printer writes for people. Text from the swarm must pass through line or paint, which make it plain.
type printer struct {
	out      io.Writer
	coloured bool
	// width is where prose is wrapped, or 0 for output that a program may search.
	width int
}

func newPrinter(out *os.File) *printer {
	p := &printer{out: out}
	if width, _, err := term.GetSize(int(out.Fd())); err == nil {
		p.width, p.coloured = min(width, 120), os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return p
}

// painted is text that is safe for the terminal already.
type painted string

func (p *printer) paint(c colour, format string, args ...any) painted {
	text := sanitize.Text(fmt.Sprintf(format, args...))
	if !p.coloured || text == "" {
		return painted(text)
	}
	return painted("\x1b[" + string(c) + "m" + text + "\x1b[0m")
}

func (p *printer) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = sanitize.Text(text)
		}
	}
	fmt.Fprintln(p.out, strings.TrimRight(fmt.Sprintf(format, args...), " "))
}

// wrap breaks text into at least one row, of which each fits the terminal after an indent.
func (p *printer) wrap(indent int, text string) []string {
	var rows []string
	row := ""
	for _, word := range strings.Fields(text) {
		if row != "" && p.width > 0 && indent+utf8.RuneCountInString(row+word) >= p.width {
			rows, row = append(rows, strings.TrimSpace(row)), ""
		}
		row += word + " "
	}
	return append(rows, strings.TrimSpace(row))
}

func (p *printer) prose(indent int, text string) {
	for _, row := range p.wrap(indent, text) {
		p.line("%*s%s", indent, "", row)
	}
}

func (p *printer) colouredProse(c colour, format string, args ...any) {
	for _, row := range p.wrap(0, fmt.Sprintf(format, args...)) {
		p.line("%s", p.paint(c, "%s", row))
	}
}

var severityColours = map[finding.Severity]colour{finding.Error: red, finding.Warning: yellow, finding.Info: faint}

// finding prints a finding about a subject, which may be empty.
func (p *printer) finding(f finding.Finding, subject string, withAdvice bool) {
	const indent = 11
	p.line("  %s  %s  %s", p.paint(severityColours[f.Severity], "%-7s", f.Severity), p.paint(bold, "%s", f.Code), subject)
	p.prose(indent, f.Summary())
	if f.Address != "" {
		p.line("%*s%s", indent, "", p.paint(faint, "at %s", f.Address))
	}
	if withAdvice {
		p.prose(indent, "→ "+f.Advice())
	}
}

// progress keeps one line on standard error up to date, if that is a terminal. An empty text clears it.
func progress(doing string) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return
	}
	if doing != "" {
		doing = strings.ToUpper(doing[:1]) + doing[1:] + "…"
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", doing)
}
