package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/health/probe"
)

// diagnoseVia has a running monitor make the check.
func diagnoseVia(ctx context.Context, monitor, token, target string, onStep func(probe.Step)) (probe.Diagnosis, error) {
	base, err := url.Parse(strings.TrimSpace(monitor))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return probe.Diagnosis{}, errors.New("--via must be a monitor's URL that starts with http:// or https://")
	}
	if _, addr, _ := probe.ParseTarget(target); addr == nil {
		token = "" // a peer ID needs none, and the token in the environment may be that of another monitor
	}
	progress("waiting for the monitor's check")
	d, err := postDiagnose(ctx, base.JoinPath("api/v2/diagnose"), token, target)
	progress("")
	if err != nil {
		return d, exitError{exitUnknown, fmt.Errorf("the monitor at %s made no check: %w", base.Host, err)}
	}
	d.From = "the monitor at " + base.Host
	for _, step := range d.Steps {
		onStep(step)
	}
	return d, nil
}

func postDiagnose(ctx context.Context, endpoint *url.URL, token, target string) (d probe.Diagnosis, err error) {
	const maxReply = 1 << 20
	body, err := json.Marshal(map[string]string{"target": target})
	if err != nil {
		return d, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return d, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// A followed redirect would turn the POST into a GET, and end in a puzzling error.
	client := &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return d, err
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode != http.StatusOK {
		var problem struct{ Detail string }
		_ = reply.Decode(&problem) // a proxy's error page has no detail
		if location := response.Header.Get("Location"); location != "" {
			problem.Detail = "it redirects to " + location
		}
		return d, fmt.Errorf("%s: %s", response.Status, cmp.Or(problem.Detail, "is that the URL of a swarmvitals dashboard?"))
	}
	if err := reply.Decode(&d); err != nil || len(d.Steps) == 0 {
		return d, errors.New("its reply is not a diagnosis; is that the URL of a swarmvitals dashboard?")
	}
	return d, nil
}
