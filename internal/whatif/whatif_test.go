package whatif

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/resolve"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
)

func TestServersAsPeopleTypeThem(t *testing.T) {
	model := healthtest.Model{Prefix: "m", Blocks: 2}
	for key, name := range map[string]string{"a": "rack-1", "b": "rack-10", "c": "Big Lab, Oslo", "d": "https://lab.example.org/", "e": "pair", "f": "pair", "g": "old box"} {
		model.Servers = append(model.Servers, healthtest.Server{Name: key, End: 2, Fields: map[string]any{"public_name": name}})
	}
	report, id := healthtest.Report(time.Now(), model), healthtest.PeerID
	short := func(key string) string { return finding.ShortID(id(key)) }
	for typed, want := range map[string]string{
		id("a"):                                 "a",
		short("a"):                              "a",
		id("a")[46:]:                            "a",
		"..." + id("a")[44:]:                    "a",
		"/ip4/203.0.113.2/tcp/1/p2p/" + id("a"): "a",
		"\uFEFF RACK-1\r\n\r\nrack-10\r\n":      "a b",
		"rack-1, rack-10; rack-1":               "a b",
		"rack-1 rack-10":                        "a b",
		"rack-1 " + short("b"):                  "a b",
		short("a") + " " + short("b"):           "a b",
		"big  lab, oslo":                        "c",
		"lab.example.org":                       "d",
		"pair":                                  "e f",
		"pair " + short("e"):                    "e",
		"“old box” (" + short("g") + ")":        "g",
		"old box, rack-1":                       "a g",
		"rack":                                  "",
		"rack-1, rack-2":                        "",
		"rack-2 " + short("b"):                  "",
		id("a")[48:]:                            "a",
		strings.ToLower(short("a")):             "a",
		id("a")[49:]:                            "",
	} {
		answer, err := Ask(report, Question{Servers: []string{typed}})
		var got, ids []string
		for _, s := range answer.Servers {
			got = append(got, s.PeerID)
		}
		for key := range strings.FieldsSeq(want) {
			ids = append(ids, id(key))
		}
		_, refused := errors.AsType[*resolve.Refusal](err)
		if slices.Sort(ids); !slices.Equal(got, ids) || refused != (want == "") {
			t.Errorf("%q stands for %v, %v; want %q", typed, answer.Servers, err, want)
		}
	}
}
