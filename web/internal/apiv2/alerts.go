package apiv2

import (
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
	"github.com/swarmvitals/swarmvitals/web/internal/site"
)

func (s *api) alertRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/api/v2/alerts", Handle: s.getAlerts, Absent: s.NeedsAlerts(),
		ID: "getAlerts", Summary: "The alerts that are pending, firing or silenced, and what each receiver was last sent",
		Reply: alertsReply{}, Refusals: []int{409, 503},
	}}
}

type alertsReply struct {
	Alerts    []alertItem    `json:"alerts" doc:"Those that fire first, and each group from the newest."`
	Receivers []receiverItem `json:"receivers" doc:"Empty for a visitor, as are told and told_with."`
}

type alertItem struct {
	ID         string    `json:"id" doc:"As in its messages."`
	Kind       string    `json:"kind"`
	Subject    string    `json:"subject" doc:"Empty for a fault of the whole swarm."`
	Below      float64   `json:"below,omitempty" doc:"The rule's threshold, for a kind that has one."`
	Model      string    `json:"model,omitempty"`
	PeerID     string    `json:"peer_id,omitempty" doc:"The subject, or else the peer that caused the fault."`
	State      string    `json:"state" enum:"pending,firing" doc:"Pending until the fault has lasted long enough for a rule. A silence does not change it."`
	Silenced   bool      `json:"silenced"`
	SilencedBy []string  `json:"silenced_by" doc:"The IDs of the silences."`
	Flapping   bool      `json:"flapping"`
	LastSeen   string    `json:"last_seen" enum:"down,up,unknown" doc:"What the monitor saw when it last looked. Up means that the recovery is not yet confirmed."`
	StartedAt  time.Time `json:"started_at"`
	Title      string    `json:"title"`
	Cause      string    `json:"cause"`
	Summary    string    `json:"summary"`
	Advice     string    `json:"advice"`
	URL        string    `json:"url" doc:"The subject's page."`
	Told       []string  `json:"told" doc:"The receivers for which a message about it was queued."`
	ToldWith   []string  `json:"told_with" doc:"If nobody is told of it because they heard of the same incident, the IDs of those alerts."`
}

type receiverItem struct {
	Name     string         `json:"name"`
	Queued   int            `json:"queued" doc:"Messages that wait for delivery."`
	Failing  bool           `json:"failing" doc:"The last attempt failed, and will be repeated."`
	LastSent *deliveryItem  `json:"last_sent"`
	Refused  []deliveryItem `json:"refused" doc:"The latest messages that it refused for good, the oldest first."`
}

type deliveryItem struct {
	At       time.Time `json:"at"`
	ID       string    `json:"id" doc:"The alert's."`
	Status   string    `json:"status" enum:"firing,resolved"`
	Headline string    `json:"headline"`
	Reason   string    `json:"reason,omitempty" doc:"Why it was refused."`
}

func (s *api) getAlerts(w http.ResponseWriter, r *http.Request) error {
	o := s.AlertOverview(s.View().Policy)
	if !o.Known {
		return site.AlertsUnknown(o)
	}
	home := s.URL(r) + "/"
	return httpx.WriteJSON(w, http.StatusOK, httpx.TypeJSON, alertsReply{
		Alerts:    httpx.Each(o.Alerts, func(a *alert.Alert) alertItem { return newAlertItem(a, home) }),
		Receivers: httpx.Each(o.Receivers, newReceiverItem),
	})
}

func newAlertItem(a *alert.Alert, home string) alertItem {
	item := alertItem{
		ID: a.ID, Kind: string(a.Kind), Subject: a.Subject, Below: a.Below, Model: a.Model, PeerID: a.PeerID,
		State: "pending", Flapping: a.Flapping, LastSeen: "down", StartedAt: a.StartedAt,
		Silenced: len(a.SilencedBy) > 0, SilencedBy: httpx.Each(a.SilencedBy, func(s *alert.Silence) string { return s.ID }),
		Title: a.Title, Cause: a.Cause, Summary: a.Summary, Advice: a.Advice, URL: home + a.Page,
		Told: httpx.List(a.Told), ToldWith: httpx.List(a.ToldWith),
	}
	if a.Firing {
		item.State = "firing"
	}
	if a.Unknown {
		item.LastSeen = "unknown"
	} else if a.Recovering {
		item.LastSeen = "up"
	}
	return item
}

func newReceiverItem(r *alert.ReceiverStatus) receiverItem {
	item := receiverItem{
		Name: r.Name, Queued: r.Queued, Failing: r.Failing,
		Refused: httpx.Each(r.Refused, func(d *alert.Delivery) deliveryItem { return deliveryItem(*d) }),
	}
	if !r.LastSent.At.IsZero() {
		item.LastSent = new(deliveryItem(r.LastSent))
	}
	return item
}
