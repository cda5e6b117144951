package alert

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// stateVersion changes only when an older release would misread the state. Adding a field needs no change.
const stateVersion = 1

// maxEnded bounds the IDs that are remembered to have had their recovery.
const maxEnded = 200

var errNewerState = errors.New("it comes from a newer release, and is left as it is")

// state is the open alerts and the undelivered messages. Its methods read no clock and do no I/O.
// Its JSON form is what is saved.
type state struct {
	Version int `json:"version"`
	// Alerts are in the order in which they began.
	Alerts []*openAlert `json:"faults,omitempty"`
	// Expected has, for each kind with an ExpectedFor, the subjects that were Up when it was last judged or since.
	Expected map[subject.AlertKind][]string `json:"expected,omitempty"`
	// Outbox has each receiver's undelivered messages, the oldest first.
	Outbox map[string][]message `json:"outbox,omitempty"`
	// Deliveries has what became of each receiver's latest messages.
	Deliveries map[string]deliveryRecord `json:"deliveries,omitempty"`
	// Servers has those that rules cover one by one, by peer ID. It is replaced, and never changed.
	Servers map[string]subject.SeenServer `json:"servers,omitempty"`
	// Worked has the models that nobody configured and that have been seen to work.
	Worked []string `json:"worked,omitempty"`
	// Ended has the IDs of the latest recoveries, so that merging an older state does not open those alerts again.
	Ended []string `json:"ended,omitempty"`
	// WatchedAt has about the time of each source's last round, while it has a fault. watchedAt is exact.
	WatchedAt map[subject.Source]time.Time `json:"watched_at,omitempty"`
	watchedAt map[subject.Source]time.Time
}

func newState() *state {
	return &state{
		Version: stateVersion, Expected: map[subject.AlertKind][]string{},
		Outbox: map[string][]message{}, Deliveries: map[string]deliveryRecord{},
		WatchedAt: map[subject.Source]time.Time{}, watchedAt: map[subject.Source]time.Time{},
	}
}

func decodeState(saved []byte) (*state, error) {
	s := newState()
	if len(saved) == 0 {
		return s, nil
	}
	var header struct {
		Version int `json:"version"`
		// Endpoints is where the first release kept what Expected has.
		Endpoints []string `json:"endpoints"`
	}
	if json.Unmarshal(saved, &header) == nil && header.Version > stateVersion {
		return nil, errNewerState
	}
	if err := json.Unmarshal(saved, s); err != nil {
		return nil, fmt.Errorf("decoding: %w", err)
	}
	holdsNull := func(a *openAlert) bool { return a == nil || slices.Contains(a.Duplicates, nil) }
	if s.Outbox == nil || s.Expected == nil || s.Deliveries == nil || s.WatchedAt == nil || slices.ContainsFunc(s.Alerts, holdsNull) {
		return nil, errors.New("it holds a null")
	}
	s.upgrade(header.Endpoints)
	return s, nil
}

// upgrade fills in what the first release did not save.
func (s *state) upgrade(endpoints []string) {
	if len(endpoints) > 0 {
		s.Expected["endpoint_down"] = endpoints
	}
	for _, a := range s.Alerts {
		a.Firing = a.Firing || len(a.Told) > 0
		if a.Title == "" {
			a.Title = fmt.Sprintf("%s %s", a.Kind, a.Subject)
		}
	}
	for _, queue := range s.Outbox {
		for i, m := range queue {
			switch {
			case m.Page != "":
			case m.Kind == "backend_offline" || m.Kind == "model_no_backend" || m.Kind == "endpoint_down":
				queue[i].Page = pageOf(subject.Fleet, subject.Subject{})
			case m.PeerID != "":
				queue[i].Page = pageOf(subject.Swarm, subject.Peer(m.PeerID))
			case m.Model != "":
				queue[i].Page = pageOf(subject.Swarm, subject.Model(m.Model))
			}
		}
	}
}

// keepOnly forgets the receivers that are no longer configured.
func (s *state) keepOnly(receivers []string) {
	gone := func(name string) bool { return !slices.Contains(receivers, name) }
	maps.DeleteFunc(s.Outbox, func(name string, _ []message) bool { return gone(name) })
	maps.DeleteFunc(s.Deliveries, func(name string, _ deliveryRecord) bool { return gone(name) })
	for _, a := range s.Alerts {
		for _, each := range a.withDuplicates() {
			each.Told = slices.DeleteFunc(each.Told, gone)
			maps.DeleteFunc(each.LastTold, func(name string, _ telling) bool { return gone(name) })
		}
	}
}

// merge adds what another state still owes: one that could be read only after alerting had begun, or another instance's.
func (s *state) merge(saved *state, swarm string) {
	s.dropEnded(saved.Ended, swarm)
	saved.dropEnded(s.Ended, swarm)
	s.mergeMemory(saved)
	for _, old := range saved.Alerts {
		switch i := slices.IndexFunc(s.Alerts, func(a *openAlert) bool { return a.key() == old.key() }); {
		case i < 0:
			s.Alerts = append(s.Alerts, old)
		case len(s.Alerts[i].Told) == 0:
			s.Alerts[i] = old
		default:
			s.Alerts[i].merge(old)
		}
	}
	for name, older := range saved.Outbox {
		newer := s.Outbox[name]
		s.Outbox[name] = older
		for _, m := range newer {
			if !slices.ContainsFunc(older, m.same) {
				s.queue(name, m)
			}
		}
	}
	maps.Copy(saved.Deliveries, s.Deliveries)
	s.Deliveries = saved.Deliveries
}

// dropEnded forgets the alerts whose recovery another state has sent. To tell of one now would open an incident that nothing closes.
func (s *state) dropEnded(ended []string, swarm string) {
	isEnded := func(id string) bool { return slices.Contains(ended, id) && !slices.Contains(s.Ended, id) }
	var open []*openAlert
	for _, a := range s.Alerts {
		a.Duplicates = slices.DeleteFunc(a.Duplicates, func(each *openAlert) bool { return isEnded(each.id(swarm)) })
		if isEnded(a.id(swarm)) {
			if len(a.Duplicates) == 0 {
				continue
			}
			a.Since, a.Told, a.Duplicates = a.Duplicates[0].Since, a.Duplicates[0].Told, a.Duplicates[1:]
		}
		open = append(open, a)
	}
	s.Alerts = open
	for receiver, queue := range s.Outbox {
		s.Outbox[receiver] = slices.DeleteFunc(queue, func(m message) bool { return isEnded(m.ID) })
	}
}

// merge takes over the recoveries that another record of the same fault owes. Since decides an alert's ID.
func (a *openAlert) merge(other *openAlert) {
	for _, old := range other.withDuplicates() {
		own := a.withDuplicates()
		if i := slices.IndexFunc(own, func(each *openAlert) bool { return each.Since.Equal(old.Since) }); i >= 0 {
			own[i].Told = subject.Distinct(own[i].Told, old.Told)
		} else if len(old.Told) > 0 {
			a.Duplicates = append(a.Duplicates, &openAlert{Kind: old.Kind, Subject: old.Subject, Below: old.Below, Since: old.Since, Told: old.Told})
		}
	}
}
