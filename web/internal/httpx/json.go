package httpx

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// ReadJSON decodes a request's body, and refuses unknown keys if strict is set. form shows a caller what is expected.
// It ignores Content-Type, which curl -d gets wrong.
func ReadJSON(w http.ResponseWriter, r *http.Request, into any, strict bool, form string) error {
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return Refuse(http.StatusRequestEntityTooLarge, "The body is over the limit of %d MiB.", MaxRequestBody>>20)
	}
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	if err != nil || !json.Valid(content) {
		return Refuse(http.StatusBadRequest, "The body must be JSON of the form %s.", form)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Refuse(http.StatusBadRequest, "The body must be JSON of the form %s. It has the wrong type at %.40q.", form, wrong.Field)
	} else if err != nil {
		return Refuse(http.StatusBadRequest, "The body must be JSON of the form %s. It has the %.60s.", form, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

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
