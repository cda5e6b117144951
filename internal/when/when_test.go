package when

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestDurations(t *testing.T) {
	for typed, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1d12h": 36 * time.Hour, "12h1d": 36 * time.Hour, " 1.5 Days\r\n": 36 * time.Hour,
		"\uFEFF2 h 5 min": 125 * time.Minute, "1 hour and 30 minutes": 90 * time.Minute, "1h, 30m": 90 * time.Minute,
		"2w": 14 * day, "1,200 days": 1200 * day, "250 ms": 250 * time.Millisecond, "1.5µs": 1500, "0.1d": 144 * time.Minute,
	} {
		if got, err := Duration(typed); err != nil || got != want {
			t.Errorf("Duration(%q) = %v, %v, want %v", typed, got, err, want)
		}
	}
	for _, typed := range []string{"", "5", "-5m", "d", "1,5h", "1h30", "3 months", "200000d", "100000d100000d", "1e3s", "1h ago"} {
		if got, err := Duration(typed); err == nil {
			t.Errorf("Duration(%q) = %v", typed, got)
		}
	}
}

func TestPastTimes(t *testing.T) {
	for want, forms := range map[string][]string{
		"2026-12-30T00:00:00Z": {
			"2026-12-30", "2026-12-30t00:00:00.000z", "2026-12-30 00:00", "2026-12-30T02:00:00+02:00", "2026-12-30T02:00:00 02:00",
			"2026-12-30 02:00 02:00", "2026-12-29 19:00:00 -0500 EST", "2026-12-30 00:00 UTC", "30 Dec 2026, 00:00:00 UTC", "30 dec 00:00",
			"Wednesday 30 December 2026", "Wed, 30 Dec 2026 00:00:00 GMT", "20261230", "1798588800", "1798588800.0", "2d12h", "60H", "-60h",
			"2 days 12 h ago", "December 30, 2026", "2026/12/30 00:00:00", "30 Dec 02:00 UTC+02",
		},
		"2026-01-01T00:00:00Z": {"2026", "2026-01", "January 2026"},
		"2026-08-01T03:10:00Z": {"1 August 03:10", "1 Aug 2026 at 3:10"},
		"2027-01-01T03:10:00Z": {"03:10", "03:10:00 UTC"},
		"2026-12-31T23:10:00Z": {"23:10"},
		"2027-01-01T12:00:00Z": {"now", "0s"},
		"1970-01-01T00:00:00Z": {"0"},
	} {
		for _, typed := range forms {
			if got, err := Past(typed, now); err != nil || got.Format(time.RFC3339) != want {
				t.Errorf("Past(%q) = %v, %v, want %s", typed, got, err, want)
			}
		}
	}
	for _, typed := range []string{
		"30/12/2026", "1798588800000", "Inf", "-1", "90", "1200", "d", "25:00", "2026-02-30", "29 Feb", "2026-12-30 00:00 CET", "2026-12-30 00:00+99:00",
	} {
		if got, err := Past(typed, now); err == nil {
			t.Errorf("Past(%q) = %v", typed, got)
		}
	}
}

func TestFutureTimes(t *testing.T) {
	for typed, want := range map[string]string{
		"2h": "2027-01-01T14:00:00Z", "in 1d12h": "2027-01-03T00:00:00Z", "22:00": "2027-01-01T22:00:00Z", "03:00": "2027-01-02T03:00:00Z",
		"14 Mar 22:00": "2027-03-14T22:00:00Z", "5 min ago": "2027-01-01T11:55:00Z",
	} {
		if got, err := Future(typed, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("Future(%q) = %v, %v, want %s", typed, got, err, want)
		}
	}
	if got, err := Future("-2h", now); err == nil {
		t.Errorf("a negative wait gave %v", got)
	}
}

func TestWhatSentencesPrintIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		length := time.Duration(random.Int64N(1<<random.IntN(26))) * time.Second
		printed := subject.DescribeDuration(length)
		if got, err := Duration(printed); err != nil || subject.DescribeDuration(got) != printed {
			t.Fatalf("Duration(%q) = %v, %v", printed, got, err)
		}
		if got, err := Duration(length.String()); err != nil || got != length {
			t.Fatalf("Duration(%q) = %v, %v", length, got, err)
		}
		then := now.Add(-length).Truncate(time.Minute)
		if got, err := Past(subject.DescribeTime(then), now); err != nil || !got.Equal(then) {
			t.Fatalf("Past(%q) = %v, %v", subject.DescribeTime(then), got, err)
		}
	}
}

func FuzzWhen(f *testing.F) {
	for _, seed := range []string{"1d12h", "30 Dec 2026, 00:00:00 UTC", "2026-12-30T02:00:00 02:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if length, _ := Duration(typed); length < 0 {
			t.Errorf("Duration(%q) = %v", typed, length)
		}
		if got, err := Past(typed, now); err != nil && !got.IsZero() {
			t.Errorf("Past(%q) = %v with an error", typed, got)
		}
	})
}
