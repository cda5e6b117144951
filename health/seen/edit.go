package seen

import (
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/net/peeraddr"
)

// Edit returns a copy whose Reading, and that Reading's lists of models and peers, are the caller's to change.
func (o *Observation) Edit() *Observation {
	edited, reading := *o, *o.Reading
	reading.Models, reading.Peers = slices.Clone(reading.Models), slices.Clone(reading.Peers)
	edited.Reading = &reading
	return &edited
}

// Only returns the Observation with just the models that keep chooses, and their servers.
func (o *Observation) Only(keep func(*ModelReading) bool) *Observation {
	edited := o.Edit()
	r, dropped := edited.Reading, map[string]bool{}
	r.Models = slices.DeleteFunc(r.Models, func(m ModelReading) bool {
		for _, record := range m.Records {
			dropped[record.Subkey] = true
		}
		return !keep(&m)
	})
	for _, m := range r.Models {
		for _, record := range m.Records {
			delete(dropped, record.Subkey)
		}
	}
	for _, b := range o.Bootstrap {
		delete(dropped, b.PeerID)
	}
	// A vantage point is judged by all the servers that it knows, so their probes stay.
	if len(r.Vantages) == 0 {
		r.Peers = slices.DeleteFunc(r.Peers, func(p PeerReading) bool { return dropped[p.ID] })
	}
	return edited
}

// Without returns what would be seen if some peers were gone. A server that only they relay has not been reached since.
func (o *Observation) Without(gone map[string]bool) *Observation {
	edited := o.Edit()
	r := edited.Reading
	for i := range r.Models {
		m := &r.Models[i]
		m.Records = slices.DeleteFunc(slices.Clone(m.Records), func(record Record) bool { return gone[record.Subkey] })
	}
	r.Peers = slices.DeleteFunc(r.Peers, func(p PeerReading) bool { return gone[p.ID] })
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return gone[n.ID] })
	for i := range r.Peers {
		if p := &r.Peers[i]; p.RelayedOnlyBy(gone) {
			p.Probe, p.LastAnswer, p.WasCapped = nil, time.Time{}, p.Capped()
		}
	}
	return edited
}

// Relays returns the peer IDs of the relays at which the peer is known, if its probe went through one.
func (p *PeerReading) Relays() []string {
	if p.Probe == nil || !p.Probe.Relayed {
		return nil
	}
	var relays []string
	for _, text := range append([]string{p.Probe.Addr}, p.Addrs...) {
		if addr := peeraddr.Parse(text); peeraddr.IsRelayed(addr) {
			_, relay := peeraddr.SplitRelay(addr)
			relays = append(relays, relay.String())
		}
	}
	slices.Sort(relays)
	return slices.Compact(relays)
}

// RelayedOnlyBy reports whether the peer is reached through relays, all of which are among these.
func (p *PeerReading) RelayedOnlyBy(peers map[string]bool) bool {
	relays := p.Relays()
	return len(relays) > 0 && !slices.ContainsFunc(relays, func(id string) bool { return !peers[id] })
}
