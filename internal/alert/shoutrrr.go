package alert

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
	"github.com/nicholas-fedor/shoutrrr/pkg/util"
)

// maxHung bounds the calls that one silent service can leave hanging.
// Not all of shoutrrr's calls can be cancelled, and those to SMTP servers have no deadline.
const maxHung = 8

// serviceRecipients returns the recipients of a shoutrrr URL.
func serviceRecipients(u *url.URL) ([]recipient, error) {
	// shoutrrr's logger service prints nowhere here, which would pass for delivery.
	known := slices.DeleteFunc(new(router.ServiceRouter).ListServices(), func(s string) bool { return s == "logger" })
	if scheme, _, _ := strings.Cut(u.Scheme, "+"); !slices.Contains(known, scheme) {
		slices.Sort(known)
		return nil, fmt.Errorf("url must start with http, https or one of %s", strings.Join(known, ", "))
	}
	var service types.Service
	if u.Scheme != "matrix" { // opening that one logs in
		var err error
		if service, err = openService(*u); err != nil {
			return nil, fmt.Errorf("url is not valid for %s: %w", u.Scheme, err)
		}
	}
	switch s := service.(type) {
	case *discord.Service:
		return []recipient{{send: discordSender(s.Config)}}, nil
	case *pagerduty.Service:
		return []recipient{{send: pagerDutySender(s.Config)}}, nil
	case *opsgenie.Service:
		return []recipient{{send: opsgenieSender(s.Config)}}, nil
	case *telegram.Service:
		return oneForEach(s.Config.Chats, func(chat string) sendFunc { return telegramSender(s.Config, chat) }), nil
	case *smtp.Service:
		return oneForEach(s.Config.ToAddresses, func(address string) sendFunc { return shoutrrrSender(*u, address) }), nil
	default:
		return []recipient{{send: shoutrrrSender(*u, "")}}, nil
	}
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

// shoutrrrSender sends through shoutrrr. mailbox is the one address of an SMTP URL to send to.
func shoutrrrSender(u url.URL, mailbox string) sendFunc {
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
			result <- sendThroughShoutrrr(ctx, u, mailbox, title, body)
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
	var services router.ServiceRouter
	if strings.Contains(u.Scheme, "+") {
		return services.Locate(u.String())
	}
	// Locate would drop the reason for which a URL is refused.
	service, err := services.NewService(u.Scheme)
	if err != nil {
		return nil, err
	}
	return service, service.Initialize(&u, util.DiscardLogger)
}

// recoverAsError keeps a panic in one of shoutrrr's many services from ending the monitor.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("shoutrrr failed: %v", cause)
	}
}

// sendThroughShoutrrr opens the service afresh, since services keep parts of one message for the next.
func sendThroughShoutrrr(ctx context.Context, u url.URL, mailbox, title, body string) (err error) {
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
	case *gotify.Service:
		err = s.Send(body, &types.Params{"title": title})
	case *teams.Service:
		if teams.ValidateWebhookURL(s.Config.Host) != nil {
			return errors.New("this is not the webhook of a Teams workflow; make one, and give its URL with teams+ before it")
		}
		err = s.Send(body, &types.Params{"title": title})
	case *smtp.Service:
		s.Config.ToAddresses = []string{mailbox}
		return errorOfMail(s.Send(body, &types.Params{"subject": title}))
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

// errorOfMail takes the replies from 550 to 554 as final: they refuse the mailbox or the message (RFC 5321, 4.2.3).
// A 554 can also be the greeting of a server that is out of service.
func errorOfMail(err error) error {
	reply, ok := errors.AsType[*textproto.Error](err)
	if !ok || reply.Code < 550 || reply.Code > 554 {
		return err
	}
	failure := deliveryError{error: err, fault: messageRefused, reason: fmt.Sprintf("the mail server replied %d", reply.Code)}
	if reply.Code == 554 {
		failure.fault = somethingRefused
	}
	return failure
}
