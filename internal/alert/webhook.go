package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const maxReply = 64 << 10

func isHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func newWebhook(u *url.URL, headers map[string]string) (sendFunc, error) {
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
		// A webhook is the operator's own program, which can have its own view of a message.
		if failure, ok := errors.AsType[deliveryError](err); ok && (failure.status == http.StatusBadRequest || failure.status == http.StatusUnprocessableEntity) {
			failure.fault = messageRefused
			return 1, failure
		}
		return 1, err
	}, nil
}

// A client that follows a redirect turns a POST into a GET, and takes its success for delivery.
var httpClient = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// postJSON returns what request does.
func postJSON(ctx context.Context, address string, header http.Header, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	all := http.Header{"Content-Type": {"application/json"}}
	maps.Copy(all, header)
	return request(ctx, http.MethodPost, address, all, body)
}

// request returns the start of the reply, also with the deliveryError for a status other than 2xx.
func request(ctx context.Context, method, address string, header http.Header, body []byte) ([]byte, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("User-Agent", "swarmvitals")
	maps.Copy(outgoing.Header, header)
	response, err := httpClient.Do(outgoing)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status decides
	if response.StatusCode/100 != 2 {
		return reply, errorOfReply(response)
	}
	return reply, nil
}

// errorOfReply says what a status other than 2xx means for the message. Services answer a wrong key or chat with 400 or 422 too.
func errorOfReply(response *http.Response) deliveryError {
	code := response.StatusCode
	e := deliveryError{status: code, reason: strings.TrimSpace(fmt.Sprintf("the reply was %d %s", code, http.StatusText(code)))}
	e.error = errors.New(e.reason)
	switch {
	case code == http.StatusRequestEntityTooLarge:
		e.fault = messageRefused
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooEarly && code != http.StatusTooManyRequests:
		e.fault = somethingRefused
	}
	after := strings.TrimSpace(response.Header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(after, 64); err == nil && seconds > 0 {
		e.retryAfter = time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))
	} else if at, err := http.ParseTime(after); err == nil {
		e.retryAfter = min(time.Until(at), longestRetryAfter)
	}
	return e
}
