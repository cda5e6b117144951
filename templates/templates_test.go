package templates

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/history"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		name, label string
		linked      bool
	}{
		{" rig 1\n", "rig 1", false},
		{"https://lab.example.org/", "lab.example.org", true},
		{"HTTP://example.org/a", "example.org/a", true},
		{"javascript://example.org/%0aalert(1)", "javascript://example.org/%0aalert(1)", false},
		{"https://good.example.org@example.org", "https://good.example.org@example.org", false},
		{"https://example.org/\u202e", "https://example.org/\uFFFD", false},
		{"https://", "https://", false},
		{"a\x1b[0m\u2028b", "a\uFFFD[0m b", false},
		{strings.Repeat("é", 64), strings.Repeat("é", 64), false},
		{strings.Repeat("é", 65), strings.Repeat("é", 63) + "…", false},
	} {
		if label, linked := Label(c.name), webAddress(c.name) != ""; label != c.label || linked != c.linked {
			t.Errorf("%q is shown as %q, linked %t; want %q, %t", c.name, label, linked, c.label, c.linked)
		}
	}
}

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{number(0), "0"}, {number(0.654), "0.65"}, {number(12.34), "12.3"}, {number(99.99), "100"}, {number(1234567.8), "1,234,568"},
		{number(-5), "−5"}, {number(math.MaxFloat64), "1.8e+308"},
		{roundTrip(0.04321), "43.2 ms"}, {roundTrip(7), "7 s"}, {roundTrip(math.Inf(1)), "failed"},
		{duration(90 * time.Second), "90 s"}, {duration(45 * time.Minute), "45 min"}, {duration(60 * time.Hour), "2.5 days"},
		{uptimeShare(history.Bucket{Up: 30 * 24 * time.Hour, Down: time.Second}), "99.99%"},
		{uptimeShare(history.Bucket{Up: 29, Down: 71}), "29%"},
		{uptimeShare(history.Bucket{Up: time.Minute, Unknown: time.Hour}), "100%"},
		{uptimeShare(history.Bucket{Unknown: time.Hour}), "Unknown"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestChartBreaksOffWhereNothingWasObserved(t *testing.T) {
	at := func(hour int64) time.Time { return time.Unix(3600*hour, 0) }
	c := Chart{From: at(0), To: at(10), Step: time.Hour, Points: []Point{{at(0), 4}, {at(1), 4}, {at(2), 0}, {at(5), 1}}}
	if line, _ := c.paths(); line != "M0.0 20.0H200.0V100.0H300.0M500.0 80.0H600.0" {
		t.Errorf("line = %s", line)
	}
	if got := c.readings(); got != "4 4 0   1" {
		t.Errorf("readings = %q; want two empty steps", got)
	}
}

func TestCutPhraseSkipsPartsOfWords(t *testing.T) {
	if before, after, found := cutPhrase("a banana has a.", "a"); before != "" || after != " banana has a." || !found {
		t.Errorf("cut into %q and %q", before, after)
	}
	if before, after, found := cutPhrase("Server left lef.", "lef"); before != "Server left " || after != "." || !found {
		t.Errorf("cut into %q and %q", before, after)
	}
}
