package alert

import (
	"context"
	"crypto/rand"
	"encoding/hex"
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
	receivers, _, err := config.compile()
	if err != nil {
		return err
	}
	if len(receivers) == 0 {
		return errors.New("no receiver is configured; add alerts.receivers to the file named by --config")
	}
	known := receiverNames(receivers)
	for _, name := range names {
		if !containsFold(known, name) {
			return fmt.Errorf("no receiver has that name; the names are %s", strings.Join(known, ", "))
		}
	}
	receivers = slices.DeleteFunc(receivers, func(r *receiver) bool { return len(names) > 0 && !containsFold(names, r.name) })

	var id [8]byte
	rand.Read(id[:])
	now := time.Now().UTC().Truncate(time.Second)
	m := message{
		ID: hex.EncodeToString(id[:]), Status: trial, Kind: "test", Swarm: swarm, StartedAt: now, Time: now,
		Title: "swarmvitals can reach you", Summary: "This is a trial message. It reports no fault.",
	}
	outcomes := make(chan outcome)
	for _, r := range receivers {
		go func() {
			_, err := r.deliver(ctx, []message{m})
			outcomes <- outcome{receiver: r.name, err: err}
		}()
	}
	failed := 0
	for range receivers {
		if o := <-outcomes; o.err != nil {
			failed++
			fmt.Fprintf(out, "%s: failed: %v\n", o.receiver, o.err)
		} else {
			fmt.Fprintf(out, "%s: delivered\n", o.receiver)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%w to %d of %d receivers", ErrUndelivered, failed, len(receivers))
	}
	return nil
}

func receiverNames(receivers []*receiver) []string {
	var names []string
	for _, r := range receivers {
		names = append(names, r.name)
	}
	return names
}
