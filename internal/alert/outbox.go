package alert

import (
	"slices"
	"time"
)

const (
	// maxQueued bounds one receiver's undelivered messages, and maxRefused those that it refused. The oldest go first.
	maxQueued  = 1000
	maxRefused = 20
)

// deliveryRecord is what became of one receiver's latest messages. Its JSON form is a stored format.
type deliveryRecord struct {
	LastSent Delivery `json:"last_sent,omitzero"`
	// Refused has the messages that were set aside, the oldest first.
	Refused []Delivery `json:"refused,omitempty"`
	// Failing is whether the last attempt failed, and will be repeated.
	Failing bool `json:"failing,omitempty"`
}

// Delivery is a message that a receiver took or refused. Its JSON form is a stored format.
type Delivery struct {
	At time.Time `json:"at"`
	// ID is the alert's, and Status is "firing" or "resolved".
	ID       string `json:"id"`
	Status   string `json:"status"`
	Headline string `json:"headline"`
	// Reason says why it was refused. It holds nothing of the receiver's address or reply but the status.
	Reason string `json:"reason,omitempty"`
}

func deliveryOf(m message, now time.Time) Delivery {
	return Delivery{At: now.UTC().Truncate(time.Second), ID: m.ID, Status: string(m.Status), Headline: m.headline()}
}

func (s *state) queue(receiver string, m message) {
	queue := s.Outbox[receiver]
	s.Outbox[receiver] = append(queue[max(0, len(queue)+1-maxQueued):], m)
}

func (s *state) isQueued(receiver, id string) bool {
	return slices.ContainsFunc(s.Outbox[receiver], func(m message) bool { return m.ID == id })
}

// waitingFor returns a copy of the messages that one recipient has neither taken nor refused.
func (s *state) waitingFor(d destination) []message {
	return slices.DeleteFunc(slices.Clone(s.Outbox[d.receiver]), func(m message) bool { return slices.Contains(m.Done, d.recipient) })
}

func (s *state) delivered(d destination, messages []message, now time.Time) {
	record := s.Deliveries[d.receiver]
	record.LastSent = deliveryOf(messages[len(messages)-1], now)
	s.Deliveries[d.receiver] = record
	s.markDone(d, messages)
}

func (s *state) setAside(d destination, m message, reason string, now time.Time) {
	record, refused := s.Deliveries[d.receiver], deliveryOf(m, now)
	refused.Reason = reason
	record.Refused = append(slices.Clone(record.Refused[max(0, len(record.Refused)+1-maxRefused):]), refused)
	s.Deliveries[d.receiver] = record
	s.markDone(d, []message{m})
}

func (s *state) markDone(d destination, messages []message) {
	for i, m := range s.Outbox[d.receiver] {
		if slices.ContainsFunc(messages, m.same) {
			s.Outbox[d.receiver][i].Done = append(slices.Clone(m.Done), d.recipient)
		}
	}
}

// dropDone removes the messages that all of a receiver's recipients are done with.
func (s *state) dropDone(r *receiver) {
	s.Outbox[r.name] = slices.DeleteFunc(s.Outbox[r.name], func(m message) bool {
		return !slices.ContainsFunc(r.recipients, func(to recipient) bool { return !slices.Contains(m.Done, to.key) })
	})
	if len(s.Outbox[r.name]) == 0 {
		delete(s.Outbox, r.name)
	}
}
