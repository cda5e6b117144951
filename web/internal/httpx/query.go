package httpx

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Query returns a query parameter without the spaces around it.
func Query(r *http.Request, name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }

// QueryInt returns a query parameter that is a whole number within bounds, or otherwise if it is not given.
func QueryInt(r *http.Request, name string, least, most, otherwise int) (int, error) {
	typed := Query(r, name)
	if typed == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(typed)
	if err != nil || n < least || n > most {
		return 0, Refuse(http.StatusBadRequest, "That is no value of %s. It must be a whole number from %d to %d.", name, least, most)
	}
	return n, nil
}

// SplitList returns the items of a list that is repeated, or separated by commas or white space.
func SplitList(typed []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(typed, " "), ",", " "))
}

// TimeForms says, for a message or a document, what ParseTime reads.
const TimeForms = "a time such as 2026-01-31T03:10:00Z or 2026-01-31 (UTC unless it says otherwise), Unix seconds, or an age such as 90m or 7d"

// ParseTime reads TimeForms. Empty text is the zero time.
func ParseTime(typed string) (t time.Time, ok bool) {
	const latest = 1e11 // seconds; a later time was meant as milliseconds
	if typed == "" {
		return t, true
	}
	if seconds, err := strconv.ParseFloat(typed, 64); err == nil {
		return time.UnixMilli(int64(seconds * 1000)), seconds >= 0 && seconds < latest
	}
	age := strings.ToLower(typed)
	if days, err := strconv.ParseUint(strings.TrimSuffix(age, "d"), 10, 16); err == nil {
		age = fmt.Sprint(24*days, "h")
	}
	if duration, err := time.ParseDuration(age); err == nil {
		return time.Now().Add(-duration.Abs()), true
	}
	// A space after the date stands for T, and a later one for the + that a query turns into a space.
	text := strings.ToUpper(typed)
	if date, clock, _ := strings.Cut(text, " "); len(date) == len(time.DateOnly) && clock != "" {
		text = date + "T" + clock
	}
	text = strings.ReplaceAll(text, " ", "+")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return t, false
}
