package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/swarmvitals/swarmvitals/internal/setting"
)

// CheckRoles refuses settings with which serve cannot run.
func (s *Settings) CheckRoles() error {
	for _, each := range s.Each() {
		if err := each.checkRole(); err != nil {
			return each.Locate(err)
		}
	}
	return nil
}

func (s *Settings) checkRole() error {
	shared := s.sharesDatabase()
	scheme, _, isURL := strings.Cut(strings.ToLower(strings.TrimSpace(s.Store)), "://")
	inRedis := isURL && strings.HasPrefix(scheme, "redis")
	idle := !s.Follow && !s.HasSwarm() && !s.Fleet.Enabled()
	switch {
	case s.Replay != "" && (s.Follow || s.Elect):
		return setting.At(errors.New("--replay shows a file, and cannot go with --follow or --elect"), "replay")
	case s.Replay != "":
		return nil
	case s.Follow && s.Elect:
		return setting.At(errors.New("--follow never crawls and --elect may; give one of them"), "follow")
	case s.Follow && s.Store == "":
		return setting.At(errors.New("--follow needs the --store that the crawling instance publishes to"), "follow")
	case idle && s.Name != "":
		return errors.New("it has nothing to watch; give it initial_peers or backends")
	case s.Elect && (!shared || (s.Store == "" && s.HasSwarm())):
		return setting.At(errors.New("--elect needs a --store and a --history postgres://… that all instances share"), "elect")
	case s.Elect && s.Fleet.Serving.Enabled() && !inRedis:
		return setting.At(errors.New("--elect with serving.credentials needs a --store redis://…, or a new leader would not know the containers that report to the others"), "elect")
	case idle:
		return ErrNoSwarm
	}
	return nil
}

func (s *Settings) sharesDatabase() bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.History)), "postgres")
}

// TokenAdvice is for settings of which LacksSharedToken is true.
const TokenAdvice = "instances that share a database need one configured --token; without it, each makes its own and refuses the others'"

// LacksSharedToken reports whether a swarm has a database that instances can share, and no token for them to share.
func (s *Settings) LacksSharedToken() bool {
	return slices.ContainsFunc(s.Each(), func(each *Settings) bool { return each.sharesDatabase() && each.Token == "" })
}
