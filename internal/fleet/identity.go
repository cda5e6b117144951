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

// Backend returns the backend that has this hash, under any spelling of its URL.
func (r *Report) Backend(hash string) (Backend, bool) {
	i := slices.IndexFunc(r.Backends, func(b Backend) bool { return b.Hash == hash || slices.Contains(b.Hashes, hash) })
	if i < 0 {
		return Backend{}, false
	}
	return r.Backends[i], true
}
