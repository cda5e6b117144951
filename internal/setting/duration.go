package setting

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	leadingDays = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d`)
	unitWords   = strings.NewReplacer(
		"days", "d", "day", "d", "hours", "h", "hour", "h", "minutes", "m", "minute", "m", "mins", "m", "min", "m",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s", " ", "")
)

// ParseDuration takes Go's durations, and also days, spaces and the units as words.
func ParseDuration(s string) (time.Duration, error) {
	s = unitWords.Replace(strings.ToLower(s))
	var days float64
	if match := leadingDays.FindStringSubmatch(s); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		s = "0s" + s[len(match[0]):]
	}
	d, err := time.ParseDuration(s)
	if d += time.Duration(days * float64(24*time.Hour)); err != nil || d < 0 {
		return 0, errors.New("it must be a length of time with its unit, such as 30s, 5m, 24h or 90d")
	}
	return d, nil
}
