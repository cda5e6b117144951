package httpx

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// The content types that several surfaces use.
const (
	TypeProblem = "application/problem+json"
	TypeStream  = "text/event-stream"
	TypeHTML    = "text/html; charset=utf-8"
	TypeJSON    = "application/json"
	TypeSVG     = "image/svg+xml"
	TypeText    = "text/plain; charset=utf-8"
)

// minCompressed is the size below which a body fits in one packet anyway.
const minCompressed = 1024

var (
	revalidate   = []string{"no-cache"}
	varies       = []string{"Accept-Encoding, Authorization, Cookie"}
	gzipEncoding = []string{"gzip"}
)

// Body is a finished reply that can be served many times, with an ETag, without allocating.
// It is compressed when a client first asks for that.
type Body struct {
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

// NewBody takes over content.
func NewBody(contentType string, content []byte) *Body {
	sum := sha256.Sum256(content)
	hash := hex.EncodeToString(sum[:10])
	encode := func(content []byte, suffix string) encoded {
		return encoded{content, []string{`"` + hash + suffix + `"`}, []string{strconv.Itoa(len(content))}}
	}
	return &Body{
		contentType: []string{contentType},
		hash:        hash,
		plain:       encode(content, ""),
		compressed:  sync.OnceValue(func() encoded { return encode(compress(content), "-gzip") }),
	}
}

// ServeHTTP has clients revalidate the body at every use, unless the caller has set Cache-Control.
func (b *Body) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := b.plain
	zipped := len(reply.content) >= minCompressed && acceptsGzip(r)
	if zipped {
		reply = b.compressed()
	}
	header := w.Header()
	header["Etag"], header["Vary"] = reply.etag, varies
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

// Content returns the uncompressed bytes, which nobody may change.
func (b *Body) Content() []byte { return b.plain.content }

// Prepare does now any compression that the request will need.
func (b *Body) Prepare(r *http.Request) {
	if len(b.plain.content) >= minCompressed && acceptsGzip(r) {
		b.compressed()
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
