package alert

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

// routingKey matches the key of a service's integration, and that of a ruleset or an orchestration, which starts with R.
var routingKey = regexp.MustCompile(`^[0-9A-Za-z]{32}$`)

func pagerDutyConfig(u url.URL) (*pagerduty.Config, error) {
	key := strings.Trim(u.Path, "/")
	if !routingKey.MatchString(key) {
		return nil, errors.New("it must end in an integration key of 32 letters and digits, as in pagerduty:///KEY; a key for the REST API does not work")
	}
	config := &pagerduty.Config{Severity: "error", Source: "default"}
	u.Path = "/" + strings.Repeat("0", len(key)) // shoutrrr takes hexadecimal keys only
	if err := config.SetURL(&u); err != nil {
		return nil, err
	}
	config.IntegrationKey, config.Severity = key, strings.ToLower(strings.TrimSpace(config.Severity))
	if !slices.Contains([]string{"critical", "error", "warning", "info"}, config.Severity) {
		return nil, errors.New("severity must be critical, error, warning or info")
	}
	return config, nil
}

// pagerDutySender uses the Events API v2.
func pagerDutySender(u url.URL) (sendFunc, error) {
	config, err := pagerDutyConfig(u)
	if err != nil {
		return nil, err
	}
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
	}, nil
}

// Jira Service Management, Opsgenie's successor, has the same API under a path of its own.
const jiraHost, jiraPath = "api.atlassian.com", "/jsm/ops/integration"

// opsgenieSender uses the Alert API v2, with the alert's ID as the alias. What the URL has before the key is the API's path.
func opsgenieSender(u url.URL) (sendFunc, error) {
	config := new(opsgenie.Config)
	if err := config.SetURL(&u); err != nil {
		return nil, err
	}
	base, key := path.Split(strings.TrimRight(u.Path, "/"))
	if base = strings.TrimRight(base, "/"); strings.EqualFold(config.Host, jiraHost) {
		base = jiraPath
	}
	config.APIKey, config.Priority = key, strings.ToUpper(strings.TrimSpace(config.Priority))
	switch {
	case key == "":
		return nil, errors.New("it must end in the integration's API key")
	case !slices.Contains([]string{"", "P1", "P2", "P3", "P4", "P5"}, config.Priority):
		return nil, errors.New("priority must be from P1 to P5")
	}
	alerts := httpsOrigin(cmp.Or(config.Host, "api.opsgenie.com"), config.Port) + base + "/v2/alerts"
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
	}, nil
}
