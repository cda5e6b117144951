package store

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/bradfitz/gomemcache/memcache"
)

// pieceSize leaves room for the key and header within memcached's default item size of 1 MiB.
const pieceSize = 1_000_000

// memcached keeps a long value in the items KEY, KEY#1, KEY#2 and so on, up to one that is shorter than pieceSize.
// The first item's flags hold the value's CRC-32, so that pieces of different values are never joined.
// The client takes no context, so networkTimeout bounds each of its calls.
type memcached struct {
	client *memcache.Client
	prefix string
}

func openMemcached(u *url.URL, scope string) (Store, error) {
	if u.Hostname() == "" || strings.Contains(u.Host, ",") || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the store's URL must have the form memcached://HOST[:PORT]")
	}
	client := memcache.NewFromSelector(server(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "11211"))))
	client.Timeout = networkTimeout
	return &memcached{client: client, prefix: "swarmvitals:" + scope + ":"}, nil
}

// server is a host:port that is resolved on every dial. The client's own list resolves it only at the start.
type server string

func (s server) PickServer(string) (net.Addr, error) { return s, nil }
func (s server) Each(f func(net.Addr) error) error   { return f(s) }
func (s server) Network() string                     { return "tcp" }
func (s server) String() string                      { return string(s) }

func (m *memcached) key(name string, piece int) string {
	if piece == 0 {
		return m.prefix + name
	}
	return m.prefix + name + "#" + strconv.Itoa(piece)
}

func (m *memcached) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	var value []byte
	var checksum uint32
	for piece := 0; ctx.Err() == nil; piece++ {
		item, err := m.client.Get(m.key(name, piece))
		if errors.Is(err, memcache.ErrCacheMiss) {
			return nil, ErrMiss
		} else if err != nil {
			return nil, err
		}
		if piece == 0 {
			checksum = item.Flags
		}
		value = append(value, item.Value...)
		switch {
		case len(value) > limit:
			return nil, ErrTooLarge
		case len(item.Value) == pieceSize:
		case piece > 0 && crc32.ChecksumIEEE(value) != checksum:
			return nil, ErrMiss
		default:
			return value, nil
		}
	}
	return nil, ctx.Err()
}

func (m *memcached) Put(ctx context.Context, name string, value []byte) error {
	checksum := crc32.ChecksumIEEE(value)
	for piece := 0; piece*pieceSize <= len(value); piece++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		rest := value[piece*pieceSize:]
		if err := m.client.Set(&memcache.Item{Key: m.key(name, piece), Value: rest[:min(len(rest), pieceSize)], Flags: checksum}); err != nil {
			return err
		}
	}
	return nil
}

func (m *memcached) Update(_ context.Context, name string, change func([]byte) ([]byte, error)) error {
	write := m.client.CompareAndSwap
	item, err := m.client.Get(m.key(name, 0))
	if errors.Is(err, memcache.ErrCacheMiss) {
		item, write = &memcache.Item{Key: m.key(name, 0)}, m.client.Add
	} else if err != nil {
		return err
	}
	if len(item.Value) > updateLimit {
		item.Value = nil
	}
	if item.Value, err = change(item.Value); err != nil {
		return err
	}
	err = write(item)
	if errors.Is(err, memcache.ErrCASConflict) || errors.Is(err, memcache.ErrNotStored) || errors.Is(err, memcache.ErrCacheMiss) {
		return ErrConflict
	}
	return err
}

// Remove stops at a piece that was evicted, and leaves any later ones to be evicted too.
func (m *memcached) Remove(ctx context.Context, name string) error {
	for piece := 0; ctx.Err() == nil; piece++ {
		if err := m.client.Delete(m.key(name, piece)); errors.Is(err, memcache.ErrCacheMiss) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (m *memcached) Close() error { return m.client.Close() }
