package config

import "reflect"

// Fixed are the settings that say where the process listens and where a swarm's data is. Only a restart applies them.
// Every other setting takes effect at a reload.
type Fixed struct {
	Listen string `key:"listen"`
	// Swarm names the swarm's data in the folder, the database and the store.
	Swarm   string `key:"swarm"`
	DataDir string `key:"data_dir"`
	History string `key:"history"`
	Store   string `key:"store"`
	Follow  bool   `key:"follow"`
	Elect   bool   `key:"elect"`
	Replay  string `key:"replay"`
}

// KeepFixed sets back what a reload cannot apply to what is running, and returns the keys of those that differed.
func (s *Settings) KeepFixed(running *Settings) (keys []string) {
	was, wanted := reflect.ValueOf(running.Fixed), reflect.ValueOf(s.Fixed)
	for field := range was.Type().Fields() {
		if !was.FieldByIndex(field.Index).Equal(wanted.FieldByIndex(field.Index)) {
			keys = append(keys, field.Tag.Get("key"))
		}
	}
	s.Fixed = running.Fixed
	// Whether there is a swarm at all decides whether snapshots are kept.
	if s.HasSwarm() != running.HasSwarm() && !s.Follow {
		s.DHT.InitialPeers, keys = running.DHT.InitialPeers, append(keys, "initial_peers")
		s.Alerts.Sources = s.alertSources()
	}
	return keys
}
