package history

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Subject is something that has an uptime.
type Subject struct{ kind, id string }

// The kinds of subject. They are part of the stored format.
const (
	modelKind     = "model"
	peerKind      = "peer"
	bootstrapKind = "bootstrap"
	backendKind   = "backend"
)

// Model is up while every block has an online server.
func Model(prefix string) Subject { return Subject{modelKind, prefix} }

// Peer is up while it is an online server. From when it is first seen, it is down while loading, unreachable or gone.
func Peer(id string) Subject { return Subject{peerKind, id} }

// Bootstrap is up while that initial peer answers.
func Bootstrap(id string) Subject { return Subject{bootstrapKind, id} }

// Backend is up while ObserveBackends says so.
func Backend(hash string) Subject { return Subject{backendKind, hash} }

// key stands for the subject in the database. It is short whatever the swarm calls things, and needs no look-up.
func (s Subject) key() int64 {
	sum := sha256.Sum256([]byte(s.kind + "\x00" + s.id))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// What is watched. The values are part of the stored format.
const (
	swarmWatch = "swarm"
	fleetWatch = "fleet"
)

// status is a stored value.
type status int

const (
	unknown status = iota
	up
	down
)

func statusOf(isUp bool) status {
	if isUp {
		return up
	}
	return down
}

// Window is a length of time over which uptime and series are shown. Its value is its name in the API.
type Window string

// The windows.
const (
	Day   Window = "24h"
	Week  Window = "7d"
	Month Window = "30d"
)

// Windows returns the windows, from the shortest.
func Windows() []Window { return []Window{Day, Week, Month} }

const day = 24 * time.Hour

// shape is how a Window is divided: into uptime buckets, and into the steps of a tier.
type shape struct {
	length  time.Duration
	buckets int
	tier    int
}

var shapes = map[Window]shape{Day: {day, 48, 0}, Week: {7 * day, 56, 1}, Month: {30 * day, 60, 2}}

// Length is zero for an unknown Window.
func (w Window) Length() time.Duration { return shapes[w].length }

// tiers are the resolutions at which series are kept. The last one lasts as long as the retention allows.
var tiers = [...]struct{ step, kept time.Duration }{
	{5 * time.Minute, 2 * day},
	{time.Hour, 14 * day},
	{4 * time.Hour, 100 * 365 * day},
}

// stepStart returns the start of the step that holds t, in milliseconds.
func stepStart(t time.Time, step time.Duration) int64 {
	return t.UnixMilli() - t.UnixMilli()%step.Milliseconds()
}
