package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
)

func open(t *testing.T, location, swarm string) Store {
	t.Helper()
	s, err := Open(location, swarm)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(value)
	return value
}

func put(t *testing.T, s Store, name string, value []byte) {
	t.Helper()
	if err := s.Put(t.Context(), name, value); err != nil {
		t.Fatalf("Put(%s) of %d bytes: %v", name, len(value), err)
	}
}

func wantValue(t *testing.T, s Store, name string, want []byte) {
	t.Helper()
	if got, err := s.Get(t.Context(), name, len(want)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("Get(%s) = %d bytes %.20q, %v; want %d bytes %.20q", name, len(got), got, err, len(want), want)
	}
}

func wantMiss(t *testing.T, s Store) {
	t.Helper()
	if _, err := s.Get(t.Context(), "value", 8<<20); !errors.Is(err, ErrMiss) {
		t.Errorf("Get error = %v, want a miss", err)
	}
}

// conform checks the contract of Store. Each check is given two clients of one empty store.
func conform(t *testing.T, location string) {
	check := func(name string, f func(t *testing.T, s, other Store)) {
		t.Run(name, func(t *testing.T) { f(t, open(t, location, name), open(t, location, name)) })
	}

	check("values of every size come back", func(t *testing.T, s, other Store) {
		for _, size := range []int{0, 1, pieceSize - 1, pieceSize, 1 << 20, 3*pieceSize + 7, 10} {
			put(t, s, "value", noise(size))
			wantValue(t, other, "value", noise(size))
		}
	})

	check("a removed value is a miss", func(t *testing.T, s, other Store) {
		wantMiss(t, s)
		put(t, s, "value", noise(2*pieceSize))
		put(t, s, "kept", noise(3))
		for range 2 {
			if err := s.Remove(t.Context(), "value"); err != nil {
				t.Fatal(err)
			}
			wantMiss(t, other)
		}
		wantValue(t, other, "kept", noise(3))
	})

	check("a value over the limit is refused", func(t *testing.T, s, _ Store) {
		for _, size := range []int{1, 100, pieceSize + 1} {
			put(t, s, "value", noise(size))
			if _, err := s.Get(t.Context(), "value", size-1); !errors.Is(err, ErrTooLarge) {
				t.Errorf("Get of %d bytes with a limit of %d: error = %v", size, size-1, err)
			}
		}
	})

	check("swarms are apart", func(t *testing.T, s, _ Store) {
		put(t, s, "value", noise(1))
		for i, swarm := range []string{"a", "a:b", "a/b", "a b", "{a}", "../a"} {
			neighbour := open(t, location, swarm)
			wantMiss(t, neighbour)
			put(t, neighbour, "value", noise(i+2))
		}
		wantValue(t, s, "value", noise(1))
	})

	check("update sees the old value", func(t *testing.T, s, other Store) {
		appendDot := func() {
			if err := s.Update(t.Context(), "value", func(old []byte) ([]byte, error) { return append(old, '.'), nil }); err != nil {
				t.Fatal(err)
			}
		}
		appendDot()
		appendDot()
		refusal := errors.New("refused")
		if err := s.Update(t.Context(), "value", func([]byte) ([]byte, error) { return []byte("x"), refusal }); !errors.Is(err, refusal) {
			t.Errorf("Update error = %v, want that of its function", err)
		}
		wantValue(t, other, "value", []byte(".."))

		put(t, other, "value", noise(2*pieceSize))
		appendDot()
		wantValue(t, other, "value", []byte("."))
	})

	check("a late update is refused", func(t *testing.T, s, other Store) {
		overtaken := func(meanwhile func() error) {
			t.Helper()
			err := s.Update(t.Context(), "value", func([]byte) ([]byte, error) { return []byte("late"), meanwhile() })
			if !errors.Is(err, ErrConflict) {
				t.Errorf("Update error = %v, want a conflict", err)
			}
		}
		for _, winner := range []string{"created", "replaced"} {
			overtaken(func() error {
				return other.Update(t.Context(), "value", func([]byte) ([]byte, error) { return []byte(winner), nil })
			})
			wantValue(t, other, "value", []byte(winner))
		}
		overtaken(func() error { return other.Remove(t.Context(), "value") })
		wantMiss(t, other)
	})

	check("concurrent updates lose nothing", func(t *testing.T, s, other Store) {
		const each = 10
		var writers sync.WaitGroup
		for id, writer := range []Store{s, s, other} {
			writers.Go(func() {
				for done := 0; done < each; {
					err := writer.Update(t.Context(), "value", func(old []byte) ([]byte, error) { return strconv.AppendInt(bytes.Clone(old), int64(id), 10), nil })
					if err == nil {
						done++
					} else if !errors.Is(err, ErrConflict) {
						t.Error(err)
						return
					}
				}
			})
		}
		writers.Wait()
		if got, err := s.Get(t.Context(), "value", 100); len(got) != 3*each {
			t.Errorf("after %d updates of one byte, value = %q, %v", 3*each, got, err)
		}
	})

	check("values are never mixed", func(t *testing.T, s, other Store) {
		values := [][]byte{noise(pieceSize + 1), noise(pieceSize + 2)}
		written := make(chan struct{})
		go func() {
			defer close(written)
			for i := range 10 {
				if err := s.Put(t.Context(), "value", values[i%2]); err != nil {
					t.Error(err)
				}
			}
		}()
		for {
			if got, err := other.Get(t.Context(), "value", 2*pieceSize); err == nil && !bytes.Equal(got, values[0]) && !bytes.Equal(got, values[1]) {
				t.Errorf("Get gave %d bytes that nobody put", len(got))
			}
			select {
			case <-written:
				wantValue(t, other, "value", values[1])
				return
			default:
			}
		}
	})
}

// wantFailure checks that each call on a broken store fails, and not as a miss or a conflict.
func wantFailure(t *testing.T, s Store, secret string) {
	t.Helper()
	_, getErr := s.Get(t.Context(), "value", 10)
	for call, err := range map[string]error{
		"Get":    getErr,
		"Put":    s.Put(t.Context(), "value", noise(1)),
		"Update": s.Update(t.Context(), "value", func([]byte) ([]byte, error) { return noise(1), nil }),
	} {
		if err == nil || absent(err) || errors.Is(err, ErrConflict) || bytes.Contains([]byte(err.Error()), []byte(secret)) {
			t.Errorf("%s on a broken store: error = %v", call, err)
		}
	}
}
