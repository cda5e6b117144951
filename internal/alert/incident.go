package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// PagerDuty and Opsgenie keep incidents, so each alert is sent by itself under its ID, and its recovery closes it.
// shoutrrr only reads their URLs: it cannot close an alert in Opsgenie.

// The services' limits, in characters.
const (
	pagerDutySummary = 1024
	opsgenieMessage  = 130
)

func httpsOrigin(host string, port uint16) string {
	if port == 0 || port == 443 {
		return "https://" + host
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// pagerDutySender uses the Events API v2.
func pagerDutySender(config *pagerduty.Config) sendFunc {
	address := httpsOrigin(cmp.Or(config.Host, "events.pagerduty.com"), config.Port) + "/v2/enqueue"
	return func(ctx context.Context, messages []message) (int, error) {
		m := messages[0]
		event := map[string]any{"routing_key": config.IntegrationKey, "dedup_key": m.ID, "event_action": "resolve"}
		if m.Status != resolved {
			details := map[string]any{}
			_ = json.Unmarshal([]byte(config.Details), &details) // the URL's own details are optional
			event["event_action"], event["client"], event["client_url"] = "trigger", cmp.Or(config.Client, "swarmvitals"), cmp.Or(config.ClientURL, m.URL)
			if event["client_url"] == "" {
				delete(event, "client_url")
			}
			event["payload"] = map[string]any{
				"summary": sanitize.ClipBytes(m.Title+". "+m.Summary, pagerDutySummary), "severity": config.Severity, "source": config.Source,
				"timestamp": m.StartedAt.Format(time.RFC3339), "group": m.Swarm, "class": m.Kind,
				"custom_details": map[string]any{"alert": m, "details": details},
			}
		}
		_, err := postJSON(ctx, address, nil, event)
		return 1, err
	}
}

// opsgenieSender uses the Alert API v2, with the alert's ID as the alias.
func opsgenieSender(config *opsgenie.Config) sendFunc {
	alerts := httpsOrigin(cmp.Or(config.Host, "api.opsgenie.com"), config.Port) + "/v2/alerts"
	header := http.Header{"Authorization": {"GenieKey " + config.APIKey}}
	source := cmp.Or(config.Source, "swarmvitals")
	return func(ctx context.Context, messages []message) (int, error) {
		m := messages[0]
		if m.Status == resolved {
			_, err := postJSON(ctx, alerts+"/"+m.ID+"/close?identifierType=alias", header, map[string]string{"source": source, "note": m.Title + ". " + m.Summary})
			return 1, err
		}
		_, err := postJSON(ctx, alerts, header, opsgenie.AlertPayload{
			Message: sanitize.Clip(m.Title, opsgenieMessage), Alias: m.ID, Description: m.body() + "\n" + config.Description, Source: source,
			Responders: config.Responders, VisibleTo: config.VisibleTo, Actions: config.Actions, Tags: config.Tags, Details: config.Details,
			Entity: config.Entity, Priority: config.Priority, User: config.User, Note: config.Note,
		})
		return 1, err
	}
}
