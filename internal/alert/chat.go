package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
	"github.com/nicholas-fedor/shoutrrr/pkg/util"
)

// maxHung bounds the calls that one silent service can leave hanging. shoutrrr's calls cannot be
// cancelled, and those to SMTP servers and Slack's API have no deadline.
const maxHung = 8

// newChat returns a sender for a shoutrrr URL.
func newChat(u *url.URL) (func(context.Context, []message) (int, error), error) {
	// shoutrrr's logger service prints nowhere here, which would pass for delivery.
	known := slices.DeleteFunc(new(router.ServiceRouter).ListServices(), func(s string) bool { return s == "logger" })
	if scheme, _, _ := strings.Cut(u.Scheme, "+"); !slices.Contains(known, scheme) {
		slices.Sort(known)
		return nil, fmt.Errorf("url must start with http, https or one of %s", strings.Join(known, ", "))
	}
	if u.Scheme != "matrix" { // opening that one logs in
		if _, err := openService(*u); err != nil {
			return nil, fmt.Errorf("url is not valid for %s: %w", u.Scheme, err)
		}
	}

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
			result <- sendChat(ctx, *u, title, body)
		}()
		select {
		case err := <-result:
			return n, err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}, nil
}

// openService takes a copy of the URL, since some services change it.
func openService(u url.URL) (_ types.Service, err error) {
	defer contain(&err)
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

// contain keeps a panic in one of shoutrrr's many services from ending the monitor.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("shoutrrr failed: %v", cause)
	}
}

// sendChat opens the service afresh, since services keep parts of one message for the next.
func sendChat(ctx context.Context, u url.URL, title, body string) (err error) {
	defer contain(&err)
	service, err := openService(u)
	if err != nil {
		return err
	}
	switch s := service.(type) {
	case *discord.Service:
		return sendDiscord(ctx, s.Config, title+"\n"+body)
	case *telegram.Service:
		return sendTelegram(ctx, s.Config, title+"\n"+body)
	case *slack.Service:
		escape := strings.NewReplacer("&", "&amp;", "\n\n", "\n") // each line becomes an attachment
		return s.Send(escape.Replace(body), &types.Params{"title": escape.Replace(title)})
	case *ntfy.Service:
		if !s.Config.DisableTLSVerification {
			s.SetHTTPClient(httpClient) // its own ignores proxy settings and never closes idle connections
		}
		return s.Send(body, &types.Params{"title": mime.QEncoding.Encode("utf-8", title)})
	case *smtp.Service:
		return s.Send(body, &types.Params{"subject": mime.QEncoding.Encode("utf-8", title)})
	default:
		// Not every service has a title, and those without refuse one.
		return s.Send(title+"\n"+body, &types.Params{})
	}
}

// sendDiscord posts by itself: shoutrrr cannot turn mentions off, and retries for minutes without a way to stop it.
func sendDiscord(ctx context.Context, config *discord.Config, text string) error {
	const suppressEmbeds = 1 << 2
	payload := map[string]any{"content": text, "allowed_mentions": map[string]any{"parse": []string{}}, "flags": suppressEmbeds}
	if config.Username != "" {
		payload["username"] = config.Username
	}
	if config.Avatar != "" {
		payload["avatar_url"] = config.Avatar
	}
	address, err := url.Parse(discord.CreateAPIURLFromConfig(config))
	if err != nil {
		return err
	}
	query := address.Query()
	query.Set("wait", "true") // or else Discord reports success for a message that it did not save
	address.RawQuery = query.Encode()
	_, err = postJSON(ctx, address.String(), nil, payload)
	return err
}

// sendTelegram posts by itself: shoutrrr reports success when Telegram cannot be reached.
func sendTelegram(ctx context.Context, config *telegram.Config, text string) error {
	var failures []error
	for _, chat := range config.Chats {
		payload := map[string]any{"text": text, "disable_web_page_preview": true, "disable_notification": !config.Notification}
		id, topic, _ := strings.Cut(chat, ":")
		payload["chat_id"] = id
		if thread, err := strconv.Atoi(topic); err == nil {
			payload["message_thread_id"] = thread
		}
		body, err := postJSON(ctx, "https://api.telegram.org/bot"+config.Token+"/sendMessage", nil, payload)
		var reply struct {
			OK          bool   `json:"ok"`
			Description string `json:"description"`
		}
		switch decoded := json.Unmarshal(body, &reply) == nil; {
		case decoded && reply.Description != "" && !reply.OK:
			failures = append(failures, errors.New(reply.Description))
		case err != nil:
			failures = append(failures, err)
		case !reply.OK:
			failures = append(failures, errors.New("the reply was not Telegram's"))
		}
	}
	return errors.Join(failures...)
}
