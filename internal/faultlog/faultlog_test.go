package faultlog_test

import (
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/faultlog"
)

func TestOnlyTheBeginningAndTheEndAreLogged(t *testing.T) {
	var out strings.Builder
	log, latches := slog.New(slog.NewTextHandler(&out, nil)), faultlog.Latches[string]{}
	first, second := errors.New("first"), errors.New("second")
	for _, err := range []error{nil, first, second, nil, nil, second} {
		latches.Of("a").Note(log, err, "down", "up", "name", "a")
		latches.Of("b").Note(log, nil, "down", "up", "name", "b")
		if a, b := latches.Of("a").Failing(), latches.Of("b").Failing(); a != (err != nil) || b {
			t.Errorf("after %v, a is failing: %v, and b: %v", err, a, b)
		}
	}
	const want = "level=WARN msg=down name=a error=first\nlevel=INFO msg=up name=a\nlevel=WARN msg=down name=a error=second\n"
	if got := regexp.MustCompile(`time=\S+ `).ReplaceAllString(out.String(), ""); got != want {
		t.Errorf("the log is:\n%s", got)
	}
}
