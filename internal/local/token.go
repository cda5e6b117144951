// Package local is what a monitor leaves in its data folder for the commands of the same machine:
// the token that it has made, and where it is running.
package local

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// ownerOnly is the mode of this package's files.
const ownerOnly = 0o600

// TokenFile returns the path of a data folder's token.
func TokenFile(folder string) string { return filepath.Join(folder, "token") }

// ReadToken returns a data folder's token, which someone may have written there by hand.
func ReadToken(folder string) (string, error) {
	content, err := os.ReadFile(TokenFile(folder))
	return strings.Trim(string(content), "\uFEFF \t\r\n"), err
}

// KeepToken returns a data folder's token, and makes one if it has none. Monitors that share the folder get the same.
func KeepToken(folder string) (string, error) {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", err
	}
	path := TokenFile(folder)
	lock := flock.New(path, flock.SetPermissions(ownerOnly))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }() // nothing was written through it
	// A copy or a restore can have widened the mode. A file that was mounted read-only keeps its own.
	_ = os.Chmod(path, ownerOnly)
	if token, err := ReadToken(folder); err != nil || token != "" {
		return token, err
	}
	token := rand.Text()
	return token, os.WriteFile(path, []byte(token+"\n"), ownerOnly)
}
