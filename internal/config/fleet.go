package config

import (
	"maps"

	"github.com/swarmvitals/swarmvitals/internal/fleet"
)

// ReadFleet returns the file's fleet to a command that does not take that section, and so loads without its secrets.
func (s *Settings) ReadFleet() (fleet.Config, error) {
	with := &Settings{input: s.input}
	with.input.taken = maps.Clone(s.input.taken)
	with.input.taken["fleet"] = true
	loaded, err := with.Reread()
	if err != nil {
		return fleet.Config{}, err
	}
	return loaded.Fleet, nil
}
