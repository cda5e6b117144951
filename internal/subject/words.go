package subject

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// DescribeTime puts a moment into a sentence.
func DescribeTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// DescribeDuration puts a length of time into a sentence, in its two largest units: "45 s", "12 min" or "2 h 5 min".
func DescribeDuration(d time.Duration) string {
	const day = 24 * time.Hour
	large, largeName, small, smallName := time.Minute, "min", time.Second, "s"
	switch d = d.Round(time.Second); {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d >= 2*day:
		large, largeName, small, smallName = day, "days", time.Hour, "h"
	case d >= time.Hour:
		large, largeName, small, smallName = time.Hour, "h", time.Minute, "min"
	}
	if rest := d % large / small; rest > 0 {
		return fmt.Sprintf("%d %s %d %s", d/large, largeName, rest, smallName)
	}
	return fmt.Sprintf("%d %s", d/large, largeName)
}

// Distinct joins lists of names, and keeps the first spelling of each. Names match in any letter case.
func Distinct(lists ...[]string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(name string) bool {
		name = strings.ToLower(name)
		again := seen[name]
		seen[name] = true
		return again
	})
}
