package local

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

const recordSuffix = ".monitor.json"

// Monitor says where one swarm of a data folder is served.
type Monitor struct {
	// Swarm is the name of its data, and Name its name in a list of swarms, if it is in one.
	Swarm string `json:"swarm"`
	Name  string `json:"name,omitempty"`
	// Address is the one by which this machine reaches the monitor.
	Address   netip.AddrPort `json:"address"`
	PublicURL string         `json:"public_url,omitempty"`
	// MadeToken means that its token is the folder's, and not a configured one.
	MadeToken bool `json:"made_token"`
}

// Record is a Monitor's file. It counts only while it is locked, since any program can take the port of one that was killed.
type Record struct{ lock *flock.Flock }

// OpenRecord takes the file of a swarm whose data the caller has locked.
func OpenRecord(folder, swarm string) (*Record, error) {
	path := filepath.Join(folder, swarm+recordSuffix)
	_ = os.Remove(path) // a monitor that was killed can have left one
	lock := flock.New(path, flock.SetPermissions(ownerOnly))
	return &Record{lock}, lock.Lock()
}

// Write says where the monitor is now.
func (r *Record) Write(m Monitor) error {
	content, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(r.lock.Path(), content, ownerOnly)
}

// Close removes the file.
func (r *Record) Close() {
	_ = os.Remove(r.lock.Path()) // without its lock, it counts for nothing
	_ = r.lock.Close()
}

// Running returns the monitors that use a data folder now, as far as this user may know.
func Running(folder string) []Monitor {
	entries, _ := os.ReadDir(folder) // a folder that cannot be read shows none
	var running []Monitor
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !strings.HasSuffix(path, recordSuffix) || !isLocked(path) {
			continue
		}
		var m Monitor
		if content, err := os.ReadFile(path); err == nil && json.Unmarshal(content, &m) == nil {
			running = append(running, m)
		}
	}
	return running
}

func isLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }() // it was only read
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Dialable returns the address by which this machine reaches a listener.
func Dialable(listening netip.AddrPort) netip.AddrPort {
	host := listening.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.AddrPortFrom(host, listening.Port())
}

// ListensAt reports whether a URL names the monitor's own port. Since localhost is two addresses, of which another program
// can have the other, a caller that relies on this dials Address.
func (m Monitor) ListensAt(u *url.URL) bool {
	if u.Scheme != "http" {
		return false
	}
	isLocalhost := strings.EqualFold(u.Host, "localhost:"+strconv.Itoa(int(m.Address.Port())))
	return u.Host == m.Address.String() || isLocalhost && m.Address.Addr().IsLoopback()
}

// PublishedAt reports whether a URL is the monitor's --public-url, or below it.
func (m Monitor) PublishedAt(u *url.URL) bool {
	public, err := url.Parse(m.PublicURL)
	if err != nil || public.Host == "" || u.Scheme != public.Scheme || !strings.EqualFold(u.Host, public.Host) {
		return false
	}
	return strings.HasPrefix(filepath.Clean("/"+u.Path)+"/", public.Path+"/")
}
