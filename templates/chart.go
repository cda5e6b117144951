package templates

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/event"
	"github.com/swarmvitals/swarmvitals/internal/history"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// Chart is one figure over time.
type Chart struct {
	Title    string
	From, To time.Time
	Step     time.Duration
	// Points are the oldest first. A step without one was not observed.
	Points []Point
	// Now is the current value, or nil if there is none.
	Now *float64
}

// Point is a Chart's value for the step that starts at Time.
type Point struct {
	Time  time.Time
	Value float64
}

// A chart is drawn in a box of this size, which the browser stretches.
const chartWidth, chartHeight = 1000, 100

// top returns the end of the chart's scale: a round number that no point exceeds.
func (c Chart) top() float64 {
	highest := c.highest()
	if highest <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(highest)))
	if highest < 3*unit && unit > 1 {
		unit /= 2
	}
	return min((math.Floor(highest/unit)+1)*unit, math.MaxFloat64)
}

func (c Chart) highest() float64 { return slices.MaxFunc(c.Points, byValue).Value }

func (c Chart) lowest() float64 { return slices.MinFunc(c.Points, byValue).Value }

func byValue(a, b Point) int { return cmp.Compare(a.Value, b.Value) }

func (c Chart) x(t time.Time) float64 {
	return min(max(float64(t.Sub(c.From))/float64(c.To.Sub(c.From)), 0), 1) * chartWidth
}

// paths returns the outline of the chart and the area beneath it. Both break off where nothing was observed.
func (c Chart) paths() (line, area string) {
	var lines, areas, run strings.Builder
	top, startX, lastY := c.top(), 0.0, ""
	for i, point := range c.Points {
		y, end := fmt.Sprintf("%.1f", chartHeight*(1-point.Value/top)), point.Time.Add(c.Step)
		switch {
		case run.Len() == 0:
			startX = c.x(point.Time)
			fmt.Fprintf(&run, "M%.1f %s", startX, y)
		case y != lastY:
			fmt.Fprintf(&run, "H%.1fV%s", c.x(point.Time), y)
		}
		if lastY = y; i+1 == len(c.Points) || c.Points[i+1].Time.After(end) {
			fmt.Fprintf(&run, "H%.1f", c.x(end))
			lines.WriteString(run.String())
			fmt.Fprintf(&areas, "%sV%dH%.1fZ", run.String(), chartHeight, startX)
			run.Reset()
		}
	}
	return lines.String(), areas.String()
}

// readings lists the value of each step from the first point's, and nothing for a gap, for the script to show under the pointer.
func (c Chart) readings() string {
	var list strings.Builder
	for i, point := range c.Points {
		if i > 0 {
			list.WriteString(strings.Repeat(" ", int(point.Time.Sub(c.Points[i-1].Time)/c.Step)))
		}
		list.WriteString(number(point.Value))
	}
	return list.String()
}

// uptimeShare rounds down, so that only a clean record shows as 100%.
func uptimeShare(b history.Bucket) string {
	ratio, known := b.Ratio()
	if !known {
		return "Unknown"
	}
	return fmt.Sprintf("%g%%", math.Floor(ratio*1e4)/100)
}

// observed is the time that an uptime is a share of.
func observed(b history.Bucket) time.Duration {
	return (b.Up + b.Down + time.Second - 1).Truncate(time.Second)
}

// uptimeWords says how a span of time was spent.
func uptimeWords(b history.Bucket) string {
	if b.Up+b.Down == 0 {
		return "not observed"
	}
	if b.Unknown < (b.Up+b.Down)/500 { // the moments since the last crawl
		b.Unknown = 0
	}
	var parts []string
	for i, d := range []time.Duration{b.Up, b.Down, b.Unknown} {
		if d >= time.Second {
			parts = append(parts, duration(d.Round(time.Second))+[]string{" up", " down", " unknown"}[i])
		}
	}
	if b.Planned >= time.Second {
		parts = append(parts, duration(b.Planned.Round(time.Second))+" of the downtime planned")
	}
	return strings.Join(parts, ", ")
}

func shortMoment(t time.Time) string { return t.UTC().Format("2 Jan 15:04") }

var windowNames = map[history.Window]string{history.Day: "24 hours", history.Week: "7 days", history.Month: "30 days", history.Quarter: "90 days"}

// kindName names a choice of the filter by kind: one kind, several, or all those of a source.
func kindName(kind string) string {
	if kind == string(subject.Swarm) || kind == string(subject.Fleet) {
		return "Any of the " + kind
	}
	return capital(strings.NewReplacer("_", " ", ",", ", ").Replace(kind))
}

func eventMark(e event.Told) mark {
	switch name := kindName(string(e.Kind)); e.Tone {
	case subject.Bad:
		return failed(name)
	case subject.Good:
		return good(name)
	case subject.Arrival:
		return mark{"ok", "plus", name}
	case subject.Departure:
		return gone(name)
	case subject.Move:
		return mark{"busy", "move", name}
	case subject.Doubt:
		return risky(name)
	case subject.Waiting:
		return pending(name)
	default:
		return notice(name)
	}
}
