package redact

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/swarmvitals/swarmvitals/health"
	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

var noAddresses = Policy{HideAddresses: true}

func TestTextLosesAddressesAndPorts(t *testing.T) {
	for text, want := range map[string]string{
		"at 203.0.113.9:80, or so":                   "at [hidden], or so",
		"[/dns4/gpu.example.org/tcp/1, /ip6/::1/ws]": "[[hidden], [hidden]]",
		"Try /DNSADDR/example.org.":                  "Try [hidden].",
		"http://[2001:db8::9]:80/":                   "http://[hidden]/",
		"2001:db8:0:0:0:0:0:9":                       "[hidden]",
		"gpu.example.org:31330 (localhost:8080)":     "[hidden] (localhost:8080)",
		"Open TCP port 31330. Use --port 31330.":     "Open TCP port [hidden]. Use --port PORT.",

		"v2.3.0.dev2 since 03:10:59, blocks 4:10":       "v2.3.0.dev2 since 03:10:59, blocks 4:10",
		"https://lab.example.org/ qwen2.5:14b report 7": "https://lab.example.org/ qwen2.5:14b report 7",
	} {
		if got := Apply(noAddresses, text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, code := range finding.Codes() {
		if advice := finding.New(code, finding.Facts{}).Advice(); Apply(noAddresses, advice) != advice {
			t.Errorf("the advice for %s became %q", code, Apply(noAddresses, advice))
		}
	}
}

func TestFieldsThatNobodyHasListedAreCovered(t *testing.T) {
	type inner struct{ Note string }
	type novel struct {
		inner
		RelayAddrs         []string
		ListenPort, Blocks int
		Where              netip.Addr
		LastError          error
		Connected          bool
		Deep               map[string][]*inner
		Any                any
		Fields             map[string]string
		Version            string
		At                 time.Time
	}
	now := time.Now()
	build := func() novel {
		return novel{
			inner{"on 203.0.113.1"}, []string{"relay.example.org"}, 31330, 4, netip.MustParseAddr("203.0.113.2"), errors.New("lookup gpu"), true,
			map[string][]*inner{"a": {{"::1"}}, "203.0.113.3": nil}, inner{"203.0.113.4"}, map[string]string{"host": "gpu", "gpu": "A100"}, "2.3.0.1", now,
		}
	}
	want := novel{
		inner: inner{"on [hidden]"}, Blocks: 4, Connected: true, Deep: map[string][]*inner{"a": {{hidden}}}, Any: inner{hidden},
		Fields: map[string]string{"host": hidden, "gpu": "A100"}, Version: "2.3.0.1", At: now,
	}
	original, options := build(), cmp.Options{cmp.AllowUnexported(novel{}), cmpopts.EquateComparable(netip.Addr{})}
	if diff := cmp.Diff(want, Apply(noAddresses, original), options); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(build(), original, options, cmpopts.IgnoreFields(novel{}, "LastError")); diff != "" {
		t.Errorf("the original was changed:\n%s", diff)
	}
}

func TestNamesAreEarnedByALongOnlineSpan(t *testing.T) {
	report := healthtest.Report(time.Now(), healthtest.Model{Prefix: "lab::m", Blocks: 30, Official: true, Servers: []healthtest.Server{
		{Name: "large", End: 30}, {Name: "middling", End: 12}, {Name: "loading", End: 30, State: health.Joining},
	}})
	for name, test := range map[string]struct {
		policy Policy
		want   []string
	}{
		"addresses alone":   {Policy{HideAddresses: true, NameMinBlocks: 20}, []string{"large", "loading", "middling"}},
		"on pages":          {Policy{NameMinBlocks: 20}.OnPages(), []string{"large"}},
		"everywhere":        {Policy{HideNames: true, NameMinBlocks: 12}, []string{"large", "middling"}},
		"without a minimum": {Policy{HideNames: true}, nil},
	} {
		r, shown := test.policy.Report(report), map[string]bool{}
		for _, s := range r.Model("lab::m").Servers {
			shown[s.Info.Name()], shown[r.Peer(s.PeerID).Name], shown[r.Peer(s.PeerID).Servers[0].Info.Name()] = true, true, true
		}
		for _, c := range r.Contributors {
			shown[c.Name] = true
		}
		want := map[string]bool{}
		for _, name := range test.want {
			want[name] = true
		}
		if delete(shown, ""); !cmp.Equal(shown, want) {
			t.Errorf("%s: the names shown are %v, want %v", name, shown, want)
		}
	}

	large, middling := healthtest.PeerID("large"), healthtest.PeerID("middling")
	events := Apply(Policy{HideNames: true, NameMinBlocks: 20}.Given(report), []subject.Event{
		{Member: large, Name: "large"}, {Member: large, Name: "earlier"}, {Member: middling, Name: "middling"}, {Member: "0a1b2c", Name: "backend"},
		{Member: middling, Text: "Server “middling” (…abcdef) left."},
	})
	if got := events[4].Text; got != "Server …abcdef left." {
		t.Errorf("a stored sentence became %q", got)
	}
	for i, want := range []string{"large", "", "", "backend"} {
		if events[i].Name != want {
			t.Errorf("event %d has the name %q, want %q", i, events[i].Name, want)
		}
	}
}

func BenchmarkReportOfTenThousandServers(b *testing.B) {
	report := healthtest.Report(time.Now(), healthtest.Large(10_000)...)
	for b.Loop() {
		Policy{HideAddresses: true, HideNames: true, NameMinBlocks: 10}.Report(report)
	}
}
