package alert

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secrets masks the parts of a URL and its headers.
type secrets struct{ *strings.Replacer }

// scrub drops the error's chain with its secrets. The text can come from the remote service.
func (s secrets) scrub(err error) error {
	if err == nil {
		return nil
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return errors.New(clip(s.Replace(err.Error()), maxSentence))
}

// secretsOf hides every part of a receiver's settings, since some service keeps its token in each of them.
func secretsOf(u *url.URL, headers map[string]string) secrets {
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
	texts := []string{password, base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))}
	for _, part := range parts {
		if len(part) >= 4 && part != u.Scheme {
			texts = append(texts, part, url.QueryEscape(part), url.PathEscape(part))
			// Services take tokens apart, and join them in other ways.
			texts = append(texts, tokenPiece.FindAllString(part, -1)...)
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range texts {
		if secret != "" {
			pairs = append(pairs, secret, "***")
		}
	}
	return secrets{strings.NewReplacer(pairs...)}
}

var tokenPiece = regexp.MustCompile(`[A-Za-z0-9]{9,}`)
