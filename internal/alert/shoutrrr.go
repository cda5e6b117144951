package alert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
	"github.com/nicholas-fedor/shoutrrr/pkg/util"
)

// maxHung bounds the calls that one silent service can leave hanging.
// Not all of shoutrrr's calls can be cancelled.
const maxHung = 8

// serviceRecipients returns the recipients of a shoutrrr URL.
func serviceRecipients(u *url.URL) ([]recipient, error) {
	scheme, _, _ := strings.Cut(u.Scheme, "+")
	known := append(slices.Collect(maps.Keys(shoutrrrServices)), "generic", "opsgenie", "pagerduty", "smtp")
	if !slices.Contains(known, scheme) {
		slices.Sort(known)
		return nil, fmt.Errorf("url must start with http, https or one of %s", strings.Join(known, ", "))
	}
	recipients, err := recipientsOf(scheme, *u)
	if err != nil {
		return nil, fmt.Errorf("url is not valid for %s: %w", u.Scheme, err)
	}
	return recipients, nil
}

func recipientsOf(scheme string, u url.URL) (_ []recipient, err error) {
	defer recoverAsError(&err)
	only := func(send sendFunc, err error) ([]recipient, error) { return []recipient{{send: send}}, err }
	switch {
	case u.Scheme == "smtp":
		return mailRecipients(&u)
	case u.Scheme == "pagerduty":
		return only(pagerDutySender(u))
	case u.Scheme == "opsgenie":
		return only(opsgenieSender(u))
	case scheme == "generic":
		return only(genericSender(u))
	case u.Scheme == "matrix": // opening that one logs in
		return only(shoutrrrSender(u), nil)
	}
	service, err := openService(u)
	if err != nil {
		return nil, err
	}
	switch s := service.(type) {
	case *discord.Service:
		return only(discordSender(s.Config), nil)
	case *telegram.Service:
		return oneForEach(s.Config.Chats, func(chat string) sendFunc { return telegramSender(s.Config, chat) }), nil
	case *teams.Service:
		return only(shoutrrrSender(u), checkTeams(s.Config.Host))
	default:
		return only(shoutrrrSender(u), nil)
	}
}

var (
	// connectorHost matches those of Office 365 connectors.
	connectorHost = regexp.MustCompile(`(?i)(\.webhook|^outlook)\.office(365)?\.com$`)
	errConnector  = errors.New("this is an Office 365 connector, which Microsoft has retired; make a Teams workflow, and give its URL with teams+ before it")
)

// checkTeams refuses a webhook that takes no messages any more.
func checkTeams(webhook string) error {
	u, err := url.Parse(webhook)
	switch {
	case err == nil && connectorHost.MatchString(u.Hostname()):
		return errConnector
	case err == nil && strings.HasSuffix(strings.ToLower(u.Hostname()), ".logic.azure.com"):
		return errors.New("this form of a workflow's URL was retired on 2025-11-30; copy the new one from the workflow's trigger")
	case teams.ValidateWebhookURL(webhook) != nil:
		return errors.New("this is not the webhook of a Teams workflow; make one, and give its URL with teams+ before it")
	}
	return nil
}

// oneForEach makes a recipient of each distinct address or chat.
func oneForEach(addresses []string, sender func(string) sendFunc) []recipient {
	var recipients []recipient
	for i, address := range addresses {
		to := recipient{key: digest(address), send: sender(address)}
		if len(addresses) > 1 {
			to.label = fmt.Sprintf("recipient %d", i+1)
		}
		if slices.Index(addresses, address) == i {
			recipients = append(recipients, to)
		}
	}
	return recipients
}

func shoutrrrSender(u url.URL) sendFunc {
	calls := make(chan struct{}, maxHung)
	return func(ctx context.Context, messages []message) (int, error) {
		select {
		case calls <- struct{}{}:
		default:
			return 0, errors.New("earlier attempts are still waiting for an answer")
		}
		title, body, n := compose(messages)
		result := make(chan error, 1)
		go func() {
			defer func() { <-calls }()
			result <- sendThroughShoutrrr(ctx, u, title, body)
		}()
		select {
		case err := <-result:
			return n, err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// openService takes a copy of the URL, since some services change it.
func openService(u url.URL) (_ types.Service, err error) {
	defer recoverAsError(&err)
	scheme, _, isCustom := strings.Cut(u.Scheme, "+")
	var service types.Service
	if create := shoutrrrServices[scheme]; create != nil {
		service = create()
	}
	address := &u
	if custom, ok := service.(types.CustomURLService); ok && isCustom {
		address, err = custom.GetServiceURLFromCustom(address)
	} else if isCustom {
		err = errors.New("this service takes no + in its scheme")
	}
	if err != nil {
		return nil, err
	}
	return service, service.Initialize(address, util.DiscardLogger)
}

// recoverAsError keeps a panic in one of shoutrrr's many services from ending the monitor.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("shoutrrr failed: %v", cause)
	}
}

// sendThroughShoutrrr opens the service afresh, since services keep parts of one message for the next.
func sendThroughShoutrrr(ctx context.Context, u url.URL, title, body string) (err error) {
	defer recoverAsError(&err)
	service, err := openService(u)
	if err != nil {
		return err
	}
	client := &replyWatcher{ctx: ctx}
	if s, ok := service.(interface{ SetHTTPClient(types.HTTPClient) }); ok && !hasOwnTLS(service) {
		s.SetHTTPClient(client)
	}
	switch s := service.(type) {
	case *slack.Service:
		escape := strings.NewReplacer("&", "&amp;", "\n\n", "\n") // each line becomes an attachment
		err = s.Send(escape.Replace(body), &types.Params{"title": escape.Replace(title)})
	case *ntfy.Service:
		err = s.Send(body, &types.Params{"title": mime.QEncoding.Encode("utf-8", title)})
	case *gotify.Service, *teams.Service:
		err = s.Send(body, &types.Params{"title": title})
	default:
		// Not every service has a title, and those without refuse one.
		err = s.Send(title+"\n"+body, &types.Params{})
	}
	if err != nil && client.last.error != nil {
		client.last.error = err
		return client.last
	}
	return err
}

// hasOwnTLS reports whether the URL asks for TLS settings that only the service's own HTTP client has.
func hasOwnTLS(service types.Service) bool {
	switch s := service.(type) {
	case *ntfy.Service:
		return s.Config.DisableTLSVerification
	case *gotify.Service:
		return s.Config.InsecureSkipVerify
	case *mattermost.Service:
		return s.Config.DisableTLS
	default:
		return false
	}
}

// replyWatcher is the HTTP client for one call to a service. shoutrrr's errors leave out the status and Retry-After.
type replyWatcher struct {
	ctx context.Context
	// last is zero unless the last reply was not a 2xx.
	last deliveryError
}

func (w *replyWatcher) Do(r *http.Request) (*http.Response, error) {
	response, err := httpClient.Do(r.WithContext(w.ctx)) //nolint:gosec // the operator configured this address
	if w.last = (deliveryError{}); err == nil && response.StatusCode/100 != 2 {
		w.last = errorOfReply(response)
	}
	return response, err
}
