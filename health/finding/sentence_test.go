package finding_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/blocks"
	"github.com/swarmvitals/swarmvitals/health/finding"
)

var everyFact = finding.Facts{
	Model: "m", PeerID: "12D3KooWabcdef", Address: "/ip4/203.0.113.7/tcp/45678", Detail: "dial 203.0.113.7:45678",
	Name: "$text", Text: "Words.", Labels: []string{"label"}, Peers: []string{"12D3KooWuvwxyz"}, Blocks: []blocks.Range{{End: 4}},
	Count: 2, Total: 3, Duration: time.Minute, Usual: time.Second,
	Causes: []finding.Finding{finding.New(finding.PortClosed, finding.Facts{Address: "/ip4/203.0.113.7/tcp/45678"})},
}

func TestEveryCaseHasWholeSentencesAndNoPortInPublic(t *testing.T) {
	for _, kind := range finding.Cases() {
		f := finding.New(kind, everyFact)
		words := strings.ReplaceAll(f.Summary()+" "+f.Advice(), everyFact.Name, "")
		if f.Severity == "" || !strings.HasSuffix(f.Summary(), ".") || strings.Contains(words, "$") || !slices.Contains(finding.Codes(), f.Code) {
			t.Errorf("%s is a %q that says %q", kind, f.Severity, words)
		}
		if public, _ := json.Marshal(f.Public()); strings.Contains(string(public), "45678") || strings.Contains(string(public), "203.0") {
			t.Errorf("in public, %s is %s", kind, public)
		}
	}
	if own := finding.New(finding.PortClosed, everyFact); !strings.Contains(own.Summary(), "TCP port 45678") || !strings.Contains(own.Advice(), "--port 45678") {
		t.Errorf("the operator reads %q %q", own.Summary(), own.Advice())
	}
}

func TestAFindingComesBackFromJSON(t *testing.T) {
	var back finding.Finding
	sent := finding.New(finding.BootstrapDown, everyFact)
	text, _ := json.Marshal(sent)
	if err := json.Unmarshal(text, &back); err != nil || !reflect.DeepEqual(sent, back) {
		t.Errorf("%s comes back as %+v, %v", text, back, err)
	}
	const earlier = `{"code":"port_closed","severity":"error","summary":"It was refused.","advice":"Start it.","peer_id":"a"}`
	if err := json.Unmarshal([]byte(earlier), &back); err != nil {
		t.Fatal(err)
	}
	if text, _ = json.Marshal(back); string(text) != earlier {
		t.Errorf("an earlier release's finding is passed on as %s", text)
	}
}

func TestACauseHidesWhatFollowsFromIt(t *testing.T) {
	of := func(kind finding.Case) finding.Finding { return finding.New(kind, finding.Facts{}) }
	got := finding.Arrange([]finding.Finding{of(finding.DHTCallsTimeOut), of(finding.EitherLinkSlow), of(finding.RPCBroken)})
	if !finding.Same(got, []finding.Finding{of(finding.RPCBroken), of(finding.EitherLinkSlow)}) {
		t.Errorf("what is left is %+v", got)
	}
}
