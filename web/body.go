package web

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
)

const (
	typeHTML = "text/html; charset=utf-8"
	typeJSON = "application/json"
	typeSVG  = "image/svg+xml"
	typeText = "text/plain; charset=utf-8"
)

// minCompressed is the size below which a body fits in one packet anyway.
const minCompressed = 1024

var (
	revalidate     = []string{"no-cache"}
	acceptEncoding = []string{"Accept-Encoding"}
	gzipEncoding   = []string{"gzip"}
)

// body is a finished reply that can be served many times, with an ETag, without allocating.
// It is compressed when a client first asks for that.
type body struct {
	contentType []string
	// hash identifies the content.
	hash       string
	plain      encoded
	compressed func() encoded
}

type encoded struct {
	content      []byte
	etag, length []string
}

func newBody(contentType string, content []byte) *body {
	sum := sha256.Sum256(content)
	hash := hex.EncodeToString(sum[:10])
	encode := func(content []byte, suffix string) encoded {
		return encoded{content, []string{`"` + hash + suffix + `"`}, []string{strconv.Itoa(len(content))}}
	}
	return &body{
		contentType: []string{contentType},
		hash:        hash,
		plain:       encode(content, ""),
		compressed:  sync.OnceValue(func() encoded { return encode(compress(content), "-gzip") }),
	}
}

// ServeHTTP has clients revalidate the body at every use, unless the caller has set Cache-Control.
func (b *body) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := b.plain
	zipped := len(reply.content) >= minCompressed && acceptsGzip(r)
	if zipped {
		reply = b.compressed()
	}
	header := w.Header()
	header["Etag"], header["Vary"] = reply.etag, acceptEncoding
	if header["Cache-Control"] == nil {
		header["Cache-Control"] = revalidate
	}
	for _, known := range r.Header["If-None-Match"] {
		if known == "*" || strings.Contains(known, b.hash) { // proxies weaken and rewrite what surrounds the hash
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	header["Content-Type"], header["Content-Length"] = b.contentType, reply.length
	if zipped {
		header["Content-Encoding"] = gzipEncoding
	}
	if r.Method != http.MethodHead {
		_, _ = w.Write(reply.content) // a client that has left needs no answer
	}
}

func acceptsGzip(r *http.Request) bool {
	for _, list := range r.Header["Accept-Encoding"] {
		for item := range strings.SplitSeq(list, ",") {
			if coding, weight, _ := strings.Cut(item, ";"); strings.EqualFold(strings.TrimSpace(coding), "gzip") {
				return weight == "" || strings.ContainsAny(weight, "123456789")
			}
		}
	}
	return false
}

var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(content []byte) []byte {
	var out bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&out)
	_, _ = compressor.Write(content) // a Buffer takes everything
	_ = compressor.Close()
	return out.Bytes()
}

// bodies keeps the replies that depend on one publication alone. The zero value is ready for use.
type bodies struct {
	mu    sync.Mutex
	slots map[bodyKey]*slot
}

// bodyKey names a kept reply. Its name must come from a report, never from a visitor, so that their number is bounded.
type bodyKey struct{ route, name string }

type slot struct {
	rendering sync.Mutex
	body      atomic.Pointer[body]
}

// body returns the reply kept under key, and renders it if this is the first call. A failure is not kept.
func (b *bodies) body(key bodyKey, contentType string, render func(io.Writer) error) (*body, error) {
	kept := b.slot(key)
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
		kept.body.Store(newBody(contentType, bytes.Clone(content.Bytes())))
	}
	return kept.body.Load(), nil
}

func (b *bodies) slot(key bodyKey) *slot {
	b.mu.Lock()
	defer b.mu.Unlock()
	kept := b.slots[key]
	if kept == nil {
		if b.slots == nil {
			b.slots = map[bodyKey]*slot{}
		}
		kept = new(slot)
		b.slots[key] = kept
	}
	return kept
}

// serve answers with the reply kept under key. If it returns an error, it has written nothing.
func (b *bodies) serve(w http.ResponseWriter, r *http.Request, key bodyKey, contentType string, render func(io.Writer) error) error {
	reply, err := b.body(key, contentType, render)
	if err == nil {
		reply.ServeHTTP(w, r)
	}
	return err
}

// serveJSON is serve for a JSON value.
func (b *bodies) serveJSON(w http.ResponseWriter, r *http.Request, key bodyKey, value func() any) error {
	return b.serve(w, r, key, typeJSON, func(out io.Writer) error { return json.NewEncoder(out).Encode(value()) })
}

// writeJSON answers with a value that is true of this request only.
func writeJSON(w http.ResponseWriter, status int, contentType string, value any) error {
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
