package redact

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/alert"
	"github.com/swarmvitals/swarmvitals/internal/sanitize"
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
		"gpu.example.org:31330 (localhost:8080)":     "[hidden] ([hidden])",
		"the lab at 203.0.113.…":                     "the lab at [hidden]",
		"Open TCP port 31330. Use --port 31330.":     "Open TCP port [hidden]. Use --port PORT.",

		"v2.3.0.dev2 since 03:10:59, blocks 4:10":       "v2.3.0.dev2 since 03:10:59, blocks 4:10",
		"https://lab.example.org/ qwen2.5:14b report 7": "https://lab.example.org/ qwen2.5:14b report 7",
	} {
		if got := noAddresses.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, code := range finding.Codes() {
		if advice := finding.New(code, finding.Facts{}).Advice(); noAddresses.Text(advice) != advice {
			t.Errorf("the advice for %s became %q", code, noAddresses.Text(advice))
		}
	}
}

func TestANameIsWithheldWhereverItsSentenceWasCut(t *testing.T) {
	name := strings.Repeat("漢", 64)
	for _, sentence := range []string{"Server “" + name + "” (…abcdef) is down", "Server “" + name + "” is down"} {
		for limit := 4; limit <= len(sentence); limit++ {
			if got := (Policy{HideNames: true}).Text(sanitize.ClipBytes(sentence, limit)); strings.Contains(got, "漢") {
				t.Fatalf("cut to %d bytes, it shows %s", limit, got)
			}
		}
	}
}

func TestSentencesThatEarlierReleasesStored(t *testing.T) {
	const stored = "The connection was refused: nothing listens on TCP port 31330."
	old := finding.Finding{Code: finding.PortClosed, Facts: finding.Facts{Prose: &finding.Prose{Summary: stored, Advice: "Use --port 31330."}}}
	shown := noAddresses.KnownPeer(subject.KnownPeer{Server: subject.Server{Findings: []finding.Finding{old}}}).Findings[0]
	for _, got := range []string{
		shown.Summary(), shown.Advice(),
		noAddresses.Event(subject.Event{Text: stored}).Text,
		noAddresses.Event(subject.Event{Cause: subject.Cause{Text: stored}}).Cause.Text,
		noAddresses.Alert(alert.Alert{Cause: stored}).Cause,
		noAddresses.Alert(alert.Alert{Subject: "http://gpu31330/v1", Title: "Endpoint http://gpu31330/v1 is down"}).Title,
	} {
		if got == "" || strings.Contains(got, "31330") {
			t.Errorf("a visitor reads %q", got)
		}
	}
}

func TestNamesAreEarnedByALongOnlineSpan(t *testing.T) {
	report := healthtest.Report(time.Now(), healthtest.Model{Prefix: "lab::m", Blocks: 30, Official: true, Servers: []healthtest.Server{
		{Name: "large", End: 30}, {Name: "middling", End: 12}, {Name: "loading", End: 30, State: judge.Joining},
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
	events := each([]subject.Event{
		{Member: large, Name: "large"}, {Member: large, Name: "earlier"}, {Member: middling, Name: "middling"},
		{Subject: subject.Backend("0a1b2c"), Member: "0a1b2c", Name: "backend"},
		{Member: middling, Text: "Server “middling” (…abcdef) left."},
	}, Policy{HideNames: true, NameMinBlocks: 20}.Given(report).Event)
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
