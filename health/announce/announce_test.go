package announce_test

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/internal/simswarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

type fields = map[string]any

func online(f any) []byte { return simswarm.Pack(simswarm.Tuple{2, 1.5, f}) }

func TestParseServerToleratesForks(t *testing.T) {
	for name, c := range map[string]struct {
		record []byte
		want   announce.Server
	}{
		"two items":        {simswarm.Pack(simswarm.Tuple{1, 2.0}), announce.Server{State: announce.Joining, Throughput: 2}},
		"plain array":      {simswarm.Pack([]any{2, 3, nil}), announce.Server{State: announce.Online, Throughput: 3}},
		"departed":         {simswarm.Pack(simswarm.Tuple{-1, 0.0, fields{}}), announce.Server{State: announce.Offline, Left: true}},
		"nil and integers": {online(fields{"adapters": nil, "network_rps": 7}), announce.Server{State: announce.Online, Throughput: 1.5, NetworkRPS: new(7.0)}},
		"failed ping": {online(fields{"next_pings": fields{"a": math.Inf(1)}}),
			announce.Server{State: announce.Online, Throughput: 1.5, NextPings: map[string]float64{"a": math.Inf(1)}}},
		"unknown fields": {online(fields{"vpk": fields{"mode": "both", "gb": 2}, "addrs_signed": []byte{1, 2}}), announce.Server{
			State: announce.Online, Throughput: 1.5, SignedAddrs: []byte{1, 2},
			Extra: map[string]string{"vpk": "{gb: 2, mode: both}", "addrs_signed": "2 bytes"},
		}},
	} {
		got, err := announce.ParseServer(c.record)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(c.want, *got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestParseServerNamesTheBadField(t *testing.T) {
	for want, record := range map[string][]byte{
		"state: 7":          simswarm.Pack(simswarm.Tuple{7, 1.0}),
		"state: [1]":        simswarm.Pack(simswarm.Tuple{[]any{1}, 1.0}),
		"throughput: NaN":   simswarm.Pack(simswarm.Tuple{2, math.NaN()}),
		"not a tuple":       simswarm.Pack("text"),
		"third item":        online(5),
		"forward_rps: +Inf": online(fields{"forward_rps": math.Inf(1)}),
		"inference_rps: -1": online(fields{"inference_rps": -1.0}),
		"start_block: 1.5":  online(fields{"start_block": 1.5}),
		"cache_tokens_left": online(fields{"cache_tokens_left": -1}),
		"next_pings: -0.1":  online(fields{"next_pings": fields{"a": -0.1}}),
		"adapters: 3":       online(fields{"adapters": simswarm.Tuple{"a", 3}}),
		"64 KiB":            online(fields{"public_name": strings.Repeat("x", 64<<10)}),
		"over 64 adapters":  online(fields{"adapters": slices.Repeat(simswarm.Tuple{""}, 65)}),
		"cannot be decoded": {0xc1},
	} {
		if _, err := announce.ParseServer(record); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}

func FuzzAnnouncement(f *testing.F) {
	for _, record := range simswarm.Must(simswarm.ReadScenario(testenv.Recorded("mixed/scenario.json"))).Records {
		f.Add(simswarm.Must(hex.DecodeString(record.Value)))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		if m, err := announce.ParseModel(record); err == nil && (m.NumBlocks < 1 || !utf8.ValidString(m.Repository)) {
			t.Errorf("accepted the model %+v", m)
		}
		s, err := announce.ParseServer(record)
		if err != nil {
			if !utf8.ValidString(err.Error()) {
				t.Errorf("the error %q is not text", err)
			}
			return
		}
		for _, seconds := range s.NextPings {
			if seconds < 0 || math.IsNaN(seconds) {
				t.Errorf("accepted a ping of %v", seconds)
			}
		}
		s.NextPings = nil // the only numbers that can be infinite
		if _, err := json.Marshal(s); err != nil || s.Throughput < 0 || !utf8.ValidString(s.Name()) {
			t.Errorf("accepted %+v: %v", s, err)
		}
	})
}
