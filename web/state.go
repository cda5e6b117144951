package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/fleet"
	"github.com/swarmvitals/swarmvitals/web/internal/apiv1"
	"github.com/swarmvitals/swarmvitals/web/internal/apiv2"
)

// StateJSON returns the body of /api/v1/state, without locations. It reads no clock, so the same arguments
// give the same bytes. It fails if no crawl has read the swarm, which must not look like an empty swarm.
func StateJSON(report *judge.Report, updatePeriod time.Duration) ([]byte, error) {
	if report == nil || !report.HasData() {
		return nil, errors.New("no crawl has read the swarm")
	}
	var out bytes.Buffer
	err := apiv1.WriteState(&out, report, updatePeriod, nil)
	return out.Bytes(), err
}

// FleetJSON returns the body of /api/v2/fleet.
func FleetJSON(report *fleet.Report) ([]byte, error) { return json.Marshal(apiv2.FleetReply(report)) }
