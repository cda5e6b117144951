package httpx

import (
	"encoding/json"
	"net/http"
	"time"
)

// WriteJSON answers with a value that is true of this request only.
func WriteJSON(w http.ResponseWriter, status int, contentType string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(content, '\n')) // a client that has left needs no answer
	return nil
}

// ServeJSON answers with a JSON value that is not worth keeping.
func ServeJSON(w http.ResponseWriter, r *http.Request, value any) error {
	return new(Cache).ServeJSON(w, r, Key{}, func() any { return value })
}

// Each converts a list. The result is never nil, so it is never null in JSON.
func Each[From, To any](items []From, convert func(*From) To) []To {
	out := make([]To, len(items))
	for i := range items {
		out[i] = convert(&items[i])
	}
	return out
}

// List returns items, or an empty list in place of nil.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// SecondsOrNull returns nil for no time at all.
func SecondsOrNull(d time.Duration) *float64 {
	if d == 0 {
		return nil
	}
	return new(d.Seconds())
}

// TimeOrNull returns the time in UTC, or nil for the zero time.
func TimeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
