package app

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/swarmvitals/swarmvitals/health/seen"
	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/snapshot"
	"github.com/swarmvitals/swarmvitals/internal/store"
)

// RememberedServers returns the addresses of a few servers that serve last reached in this swarm, by its snapshot
// on this machine. They let a single crawl tell a split from a dead swarm. Without such a snapshot there are none.
func RememberedServers(ctx context.Context, settings *config.Settings) []string {
	const enough = 4
	folder, err := settings.Folder()
	if err != nil {
		return nil
	}
	local, err := store.Open(filepath.Join(folder, "snapshots"), settings.Swarm)
	if err != nil {
		return nil
	}
	defer local.Close()
	last, _ := (&snapshot.Storage{Store: local}).Fetch(ctx) // one that cannot be read is no memory
	if last == nil || last.Observation.Reading == nil || !slices.ContainsFunc(last.Observation.Bootstrap, func(b seen.Bootstrap) bool {
		return slices.ContainsFunc(b.Addrs, func(addr string) bool { return slices.Contains(settings.DHT.InitialPeers, addr) })
	}) {
		return nil
	}
	var addrs []string
	for _, p := range last.Observation.Reading.Peers {
		if p.Probe.Reached() && !p.Probe.Relayed && len(addrs) < enough {
			addrs = append(addrs, p.Probe.Addr+"/p2p/"+p.ID)
		}
	}
	return addrs
}
