package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

const (
	sendTimeout = 30 * time.Second
	maxReply    = 64 << 10
)

// receiver delivers messages to one place, one call at a time.
type receiver struct {
	name      string
	dashboard string
	// send delivers the first n messages, at least one.
	send    func(ctx context.Context, messages []message) (n int, err error)
	secrets *strings.Replacer
}

func validName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(" ._-", r)
	})
}

func newReceiver(entry Receiver, dashboard string) (*receiver, error) {
	u, err := url.Parse(strings.TrimSpace(entry.URL))
	if err != nil || u.Scheme == "" || u.Opaque != "" || isHTTP(u) && u.Host == "" {
		return nil, errors.New("url must look like discord://TOKEN@ID or https://HOST/PATH, with special characters percent-encoded")
	}
	u = fromPasted(u)
	r := &receiver{dashboard: dashboard, secrets: secretsOf(u, entry.Headers)}
	service, _, _ := strings.Cut(u.Scheme, "+")
	switch {
	case isHTTP(u):
		service = "webhook"
		r.send, err = newWebhook(u, entry.Headers)
	case len(entry.Headers) > 0:
		err = errors.New("headers are for http(s) webhooks only; remove them")
	default:
		r.send, err = newChat(u)
	}
	if err != nil {
		return nil, r.scrub(err)
	}
	if r.name = cmp.Or(strings.TrimSpace(entry.Name), service); !validName(r.name) {
		return nil, errors.New("name must be at most 64 letters, digits, spaces, dots, dashes and underscores")
	}
	return r, nil
}

func isHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

// fromPasted turns the webhook addresses that Discord and Slack hand out into shoutrrr's form.
func fromPasted(u *url.URL) *url.URL {
	path := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case !isHTTP(u) || len(path) != 4:
	case (u.Host == "discord.com" || u.Host == "discordapp.com") && path[1] == "webhooks":
		return &url.URL{Scheme: "discord", User: url.User(path[3]), Host: path[2], RawQuery: u.RawQuery}
	case u.Host == "hooks.slack.com" && path[0] == "services":
		return &url.URL{Scheme: "slack", User: url.UserPassword("hook", strings.Join(path[1:], "-")), Host: "webhook"}
	}
	return u
}

// deliver sends the first of the messages, and returns those that went. Its error holds no secret.
func (r *receiver) deliver(ctx context.Context, messages []message) ([]message, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	for i := range messages {
		messages[i].URL = messages[i].link(r.dashboard)
	}
	n, err := r.send(ctx, messages)
	switch {
	case err == nil:
		return messages[:n], nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("not accepted within %s", sendTimeout)
	default:
		return nil, r.scrub(err)
	}
}

// scrub drops the error's chain with its secrets. The text can come from the remote service.
func (r *receiver) scrub(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return errors.New(clip(r.secrets.Replace(err.Error()), 400))
}

// secretsOf hides every part of a receiver's settings, since some service keeps its token in each of them.
func secretsOf(u *url.URL, headers map[string]string) *strings.Replacer {
	password, _ := u.User.Password()
	parts := append(strings.Split(u.Path, "/"), u.User.Username(), password, u.Hostname(), u.Fragment)
	for key, values := range u.Query() {
		parts = append(parts, values...)
		if values[0] == "" {
			parts = append(parts, key)
		}
	}
	for _, value := range headers {
		parts = append(parts, strings.Fields(value)...)
	}
	secrets := []string{password, base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))}
	for _, part := range parts {
		if len(part) >= 4 && part != u.Scheme {
			secrets = append(secrets, part, url.QueryEscape(part), url.PathEscape(part))
			// Services take tokens apart, and join them in other ways.
			secrets = append(secrets, tokenPiece.FindAllString(part, -1)...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "***")
		}
	}
	return strings.NewReplacer(pairs...)
}

var tokenPiece = regexp.MustCompile(`[A-Za-z0-9]{9,}`)

func newWebhook(u *url.URL, headers map[string]string) (func(context.Context, []message) (int, error), error) {
	header := http.Header{}
	for name, value := range headers {
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("headers must map names to single lines, as in Authorization: Bearer TOKEN")
		}
		header.Set(name, value)
	}
	return func(ctx context.Context, messages []message) (int, error) {
		_, err := postJSON(ctx, u.String(), header, messages[0])
		return 1, err
	}, nil
}

// A client that follows a redirect turns a POST into a GET, and takes its success for delivery.
var httpClient = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// postJSON returns the start of the reply, also with the error for a status other than 2xx.
func postJSON(ctx context.Context, address string, header http.Header, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "swarmvitals")
	for name, values := range header {
		request.Header[name] = values
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status decides
	if response.StatusCode/100 != 2 {
		return reply, fmt.Errorf("the reply was %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return reply, nil
}
