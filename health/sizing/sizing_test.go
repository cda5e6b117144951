package sizing_test

import (
	"errors"
	"testing"

	"github.com/swarmvitals/swarmvitals/health/sizing"
	"github.com/swarmvitals/swarmvitals/health/weights"
)

func shape(t *testing.T, name string) weights.Config {
	t.Helper()
	model, err := weights.ReadConfig("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestBlocks(t *testing.T) {
	model := shape(t, "llama-2-70b")
	for server, want := range map[sizing.Server]int{
		{Memory: 23.7}: 46,
		{Memory: 23.7, Quantisation: sizing.Unquantised}: 13,
		{Memory: 23.7, CacheTokens: 65536}:               33,
		{Memory: 1}:                                      0,
		{Memory: 1e300}:                                  80,
	} {
		if got, err := sizing.Blocks(model, server); got != want || err != nil {
			t.Errorf("%+v holds %d blocks (%v), want %d", server, got, err, want)
		}
	}
	if bytes, _ := sizing.Download(model, 46); bytes/1e8 != 787 {
		t.Errorf("46 blocks download %d bytes, want 78.7 GB", bytes)
	}
}

func TestWhatCannotBeSizedIsRefused(t *testing.T) {
	model := shape(t, "llama-2-70b")
	if _, err := sizing.Blocks(model, sizing.Server{Memory: 24, Quantisation: "fp3"}); err == nil {
		t.Error("an unknown quantisation passes")
	}
	model.Architecture = "mamba"
	if _, err := sizing.Blocks(model, sizing.Server{Memory: 24}); !errors.Is(err, sizing.ErrUnknownArchitecture) {
		t.Errorf("an unknown architecture gives %v", err)
	}
}
