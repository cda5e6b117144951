package alert

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/internal/setting"
)

const sendTimeout = 30 * time.Second

// receiver is a Receiver that has been checked.
type receiver struct {
	name      string
	dashboard string
	// owner is set if it hears only of that owner's servers.
	owner string
	// fingerprint changes with the receiver's URL and headers.
	fingerprint string
	// recipients has one item, unless the URL names several addresses or chats.
	recipients []recipient
	secrets    secrets
}

// recipient is one place that a receiver's messages go to. One that fails holds up no other.
type recipient struct {
	// key identifies it among the receiver's, without giving its address away.
	key string
	// label is empty for a receiver's only recipient.
	label string
	send  sendFunc
}

// sendFunc tries to deliver the first n messages, at least one.
type sendFunc func(ctx context.Context, messages []message) (n int, err error)

// deliveryError is a failure that says more than "try again".
type deliveryError struct {
	error
	fault deliveryFault
	// reason is fit for a public page.
	reason     string
	retryAfter time.Duration
	// status is that of an HTTP reply.
	status int
}

type deliveryFault int

const (
	temporary deliveryFault = iota
	// messageRefused means that the recipient will never take this message.
	messageRefused
	// somethingRefused means that either the message or the receiver's settings are at fault.
	somethingRefused
)

func validName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(" ._-", r)
	})
}

func digest(value any) string {
	sum := sha256.Sum256(fmt.Append(nil, value))
	return hex.EncodeToString(sum[:4])
}

func newReceiver(entry Receiver, dashboard string) (*receiver, error) {
	u, err := url.Parse(strings.TrimSpace(entry.URL))
	if err != nil || u.Scheme == "" || u.Opaque != "" || isHTTP(u) && u.Host == "" {
		return nil, setting.At(errors.New("url must look like discord://TOKEN@ID or https://HOST/PATH, with special characters percent-encoded"), "url")
	}
	r := &receiver{dashboard: dashboard, fingerprint: digest(entry), secrets: secretsOf(u, entry.Headers)}
	u = fromPasted(u)
	service, _, _ := strings.Cut(u.Scheme, "+")
	key := "headers"
	switch {
	case isHTTP(u) && connectorHost.MatchString(u.Hostname()):
		key, err = "url", errConnector
	case isHTTP(u):
		service, r.recipients = "webhook", make([]recipient, 1)
		r.recipients[0].send, err = newWebhook(u, entry.Headers)
	case len(entry.Headers) > 0:
		err = errors.New("headers are for http(s) webhooks only; remove them")
	default:
		key = "url"
		r.recipients, err = serviceRecipients(u)
	}
	if err != nil {
		return nil, setting.At(r.secrets.scrub(err), key)
	}
	if r.name = cmp.Or(strings.TrimSpace(entry.Name), service); !validName(r.name) {
		return nil, setting.At(errors.New("name must be at most 64 letters, digits, spaces, dots, dashes and underscores"), "name")
	}
	return r, nil
}

var (
	discordHost = regexp.MustCompile(`(?i)^((ptb|canary|www)\.)?discord(app)?\.com$`)
	discordPath = regexp.MustCompile(`^/api(?:/v\d+)?/webhooks/([^/]+)/([^/]+)/?$`)
	slackPath   = regexp.MustCompile(`^/services/([^/]+/[^/]+/[^/]+)/?$`)
)

// fromPasted turns the webhook addresses that Discord, Slack and Teams hand out into shoutrrr's form.
// That of Teams needs teams+ before it, since the same hosts take JSON webhooks too.
func fromPasted(u *url.URL) *url.URL {
	if u.Scheme == "teams+https" {
		return &url.URL{Scheme: "teams", RawQuery: url.Values{"host": {strings.TrimPrefix(u.String(), "teams+")}}.Encode()}
	}
	if parts := discordPath.FindStringSubmatch(u.Path); parts != nil && isHTTP(u) && discordHost.MatchString(u.Hostname()) {
		query := u.Query()
		query.Del("wait") // which shoutrrr refuses, and sendDiscord sets
		return &url.URL{Scheme: "discord", User: url.User(parts[2]), Host: parts[1], RawQuery: query.Encode()}
	}
	if parts := slackPath.FindStringSubmatch(u.Path); parts != nil && isHTTP(u) && strings.EqualFold(u.Hostname(), "hooks.slack.com") {
		return &url.URL{Scheme: "slack", User: url.UserPassword("hook", strings.ReplaceAll(parts[1], "/", "-")), Host: "webhook"}
	}
	return u
}

// deliver sends the first of the messages to one recipient, and returns those that it tried.
// Its error is a deliveryError, and holds no secret.
func (r *receiver) deliver(ctx context.Context, to recipient, messages []message) ([]message, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	outgoing := make([]message, len(messages))
	for i, m := range messages {
		m.URL, m.Page, m.Done = m.link(r.dashboard), "", nil
		outgoing[i] = m
	}
	n, err := to.send(ctx, outgoing)
	if err == nil {
		return messages[:n], nil
	}
	failure, _ := errors.AsType[deliveryError](err)
	if failure.error = r.secrets.scrub(err); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.error = fmt.Errorf("not accepted within %s", sendTimeout)
	}
	if to.label != "" {
		failure.error, failure.reason = fmt.Errorf("%s: %w", to.label, failure.error), failure.reason+", for "+to.label
	}
	return messages[:n], failure
}
