package httpx

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// Cache keeps the replies that depend on one publication alone. The zero value is ready for use.
type Cache struct {
	mu    sync.Mutex
	slots map[Key]*slot
}

// Key names a kept reply. Its Name must come from a report, never from a visitor, so that their number is bounded.
type Key struct{ Route, Name string }

type slot struct {
	rendering sync.Mutex
	body      atomic.Pointer[Body]
}

// Body returns the reply kept under key, and renders it if this is the first call. A failure is not kept.
func (c *Cache) Body(key Key, contentType string, render func(io.Writer) error) (*Body, error) {
	kept := c.slot(key)
	if done := kept.body.Load(); done != nil {
		return done, nil
	}
	kept.rendering.Lock()
	defer kept.rendering.Unlock()
	if kept.body.Load() == nil {
		var content bytes.Buffer
		if err := render(&content); err != nil {
			return nil, err
		}
		kept.body.Store(NewBody(contentType, bytes.Clone(content.Bytes())))
	}
	return kept.body.Load(), nil
}

// Kept returns the reply kept under key, or nil.
func (c *Cache) Kept(key Key) *Body { return c.slot(key).body.Load() }

func (c *Cache) slot(key Key) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := c.slots[key]
	if kept == nil {
		if c.slots == nil {
			c.slots = map[Key]*slot{}
		}
		kept = new(slot)
		c.slots[key] = kept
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
