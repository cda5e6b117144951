package alert

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/generic"
)

// innerCapital matches where shoutrrr puts a dash into a header's name, as in acceptLanguage.
var innerCapital = regexp.MustCompile(`([^-])([A-Z])`)

// genericSender serves shoutrrr's generic:// URLs without its code for sending, which runs text templates.
// Any use of those makes the linker keep every method of every type in the program.
func genericSender(u url.URL) (sendFunc, error) {
	header, fields := http.Header{}, map[string]string{}
	for key, values := range u.Query() {
		if name, ok := strings.CutPrefix(key, "@"); ok {
			header.Set(innerCapital.ReplaceAllString(name, "$1-$2"), values[0])
		} else if name, ok := strings.CutPrefix(key, "$"); ok {
			fields[name] = values[0]
		}
	}
	config, _ := generic.DefaultConfig()
	if err := config.SetURL(&u); err != nil {
		return nil, err
	}
	config.DisableTLS = config.DisableTLS || u.Scheme == "generic+http"
	asJSON := strings.EqualFold(config.Template, "json")
	if !asJSON && config.Template != "" {
		return nil, errors.New("template can only be json")
	}
	if !asJSON {
		config.ContentType = "text/plain"
	}
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", config.ContentType)
	}
	return func(ctx context.Context, messages []message) (int, error) {
		title, text, n := compose(messages)
		body := []byte(title + "\n" + text)
		if asJSON {
			object := map[string]string{config.MessageKey: string(body)}
			for name, value := range fields {
				object[name] = value
			}
			body, _ = json.Marshal(object) // strings always encode
		}
		_, err := request(ctx, config.RequestMethod, config.WebhookURL().String(), header, body)
		return n, err
	}, nil
}
