package httpx

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxRecent is how many values a Cache keeps under keys that visitors chose.
const maxRecent = 32

// Cache keeps the replies and other values that depend on one publication alone. The zero value is ready for use.
type Cache struct {
	mu     sync.Mutex
	slots  map[Key]*slot
	recent *lru.Cache[Key, *slot]
}

// Key names a kept value. Its Name must come from a report, never from a visitor, so that their number is bounded.
// What a visitor chose goes in Query, and only the most recent of those are kept.
type Key struct{ Route, Name, Query string }

type slot struct {
	making sync.Mutex
	value  atomic.Value
}

// Keep returns the value kept under key, and makes it if this is the first call. A failure is not kept.
func Keep[T any](c *Cache, key Key, build func() (T, error)) (T, error) {
	kept := c.slot(key)
	if value, made := kept.value.Load().(T); made {
		return value, nil
	}
	kept.making.Lock()
	defer kept.making.Unlock()
	if value, made := kept.value.Load().(T); made {
		return value, nil
	}
	value, err := build()
	if err == nil {
		kept.value.Store(value)
	}
	return value, err
}

// Body is Keep for a reply.
func (c *Cache) Body(key Key, contentType string, render func(io.Writer) error) (*Body, error) {
	return Keep(c, key, func() (*Body, error) {
		var content bytes.Buffer
		if err := render(&content); err != nil {
			return nil, err
		}
		return NewBody(contentType, bytes.Clone(content.Bytes())), nil
	})
}

// Kept returns the reply kept under key, or nil.
func (c *Cache) Kept(key Key) *Body {
	body, _ := c.slot(key).value.Load().(*Body)
	return body
}

func (c *Cache) slot(key Key) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = map[Key]*slot{}
		c.recent, _ = lru.New[Key, *slot](maxRecent) // it refuses only a size below 1
	}
	if key.Query == "" {
		if c.slots[key] == nil {
			c.slots[key] = new(slot)
		}
		return c.slots[key]
	}
	kept, known := c.recent.Get(key)
	if !known {
		kept = new(slot)
		c.recent.Add(key, kept)
	}
	return kept
}

// Serve answers with the reply kept under key. If it returns an error, it has written nothing.
func (c *Cache) Serve(w http.ResponseWriter, r *http.Request, key Key, contentType string, render func(io.Writer) error) error {
	reply, err := c.Body(key, contentType, render)
	if err == nil {
		reply.ServeHTTP(w, r)
	}
	return err
}

// ServeJSON is Serve for a JSON value.
func (c *Cache) ServeJSON(w http.ResponseWriter, r *http.Request, key Key, value func() any) error {
	return c.Serve(w, r, key, TypeJSON, func(out io.Writer) error { return json.NewEncoder(out).Encode(value()) })
}
