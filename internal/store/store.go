// Package store keeps named values in a folder, Redis, a Redis Cluster, S3 or memcached.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// The outcomes that are not a fault of the store.
var (
	ErrMiss     = errors.New("not in the store")
	ErrTooLarge = errors.New("larger than the limit")
	ErrConflict = errors.New("changed by another writer")
)

const (
	// updateLimit is the size of the largest value that Update passes on.
	updateLimit = 64 << 10
	// maxScope keeps a key with the escaped swarm name within the 250 bytes that memcached allows.
	maxScope = 180
	// attempts is how often a client tries one call.
	attempts = 2
	// networkTimeout bounds a dial, and the wait for a reply.
	networkTimeout = 3 * time.Second
)

// Store holds the values of one swarm, and is safe for concurrent use.
// A name is made of letters, digits, dots and hyphens, and starts with a letter or digit.
type Store interface {
	// Get returns a whole value of at most limit bytes, ErrMiss or ErrTooLarge.
	Get(ctx context.Context, name string, limit int) ([]byte, error)
	// Put sets a value. A Get in the meantime gives the old value, the new one or a miss.
	Put(ctx context.Context, name string, value []byte) error
	// Update replaces a small value with what change makes of it. If the value has changed in the
	// meantime, however long that was, it writes nothing and returns ErrConflict.
	// change gets nil for a value that is missing or over 64 KiB, and its error is returned.
	Update(ctx context.Context, name string, change func(old []byte) ([]byte, error)) error
	// Remove removes a value, if there is one.
	Remove(ctx context.Context, name string) error
	io.Closer
}

const kinds = "a folder, or a URL that starts with redis://, rediss://, redis+cluster://, rediss+cluster://, s3:// or memcached://"

var (
	schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)
	// A colon before any slash is a mistyped URL or a bare host:port far more often than a folder, and so is a scheme alone.
	almostURL = regexp.MustCompile(`^[^/]*:|(?i)^(rediss?(\+cluster)?|s3|memcached)$`)
)

// Open returns the store at a folder's path or a URL. It contacts no server, so it succeeds while
// the store is down. Its errors never quote a password.
func Open(location, swarm string) (Store, error) {
	location = strings.TrimSpace(location)
	scope := url.QueryEscape(swarm)
	if strings.Trim(scope, ".") == "" || len(scope) > maxScope {
		return nil, fmt.Errorf("the swarm name %q cannot name data in a store; use a short word", swarm)
	}
	if !schemePattern.MatchString(location) {
		if location == "" || almostURL.MatchString(location) {
			return nil, errors.New("the store must be " + kinds)
		}
		return openFolder(location, scope), nil
	}
	// A raw /, ? or # in a password moves the rest of it to where clients quote it in their errors.
	u, err := url.Parse(location)
	if err != nil || (u.Scheme != "file" && strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@")) {
		return nil, errors.New("the store's URL is malformed; check its host and port, and percent-encode any / ? # % or space in its password")
	}
	switch u.Scheme {
	case "file":
		if u.Host != "" || u.Path == "" {
			return nil, errors.New("the store's file URL must have the form file:///PATH")
		}
		return openFolder(u.Path, scope), nil
	case "redis", "rediss":
		return openRedis(u, scope)
	case "redis+cluster", "rediss+cluster":
		return openRedisCluster(u, scope)
	case "s3":
		return openS3(u, scope)
	case "memcached":
		return openMemcached(u, scope)
	}
	return nil, fmt.Errorf("the store's scheme %q is unknown; give %s", u.Scheme, kinds)
}

// Check refuses a location that Open would, unless it is empty or only lacks the keys for S3, which the environment holds.
func Check(location string) error {
	if location == "" {
		return nil
	}
	opened, err := Open(location, "check")
	switch {
	case errors.Is(err, errNoS3Keys):
		return nil
	case err != nil:
		return err
	}
	return opened.Close()
}

// readUpTo reads a value whose size is known before any of it is read.
func readUpTo(r io.Reader, size int64, limit int) ([]byte, error) {
	if size < 0 || size > int64(limit) {
		return nil, ErrTooLarge
	}
	value := make([]byte, size)
	if _, err := io.ReadFull(r, value); err != nil {
		return nil, err
	}
	return value, nil
}

// absent reports whether Update treats the outcome of a read as no value.
func absent(err error) bool { return errors.Is(err, ErrMiss) || errors.Is(err, ErrTooLarge) }
