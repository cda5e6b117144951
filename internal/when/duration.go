// Package when reads the times and lengths of time that people type. It takes every form that the product prints.
package when

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

const day = 24 * time.Hour

var errDuration = errors.New("it must be a length of time with its unit, such as 30s, 5m, 1d12h or 90d")

// amount matches the first number and unit of a length of time, and what joins them to the next.
var amount = regexp.MustCompile(`^(\d{1,3}(?:,\d{3})+|\d+\.?\d*|\.\d+) ?(\pL+)(?:,? and |, ?| )?`)

var units = []struct {
	names  string
	length time.Duration
}{
	{"ns", time.Nanosecond},
	{"us µs μs", time.Microsecond},
	{"ms", time.Millisecond},
	{"s sec secs second seconds", time.Second},
	{"m min mins minute minutes", time.Minute},
	{"h hr hrs hour hours", time.Hour},
	{"d day days", day},
	{"w week weeks", 7 * day},
}

// Duration reads a length of time such as 90s, 1d12h, "2 h 5 min" or "1.5 days". It is never negative.
// The error goes on from a mention of the text.
func Duration(typed string) (time.Duration, error) {
	text := strings.TrimPrefix(tidy(typed), "+")
	if text == "0" {
		return 0, nil
	}
	var sum time.Duration
	for {
		match := amount.FindStringSubmatch(text)
		if match == nil {
			return 0, errDuration
		}
		part, ok := multiply(strings.ReplaceAll(match[1], ",", ""), unitOf(match[2]))
		if !ok || part > math.MaxInt64-sum {
			return 0, errDuration
		}
		sum += part
		text = text[len(match[0]):]
		if text == "" {
			return sum, nil
		}
	}
}

// unitOf returns zero for a word that is no unit.
func unitOf(word string) time.Duration {
	for _, unit := range units {
		if strings.Contains(" "+unit.names+" ", " "+word+" ") {
			return unit.length
		}
	}
	return 0
}

// multiply reads a decimal number of some unit without the rounding of a float.
func multiply(number string, unit time.Duration) (product time.Duration, ok bool) {
	if unit == 0 {
		return 0, false
	}
	if unit < time.Second {
		product, err := time.ParseDuration(number + strings.TrimPrefix(unit.String(), "1"))
		return product, err == nil
	}
	unscaled, err := time.ParseDuration(number + "s")
	factor := unit / time.Second
	return unscaled * factor, err == nil && unscaled <= math.MaxInt64/factor
}

// tidy leaves out letter case, stray spaces and what cannot be seen.
func tidy(typed string) string { return strings.ToLower(sanitize.Words(typed)) }
