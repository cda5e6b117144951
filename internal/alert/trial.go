package alert

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// ErrUndelivered is the error of a trial in which some receiver failed. Other errors mean bad settings.
var ErrUndelivered = errors.New("the trial message was not delivered")

// SendTrial sends one message to each of the named receivers, or to all, and prints a line for each outcome.
func SendTrial(ctx context.Context, config Config, swarm string, names []string, out io.Writer) error {
	compiled, err := config.compile()
	if err != nil {
		return err
	}
	receivers := compiled.receivers
	if len(receivers) == 0 {
		return errors.New("no receiver is configured; add alerts.receivers to the file named by --config")
	}
	known := compiled.receiverNames()
	for _, name := range names {
		if !containsFold(known, name) {
			return fmt.Errorf("no receiver has that name; the names are %s", strings.Join(known, ", "))
		}
	}
	receivers = slices.DeleteFunc(receivers, func(r *receiver) bool { return len(names) > 0 && !containsFold(names, r.name) })

	now := time.Now().UTC().Truncate(time.Second)
	m := message{
		ID: randomID(), Status: trial, Kind: "test", Swarm: swarm, StartedAt: now, Time: now,
		Title: "swarmvitals can reach you", Summary: "This is a trial message. It reports no fault.",
	}
	outcomes := make(chan outcome)
	for _, r := range receivers {
		go func() {
			outcomes <- outcome{to: destination{receiver: r.name}, err: r.deliverToAll(ctx, m)}
		}()
	}
	failed := 0
	for range receivers {
		if o := <-outcomes; o.err != nil {
			failed++
			fmt.Fprintf(out, "%s: failed: %v\n", o.to.receiver, o.err)
		} else {
			fmt.Fprintf(out, "%s: delivered\n", o.to.receiver)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%w to %d of %d receivers", ErrUndelivered, failed, len(receivers))
	}
	return nil
}

// deliverToAll tries each recipient once. Its error is one line.
func (r *receiver) deliverToAll(ctx context.Context, m message) error {
	var failures []string
	for _, to := range r.recipients {
		if _, err := r.deliver(ctx, to, []message{m}); err != nil {
			failures = append(failures, err.Error())
		}
	}
	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "; "))
	}
	return nil
}
