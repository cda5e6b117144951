package announce

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/net/wire"
)

// fields is a record's map while it is being read. err is the first bad field.
type fields struct {
	unread map[string]any
	err    error
}

// field takes one optional field out of f. It returns nil if the field is absent, nil or bad.
func field[T any](f *fields, name string, as func(any) (T, error)) *T {
	raw := f.unread[name]
	delete(f.unread, name)
	if raw == nil || f.err != nil {
		return nil
	}
	value, err := as(raw)
	if err != nil {
		f.err = fmt.Errorf("%s: %w", name, err)
		return nil
	}
	return &value
}

func notA(value any, wanted string) error { return fmt.Errorf("%s is not %s", quote(value), wanted) }

// asNumber takes integers too, for the sake of forks in other languages.
func asNumber(value any) (float64, bool) {
	if n, ok := value.(int64); ok {
		return float64(n), true
	}
	n, ok := value.(float64)
	return n, ok
}

func asRate(value any) (float64, error) {
	if n, ok := asNumber(value); ok && n >= 0 && !math.IsInf(n, 0) {
		return n, nil
	}
	return 0, notA(value, "a finite number of 0 or more")
}

func asCount(value any) (int64, error) {
	if n, ok := value.(int64); ok && n >= 0 {
		return n, nil
	}
	return 0, notA(value, "an integer of 0 or more")
}

func asBool(value any) (bool, error) {
	if b, ok := value.(bool); ok {
		return b, nil
	}
	return false, notA(value, "true or false")
}

func asText(value any) (string, error) {
	if s, ok := value.(string); ok {
		return validText(s), nil
	}
	return "", notA(value, "text")
}

func asTexts(value any) ([]string, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, notA(value, "a list")
	}
	texts := make([]string, len(list))
	for i, item := range list {
		var err error
		if texts[i], err = asText(item); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

func asPings(value any) (map[string]float64, error) {
	raw, ok := value.(map[string]any)
	if !ok {
		return nil, notA(value, "a map")
	}
	pings := make(map[string]float64, len(raw))
	for _, id := range slices.Sorted(maps.Keys(raw)) { // sorted, so that the error is always the same one
		seconds, ok := asNumber(raw[id])
		if !ok || seconds < 0 || math.IsNaN(seconds) {
			return nil, notA(raw[id], "a time of 0 or more")
		}
		pings[validText(id)] = seconds
	}
	return pings, nil
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// quote prints the start of a value, for an error.
func quote(value any) string {
	if s, ok := value.(string); ok {
		return fmt.Sprintf("%.40q", s)
	}
	return fmt.Sprintf("%.40s", display(value))
}

// display prints a value of any type for people.
func display(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return validText(v)
	case []byte:
		return strconv.Itoa(len(v)) + " bytes"
	case wire.Opaque:
		return strconv.Itoa(len(v.Body)) + " bytes"
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = display(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		var items []string
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, validText(name)+": "+display(v[name]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	default:
		return fmt.Sprint(v)
	}
}
