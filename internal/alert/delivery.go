package alert

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

const (
	// A failed delivery is tried again after firstRetry, then at doubling intervals up to lastRetry.
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
	// longestRetryAfter bounds the wait that a receiver can ask for.
	longestRetryAfter = time.Hour
	// maxBatch is more messages than one delivery takes.
	maxBatch = 32
	// refusalShown is how long a message that was set aside is a finding. The alerts page lists it for longer.
	refusalShown = time.Hour
)

// destination names one recipient of one receiver.
type destination struct{ receiver, recipient string }

// dispatcher sends what the outbox holds, one call at a time to each destination. One goroutine owns it.
type dispatcher struct {
	log     *slog.Logger
	retries map[destination]retryState
	failing faultlog.Latches[destination]
	// busy has the destinations that owe an outcome.
	busy     map[destination]bool
	outcomes chan outcome
}

// retryState is zero while a destination takes its messages.
type retryState struct {
	backoff time.Duration
	at      time.Time
	// singly is set once several messages were refused together, to find the one at fault.
	singly bool
	// skip is how many alerts the next attempt passes over. A refusal such as 403 can be about the message
	// or about the receiver's settings, and trying the other messages tells which.
	skip int
	// takesOthers is set once such an attempt has succeeded.
	takesOthers bool
}

// outcome is the end of one call.
type outcome struct {
	to       destination
	messages []message
	err      error
}

func newDispatcher(log *slog.Logger) *dispatcher {
	return &dispatcher{
		log: log, retries: map[destination]retryState{}, failing: faultlog.Latches[destination]{},
		busy: map[destination]bool{}, outcomes: make(chan outcome),
	}
}

// start begins the calls that are due.
func (d *dispatcher) start(ctx context.Context, receivers []*receiver, s *state) {
	for _, r := range receivers {
		for _, recipient := range r.recipients {
			to := destination{r.name, recipient.key}
			retry := d.retries[to]
			if d.busy[to] || time.Now().Before(retry.at) {
				continue
			}
			batch := retry.choose(s.waitingFor(to))
			if len(batch) == 0 {
				delete(d.retries, to)
				continue
			}
			d.retries[to], d.busy[to] = retry, true
			go func() {
				tried, err := r.deliver(ctx, recipient, batch)
				d.outcomes <- outcome{to, tried, err}
			}()
		}
	}
}

// choose returns the messages of the next attempt. Those of one alert keep their order.
func (r *retryState) choose(waiting []message) []message {
	var passed []string
	for i := 0; r.skip > 0 && i < len(waiting); i++ {
		if slices.Contains(passed, waiting[i].ID) {
			continue
		}
		if len(passed) == r.skip {
			return waiting[i : i+1]
		}
		passed = append(passed, waiting[i].ID)
	}
	if r.skip = 0; r.singly {
		return waiting[:min(len(waiting), 1)]
	}
	return waiting[:min(len(waiting), maxBatch)]
}

// record applies an outcome to the state.
func (d *dispatcher) record(o outcome, s *state) {
	delete(d.busy, o.to)
	retry, now := d.retries[o.to], time.Now()
	failure, _ := errors.AsType[deliveryError](o.err)
	switch refused := failure.fault == messageRefused || failure.fault == somethingRefused && retry.takesOthers; {
	case o.err == nil:
		d.failing.Of(o.to).End(d.log, "alerts are delivered again", "receiver", o.to.receiver)
		for _, m := range o.messages {
			d.log.Info("sent an alert", "receiver", o.to.receiver, "id", m.ID, "status", m.Status, "title", m.Title)
		}
		s.delivered(o.to, o.messages, now)
		retry = retryState{singly: retry.singly, takesOthers: retry.skip > 0}
	case failure.fault != temporary && len(o.messages) > 1:
		retry.singly = true
	case refused:
		m := o.messages[0]
		d.log.Warn("a receiver refused an alert, which is set aside", "receiver", o.to.receiver, "id", m.ID, "title", m.Title, "error", o.err)
		s.setAside(o.to, m, failure.reason, now)
		retry = retryState{singly: retry.singly}
	default:
		d.failing.Of(o.to).Begin(d.log, "cannot deliver alerts; will keep trying", "receiver", o.to.receiver, "error", o.err)
		retry.backoff = min(max(2*retry.backoff, firstRetry), lastRetry)
		retry.at, retry.takesOthers = now.Add(max(retry.backoff, failure.retryAfter)), false
		if failure.fault == somethingRefused {
			retry.skip++
		}
	}
	d.retries[o.to] = retry
}

// finish waits for the calls that are under way, whose context has ended, and records those that succeeded.
func (d *dispatcher) finish(s *state) {
	for range len(d.busy) {
		if o := <-d.outcomes; o.err == nil {
			d.record(o, s)
		}
	}
}

// settle removes the finished messages from the outbox, and notes there which receivers fail.
func (d *dispatcher) settle(receivers []*receiver, s *state) {
	for _, r := range receivers {
		s.dropDone(r)
		failing := slices.ContainsFunc(r.recipients, func(to recipient) bool { return d.retries[destination{r.name, to.key}].backoff > 0 })
		if record := s.Deliveries[r.name]; record.Failing != failing {
			record.Failing = failing
			s.Deliveries[r.name] = record
		}
	}
}

// retryChanged ends the wait of each receiver whose settings are new, since they may have been mended.
func (d *dispatcher) retryChanged(before, after []*receiver) {
	for _, old := range before {
		if !slices.ContainsFunc(after, func(r *receiver) bool { return r.name == old.name && r.fingerprint == old.fingerprint }) {
			for _, to := range old.recipients {
				delete(d.retries, destination{old.name, to.key})
			}
		}
	}
}

// deliveryFindings leaves the errors to the log, since findings are public.
func deliveryFindings(receivers []*receiver, s *state, now time.Time) []finding.Finding {
	var findings []finding.Finding
	for _, r := range receivers {
		switch record := s.Deliveries[r.name]; {
		case record.Failing && len(s.Outbox[r.name]) == maxQueued:
			findings = append(findings, finding.New(finding.AlertsDropped, finding.Facts{Name: r.name, Count: maxQueued}))
		case record.Failing:
			findings = append(findings, finding.New(finding.AlertsFailing, finding.Facts{Name: r.name}))
		case len(record.Refused) > 0 && now.Sub(record.Refused[len(record.Refused)-1].At) < refusalShown:
			reason := record.Refused[len(record.Refused)-1].Reason
			findings = append(findings, finding.New(finding.AlertRefused, finding.Facts{Name: r.name, Text: reason}))
		}
	}
	return findings
}
