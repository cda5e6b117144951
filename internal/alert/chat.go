package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
)

// discordSender posts by itself: shoutrrr cannot turn mentions off, and retries for minutes without a way to stop it.
func discordSender(config *discord.Config) sendFunc {
	const suppressEmbeds = 1 << 2
	query := url.Values{"wait": {"true"}} // or else Discord reports success for a message that it did not save
	if config.ThreadID != "" {
		query.Set("thread_id", config.ThreadID)
	}
	address := "https://discord.com/api/webhooks/" + url.PathEscape(config.WebhookID) + "/" + url.PathEscape(config.Token) + "?" + query.Encode()
	return func(ctx context.Context, messages []message) (int, error) {
		title, body, n := compose(messages)
		payload := map[string]any{"content": title + "\n" + body, "allowed_mentions": map[string]any{"parse": []string{}}, "flags": suppressEmbeds}
		if config.Username != "" {
			payload["username"] = config.Username
		}
		if config.Avatar != "" {
			payload["avatar_url"] = config.Avatar
		}
		_, err := postJSON(ctx, address, nil, payload)
		return n, err
	}
}

// telegramSender posts by itself, since shoutrrr's errors do not say which chat failed or whether to try again.
func telegramSender(config *telegram.Config, chat string) sendFunc {
	id, topic, _ := strings.Cut(chat, ":")
	return func(ctx context.Context, messages []message) (int, error) {
		title, text, n := compose(messages)
		payload := map[string]any{"chat_id": id, "text": title + "\n" + text, "disable_web_page_preview": true, "disable_notification": !config.Notification}
		if thread, err := strconv.Atoi(topic); err == nil {
			payload["message_thread_id"] = thread
		}
		body, err := postJSON(ctx, "https://api.telegram.org/bot"+config.Token+"/sendMessage", nil, payload)
		var reply struct {
			OK          bool   `json:"ok"`
			Description string `json:"description"`
		}
		_ = json.Unmarshal(body, &reply) // a proxy's reply is not JSON, and not OK either
		switch {
		case err != nil && reply.Description != "":
			err = fmt.Errorf("%w: %s", err, reply.Description)
		case err == nil && !reply.OK:
			err = errors.New(strings.TrimSpace("the reply was not Telegram's OK. " + reply.Description))
		}
		return n, err
	}
}
