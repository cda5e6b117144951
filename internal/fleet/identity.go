package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4]) + "-" + hex.EncodeToString(sum[len(sum)-4:])
}

// urlHashes returns the hash of a URL without a trailing slash, then those of its other spellings.
// The first release hashed a URL as it was written, so scripts, alert rules and the history can hold any of them.
func urlHashes(written string) []string {
	shown := shownURL(written)
	trimmed := strings.TrimRight(shown, "/")
	root := strings.TrimSuffix(trimmed, "/v1")
	var hashes []string
	for _, spelling := range []string{trimmed, shown, root, root + "/", root + "/v1", root + "/v1/", rootURL(written)} {
		if hash := shortHash(spelling); !slices.Contains(hashes, hash) {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// A claim returns the hash that a backend had before, by one kind of evidence, or nothing.
type claim func(Backend) string

// identify gives each backend the hash of its best claim that no other has a better claim to, or else a new one.
func identify(backends []Backend, claims []claim) {
	taken := map[string]bool{}
	ofItsURL := func(b Backend) string {
		hash := b.Hashes[0]
		for taken[hash] { // another has left this URL, and taken the hash along
			hash = shortHash("after " + hash)
		}
		return hash
	}
	for _, claim := range append(claims, ofItsURL) {
		for i, b := range backends {
			if b.Hash != "" {
				continue
			}
			if hash := claim(b); hash != "" && !taken[hash] {
				backends[i].Hash, taken[hash] = hash, true
			}
		}
	}
	for i, b := range backends {
		backends[i].Hashes = append([]string{b.Hash}, filter(b.Hashes, func(hash string) bool { return !taken[hash] })...)
	}
}

// Backend returns the backend that has this among its Hashes.
func (r *Report) Backend(hash string) (Backend, bool) {
	i := slices.IndexFunc(r.Backends, func(b Backend) bool { return b.Hash == hash || slices.Contains(b.Hashes, hash) })
	if i < 0 {
		return Backend{}, false
	}
	return r.Backends[i], true
}
