package periodreport

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/sanitize"
)

// OutagesCSV has a row for each outage. The first part of a file begins with the names that their JSON has.
func OutagesCSV(outages []Outage, first bool) []byte {
	var rows [][]string
	if first {
		rows = append(rows, []string{
			"subject", "kind", "name", "start", "end", "seconds", "unknown_seconds", "planned_seconds", "state", "cause", "cause_code", "caused_by", "ended_by",
		})
	}
	for _, o := range outages {
		rows = append(rows, []string{
			text(o.ID), string(o.Kind), text(o.Name), moment(&o.Start), moment(o.End), number(&o.Seconds), number(&o.Unknown), number(&o.Planned),
			string(o.State), text(o.Cause), text(o.CauseCode), text(o.CausedBy), text(o.EndedBy),
		})
	}
	return encode(rows)
}

// CSV is one table, with a row for each subject and each contributor. The column kind tells them apart.
func (r *PeriodReport) CSV() []byte {
	rows := [][]string{{
		"kind", "subject", "name", "since", "until", "block_hours", "uptime", "up_seconds", "down_seconds", "planned_seconds", "unknown_seconds",
		"outages", "longest_outage_seconds", "tokens_per_second", "measured_tokens_per_second", "mean_servers",
		"cache_use", "peak_cache_use", "no_room_seconds", "only_holder_seconds",
	}}
	since, until := moment(&r.Since), moment(&r.Until)
	for _, s := range slices.Concat(r.Models, r.Bootstrap, r.Backends, r.Endpoints, r.Servers) {
		rows = append(rows, []string{
			string(s.Kind), text(s.ID), text(s.Name), since, until, number(s.BlockHours),
			number(s.Ratio), number(&s.Up), number(&s.Down), number(&s.Planned), number(&s.Unknown),
			strconv.Itoa(s.Outages), number(&s.Longest), number(s.Speed), number(s.MeasuredSpeed), number(s.Servers),
			number(s.CacheUse), number(s.Peak), number(s.NoRoom), number(s.Alone),
		})
	}
	for _, c := range r.Contributors {
		row := make([]string, len(rows[0]))
		copy(row, []string{"contributor", "", text(c.Name), since, until, number(&c.BlockHours)})
		if c.Name == "" {
			row[1] = text(c.PeerIDs[0])
		}
		rows = append(rows, row)
	}
	return encode(rows)
}

func encode(rows [][]string) []byte {
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	w.UseCRLF = true
	_ = w.WriteAll(rows) // a buffer never fails
	return out.Bytes()
}

var (
	// formula matches where a spreadsheet would start one, also if it takes a semicolon for the separator.
	formula = regexp.MustCompile(`(^|;)([\s"]*[=+\-@＝＋－＠])`)
	// value matches what a spreadsheet would turn into a number, a date or a truth value.
	value = regexp.MustCompile(`^(?i:[$(]?[\d\s.,:/%)-]*\d[\d\s.,:/%)-]*(e[+-]?\d+)?|true|false)$`)
)

// text keeps untrusted text on one line, and puts an apostrophe before what a spreadsheet would not leave as text.
func text(untrusted string) string {
	line := strings.TrimSpace(sanitize.Words(untrusted))
	if value.MatchString(line) {
		return "'" + line
	}
	return formula.ReplaceAllString(line, "$1'$2")
}

func number(n *float64) string {
	if n == nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(*n, 'f', 6, 64), "0"), ".")
}

func moment(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
}
