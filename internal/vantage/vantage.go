// Package vantage reads what other swarmvitals instances, on other networks, see of the swarm.
package vantage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// Route is where an instance serves its Reach.
const Route = "/api/v2/reach"

const (
	maxPoints = 16
	// patience is how long a crawl waits for a vantage point.
	patience = 5 * time.Second
	// maxReply has room for 10,000 servers several times over.
	maxReply = 8 << 20
	// freshFor is how many of its own periods a vantage point's data counts, and longestFresh a bound on that.
	freshFor     = 3
	longestFresh = 30 * time.Minute
	freshAnyway  = 30 * time.Second
)

// Reach is what an instance reaches itself. It has nothing that it learned from other vantage points.
type Reach struct {
	Source       string          `json:"source" enum:"live,demo,replay"`
	UpdatedAt    *time.Time      `json:"updated_at" doc:"When the last good crawl ended; null if there has been none."`
	Stale        bool            `json:"stale" doc:"The data is older than it should be."`
	UpdatePeriod float64         `json:"update_period_seconds"`
	Newcomers    string          `json:"newcomers" enum:"passed,failed,not_checked" doc:"Whether a new client on this monitor's network can join."`
	Servers      []ReachedServer `json:"servers" doc:"Those that are known to be reached or not, from here."`
}

// ReachedServer is one server of a Reach.
type ReachedServer struct {
	PeerID  string       `json:"peer_id"`
	Reached bool         `json:"reached"`
	Code    finding.Code `json:"code,omitempty" doc:"Why it is not reached."`
}

// NewReach leaves out a server that was not checked, that has its one crawl's grace, or that still waits for a relay.
func NewReach(r *judge.Report, source string, period time.Duration) Reach {
	reply := Reach{Source: source, Stale: r.Stale(), UpdatePeriod: period.Seconds(), Newcomers: r.Newcomers.Outcome.String(), Servers: []ReachedServer{}}
	if r.HasData() {
		reply.UpdatedAt = &r.UpdatedAt
	}
	for i := range r.Peers {
		switch p := &r.Peers[i]; {
		case p.Reach.Outcome == judge.Passed:
			reply.Servers = append(reply.Servers, ReachedServer{PeerID: p.ID, Reached: true})
		case p.Reach.Outcome == judge.Failed && p.State == judge.Unreachable && len(p.Findings) > 0 && !p.WaitingForRelay:
			reply.Servers = append(reply.Servers, ReachedServer{PeerID: p.ID, Code: p.Findings[0].Code})
		}
	}
	return reply
}

// Point is another instance.
type Point struct {
	Label string
	URL   *url.URL
}

const maxLabel = 40

var labelled = regexp.MustCompile(`^([\pL\pN][\pL\pN_.-]*)=(.*)$`)

// Parse reads items of the form URL or LABEL=URL. Without a label, a point is called by its place in the list,
// since labels are public and its address may not be.
func Parse(items []string) ([]Point, error) {
	if len(items) > maxPoints {
		return nil, fmt.Errorf("there are %d vantage points, over the limit of %d", len(items), maxPoints)
	}
	var points []Point
	for i, item := range items {
		var label string
		if match := labelled.FindStringSubmatch(item); match != nil {
			label, item = match[1], match[2]
		}
		if utf8.RuneCountInString(label) > maxLabel {
			return nil, fmt.Errorf("the label of vantage point %d has over %d characters", i+1, maxLabel)
		}
		address, err := url.Parse(item)
		if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
			return nil, fmt.Errorf("vantage point %d must be a monitor's URL or LABEL=URL, such as office=https://health.example.org; a label has no space", i+1)
		}
		label = cmp.Or(label, fmt.Sprint("point-", i+1))
		if slices.ContainsFunc(points, func(p Point) bool { return p.Label == label }) {
			return nil, fmt.Errorf("two vantage points are called %s; give each its own LABEL=", label)
		}
		if slices.ContainsFunc(points, func(p Point) bool { return p.URL.JoinPath(Route).String() == address.JoinPath(Route).String() }) {
			return nil, fmt.Errorf("vantage point %d has the URL of an earlier one", i+1)
		}
		points = append(points, Point{label, address})
	}
	return points, nil
}

// Reader returns a health.Config's Vantages, which is nil without points.
func Reader(points []Point) func(context.Context) []seen.Vantage {
	if len(points) == 0 {
		return nil
	}
	return func(ctx context.Context) []seen.Vantage {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		vantages := make([]seen.Vantage, len(points))
		var reading sync.WaitGroup
		for i, p := range points {
			reading.Go(func() { vantages[i] = p.read(ctx) })
		}
		reading.Wait()
		return vantages
	}
}

var knownCodes = finding.Codes()

func (p Point) read(ctx context.Context) seen.Vantage {
	v := seen.Vantage{Label: p.Label}
	reply, theirNow, err := p.fetch(ctx)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL can hold a secret
		}
		v.Failure, v.Detail = seen.VantageSilent, fmt.Sprintf("%.300v", err)
		return v
	}
	period := time.Duration(min(max(reply.UpdatePeriod, 0), longestFresh.Seconds()) * float64(time.Second))
	age := max(theirNow.Sub(*cmp.Or(reply.UpdatedAt, &theirNow)), 0)
	switch {
	case reply.Source == "replay":
		v.Failure = seen.VantageReplays
	case reply.UpdatedAt == nil:
		v.Failure = seen.VantageNotReady
	case reply.Stale || age > min(freshFor*period+freshAnyway, longestFresh):
		v.Failure = seen.VantageStale
	}
	if v.Failure != "" {
		return v
	}
	v.Time, v.ShutOut = time.Now().Add(-age).UTC().Round(0), reply.Newcomers == judge.Failed.String()
	for _, s := range reply.Servers {
		peer := seen.VantagePeer{ID: s.PeerID}
		switch {
		case s.Reached:
		case slices.Contains(knownCodes, s.Code):
			peer.Fault = string(s.Code)
		default:
			peer.Fault = string(finding.DialFailed)
		}
		v.Peers = append(v.Peers, peer)
	}
	return v
}

// fetch also returns the time by the point's own clock, so that the age of its data does not depend on ours.
func (p Point) fetch(ctx context.Context) (reply Reach, theirNow time.Time, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL.JoinPath(Route).String(), nil)
	if err != nil {
		return reply, theirNow, err
	}
	// Only the configured host is contacted.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return reply, theirNow, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return reply, theirNow, errors.New("it has no " + Route + ": it is an older release, or this is not a dashboard's URL")
	case response.StatusCode != http.StatusOK:
		return reply, theirNow, errors.New(strings.TrimSpace(fmt.Sprint("it answers with status ", response.StatusCode, " ", response.Header.Get("Location"))))
	case json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply) != nil || reply.Servers == nil:
		return reply, theirNow, fmt.Errorf("its reply is not a monitor's, or is over %d MiB", maxReply>>20)
	}
	if theirNow, err = http.ParseTime(response.Header.Get("Date")); err != nil {
		theirNow = time.Now()
	}
	return reply, theirNow, nil
}
