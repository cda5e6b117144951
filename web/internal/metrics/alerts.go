package metrics

import (
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// alerts counts by kind, so that the number of series does not grow with the swarm.
func (e exposition) alerts(o alert.Overview, kinds []subject.AlertKind) {
	if !o.Known {
		return
	}
	counts := map[[2]string]int{}
	for _, a := range o.Alerts {
		state := "pending"
		if len(a.SilencedBy) > 0 {
			state = "silenced"
		} else if a.Firing {
			state = "firing"
		}
		counts[[2]string{string(a.Kind), state}]++
	}
	for _, kind := range kinds {
		for _, state := range []string{"pending", "firing", "silenced"} {
			e.gauge("alerts", "Open alerts.", float64(counts[[2]string{string(kind), state}]), "kind", string(kind), "state", state)
		}
	}

	active := 0
	for _, s := range o.Silences {
		if s.ActiveAt(time.Now()) {
			active++
		}
	}
	e.gauge("silences", "Silences that are active or still to come.", float64(active), "state", "active")
	e.gauge("silences", "Silences that are active or still to come.", float64(len(o.Silences)-active), "state", "planned")

	for _, r := range o.Receivers {
		e.gauge("receiver_queued_messages", "Messages that wait for delivery.", float64(r.Queued), "receiver", r.Name)
		e.gauge("receiver_failing", "Whether the last attempt to deliver failed, and will be repeated.", oneIf(r.Failing), "receiver", r.Name)
		if !r.LastSent.At.IsZero() {
			e.gauge("receiver_last_sent_timestamp_seconds", "When it last took a message.", float64(r.LastSent.At.Unix()), "receiver", r.Name)
		}
		if len(r.Refused) > 0 {
			e.gauge("receiver_last_refused_timestamp_seconds", "When a message was last set aside because it refused it.",
				float64(r.Refused[len(r.Refused)-1].At.Unix()), "receiver", r.Name)
		}
	}
}
