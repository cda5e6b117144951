package when

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const moments = "a time such as 2026-01-31T03:10:00Z or 2026-01-31 (UTC unless it says otherwise), Unix seconds"

// What Past and Future read, for a message or a document.
const (
	PastForms   = moments + ", or an age such as 90m or 7d"
	FutureForms = moments + ", or a wait such as 2h"
)

// Past reads a time for a question about what has happened. A length of time is an age, and a time without its day
// or year is the last such. Empty text is the zero time. The error goes on from a mention of the text.
func Past(typed string, now time.Time) (time.Time, error) {
	if t, ok := read(tidy(typed), now.UTC(), backwards); ok {
		return t, nil
	}
	return time.Time{}, errors.New("it must be " + PastForms)
}

// Future is Past for a plan: a length of time is a wait, and a time without its day or year is the next such.
func Future(typed string, now time.Time) (time.Time, error) {
	if t, ok := read(tidy(typed), now.UTC(), forwards); ok {
		return t, nil
	}
	return time.Time{}, errors.New("it must be " + FutureForms)
}

// direction is the way to go from now, for text that does not say.
type direction int

const (
	backwards direction = -1
	forwards  direction = 1
)

func read(text string, now time.Time, way direction) (t time.Time, ok bool) {
	switch text {
	case "":
		return time.Time{}, true
	case "now", "just now":
		return now, true
	}
	if unixSeconds.MatchString(text) {
		seconds, err := strconv.ParseFloat(text, 64)
		return time.UnixMilli(int64(seconds * 1000)).UTC(), err == nil
	}
	if t, ok := relative(text, now, way); ok {
		return t, true
	}
	return calendar(text, now, way)
}

// unixSeconds leaves out the numbers that were meant as a year or a date, and those that were meant as milliseconds.
var unixSeconds = regexp.MustCompile(`^(0|\d{9,11})(\.\d+)?$`)

func relative(text string, now time.Time, way direction) (t time.Time, ok bool) {
	switch {
	case strings.HasSuffix(text, " ago"):
		text, way = strings.TrimSuffix(text, " ago"), backwards
	case strings.HasPrefix(text, "in "):
		text, way = strings.TrimPrefix(text, "in "), forwards
	case way == backwards:
		text = strings.TrimPrefix(text, "-")
	}
	length, err := Duration(text)
	return now.Add(time.Duration(way) * length), err == nil
}

var (
	// clockAtEnd splits text into its date, its time of day and its zone. A query turns the + of a zone into a space.
	clockAtEnd = regexp.MustCompile(`^(?:(.*?)(?:t| at | ))?(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?)(?: ?(?:z|utc|gmt))?(?: ?([-+ ])(\d\d):?(\d\d)?(?: [a-z]{3,5})?)?$`)
	weekday    = regexp.MustCompile(`^(mon|tue|wed|thu|fri|sat|sun)[a-z]* `)

	dateLayouts     = []string{"2006-1-2", "2006/1/2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	periodLayouts   = []string{"2006", "2006-01", "Jan 2006", "January 2006"}
	yearlessLayouts = []string{"2 Jan", "2 January", "Jan 2", "January 2"}
)

// calendar reads a date, a time of day or both. A year or a month stands for its start.
func calendar(text string, now time.Time, way direction) (t time.Time, ok bool) {
	text = weekday.ReplaceAllString(strings.ReplaceAll(text, ",", ""), "")
	date, clock, zone := strings.TrimSuffix(text, " utc"), time.Time{}, time.UTC
	if parts := clockAtEnd.FindStringSubmatch(text); parts != nil {
		date = parts[1]
		clock, ok = parseAny(parts[2], "15:04:05", "15:04")
		zone = zoneOf(parts[3], parts[4], parts[5])
		if !ok || zone == nil {
			return t, false
		}
	} else if start, ok := parseAny(date, periodLayouts...); ok {
		return start, start.Year() >= 1970
	}
	on := func(year int, month time.Month, day int) time.Time {
		return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone).UTC()
	}
	wrongSide := func(t time.Time) bool { return t.Compare(now) == -int(way) }

	if day, ok := parseAny(date, dateLayouts...); ok {
		return on(day.Date()), true
	}
	if day, ok := parseAny(date, yearlessLayouts...); ok {
		t = on(now.Year(), day.Month(), day.Day())
		if wrongSide(t) {
			t = on(now.Year()+int(way), day.Month(), day.Day())
		}
		return t, t.In(zone).Day() == day.Day() // that year may have no 29 February
	}
	t = on(now.In(zone).Date())
	if wrongSide(t) {
		t = t.AddDate(0, 0, int(way))
	}
	return t, date == ""
}

// zoneOf returns UTC for no offset, and nil for one that no place has.
func zoneOf(sign, hours, minutes string) *time.Location {
	h, _ := strconv.Atoi(hours) // the pattern admits only digits, or nothing
	m, _ := strconv.Atoi(minutes)
	if h > 14 || m > 59 {
		return nil
	}
	offset := h*3600 + m*60
	if sign == "-" {
		offset = -offset
	}
	return time.FixedZone("", offset)
}

func parseAny(text string, layouts ...string) (t time.Time, ok bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
