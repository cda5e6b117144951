package site

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

// Location is where a GeoIP file puts a peer. Any field can be empty.
type Location struct {
	Country     string `json:"country,omitempty"`
	CountryCode string `json:"country_code,omitempty" doc:"ISO 3166-1 alpha-2."`
	City        string `json:"city,omitempty"`
}

// locator opens its file anew for each report, so that an updated file is used and none of it stays resident.
type locator struct {
	path  string
	log   *slog.Logger
	fault faultlog.Latch
}

func newLocator(path string, log *slog.Logger) (*locator, error) {
	if path != "" {
		db, err := maxminddb.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--geoip: cannot read %s as a MaxMind DB (.mmdb) file: %w", path, err)
		}
		defer db.Close()
	}
	return &locator{path: path, log: log}, nil
}

// locate returns the known locations by peer ID. Calls must not overlap.
func (l *locator) locate(peers []judge.Peer) map[string]Location {
	if l.path == "" {
		return nil
	}
	locations, err := l.read(peers)
	l.fault.Note(l.log, err, "cannot read the GeoIP file; locations are left out", "the GeoIP file is readable again")
	return locations
}

func (l *locator) read(peers []judge.Peer) (map[string]Location, error) {
	db, err := maxminddb.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	locations := map[string]Location{}
	for i := range peers {
		for _, ip := range ownIPs(&peers[i]) {
			found, err := lookUp(db, ip)
			if err != nil {
				return nil, err
			}
			if found != (Location{}) {
				locations[peers[i].ID] = found
				break
			}
		}
	}
	return locations, nil
}

func lookUp(db *maxminddb.Reader, ip netip.Addr) (Location, error) {
	if ip.Is6() && db.Metadata.IPVersion == 4 {
		return Location{}, nil
	}
	type place struct {
		Code  string `maxminddb:"iso_code"`
		Names struct {
			English string `maxminddb:"en"`
		} `maxminddb:"names"`
	}
	var record struct {
		Country place `maxminddb:"country"`
		City    place `maxminddb:"city"`
	}
	err := db.Lookup(ip).Decode(&record)
	return Location{record.Country.Names.English, record.Country.Code, record.City.Names.English}, err
}

// ownIPs returns a peer's addresses, the connected ones first. A relayed address only says where the relay is.
func ownIPs(p *judge.Peer) []netip.Addr {
	var ips []netip.Addr
	for _, addr := range slices.Concat(p.Connected, p.Addrs) {
		if parts := strings.Split(addr, "/"); len(parts) > 2 && !slices.Contains(parts, "p2p-circuit") {
			if ip := httpx.ParseHost(parts[2]); ip.IsValid() {
				ips = append(ips, ip)
			}
		}
	}
	return ips
}
