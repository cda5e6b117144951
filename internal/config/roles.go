package config

import (
	"errors"
	"strings"
)

// CheckRoles refuses settings with which serve cannot run.
func (s *Settings) CheckRoles() error {
	shared := strings.HasPrefix(strings.ToLower(strings.TrimSpace(s.History)), "postgres")
	scheme, _, isURL := strings.Cut(strings.ToLower(strings.TrimSpace(s.Store)), "://")
	inRedis := isURL && strings.HasPrefix(scheme, "redis")
	switch {
	case s.Replay != "" && (s.Follow || s.Elect):
		return errors.New("--replay shows a file, and cannot go with --follow or --elect")
	case s.Replay != "":
		return nil
	case s.Follow && s.Elect:
		return errors.New("--follow never crawls and --elect may; give one of them")
	case s.Follow && s.Store == "":
		return errors.New("--follow needs the --store that the crawling instance publishes to")
	case !s.Follow && !s.HasSwarm() && !s.Fleet.Enabled():
		return ErrNoSwarm
	case s.Elect && (!shared || (s.Store == "" && s.HasSwarm())):
		return errors.New("--elect needs a --store and a --history postgres://… that all instances share")
	case s.Elect && s.Fleet.Serving.Enabled() && !inRedis:
		return errors.New("--elect with serving.credentials needs a --store redis://…, or a new leader would not know the containers that report to the others")
	}
	return nil
}
