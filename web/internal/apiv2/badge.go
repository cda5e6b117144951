package apiv2

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/judge"
	"github.com/swarmvitals/swarmvitals/internal/monitor"
	"github.com/swarmvitals/swarmvitals/templates"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

func (s *api) badgeRoutes() []httpx.Route {
	return []httpx.Route{{
		Path: "/badge.svg", Handle: s.getBadge, Absent: s.NeedsSwarm(), AnyParams: true,
		ID: "getBadge", Summary: "A status badge",
		Params:      []httpx.Param{{Name: "model", Doc: "The model's DHT prefix. Without it, the badge counts the watched models."}},
		ContentType: httpx.TypeSVG, Refusals: []int{404},
	}}
}

// badgeColours all have enough contrast with white text.
var badgeColours = map[judge.Verdict]string{
	judge.Healthy: "#1a7f37", judge.Unconfirmed: "#0969da", judge.Degraded: "#9a6700", judge.Broken: "#cf222e", judge.Unknown: "#6e7781",
}

type badge struct {
	label, message string
	verdict        judge.Verdict
}

// getBadge draws "unknown" rather than failing while there is no data, since an error shows as a broken image.
func (s *api) getBadge(w http.ResponseWriter, r *http.Request) error {
	v := s.View()
	key, b := httpx.Key{Route: "badge"}, swarmBadge(s.Title, v.Report)
	if httpx.Query(r, "model") != "" && v.Report.HasData() {
		m, err := askedModel(v, r)
		if err != nil {
			return err
		}
		key.Name, b = m.Prefix, badge{m.ShortName, string(m.Verdict), m.Verdict}
	}
	switch {
	case !v.Usable():
		b.message, b.verdict = string(judge.Unknown), judge.Unknown
	case v.Report.Stale():
		b.message, b.verdict = b.message+" (stale)", judge.Unknown
	}
	if v.Status.Source != monitor.Live {
		b.message += " (" + string(v.Status.Source) + ")"
	}
	w.Header().Set("Content-Security-Policy", "default-src 'none'")
	return v.Serve(w, r, key, httpx.TypeSVG, b.draw)
}

func swarmBadge(title string, r *judge.Report) badge {
	watched, counts := 0, map[judge.Verdict]int{}
	for i := range r.Models {
		if m := &r.Models[i]; m.Watched {
			watched++
			counts[m.Verdict]++
		}
	}
	message := fmt.Sprintf("%d of %d usable", counts[judge.Healthy], watched)
	if counts[judge.Healthy] == 0 && counts[judge.Unconfirmed] > 0 {
		message = fmt.Sprintf("%d of %d whole, unconfirmed", counts[judge.Unconfirmed], watched)
	} else if unconfirmed := counts[judge.Unconfirmed]; unconfirmed > 0 {
		message += fmt.Sprintf(", %d unconfirmed", unconfirmed)
	}
	if degraded := counts[judge.Degraded]; degraded > 0 {
		message += fmt.Sprintf(", %d degraded", degraded)
	}
	verdict, _ := r.Headline()
	return badge{title, message, verdict}
}

func (b badge) draw(out io.Writer) error {
	const padding = 6
	b.label = templates.Label(b.label)
	var label strings.Builder
	if err := xml.EscapeText(&label, []byte(b.label)); err != nil {
		return err
	}
	labelWidth, messageWidth := textWidth(b.label), textWidth(b.message)
	left, right := labelWidth+2*padding, messageWidth+2*padding
	_, err := fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[3]d" height="20" role="img" aria-label="%[1]s: %[2]s">
<title>%[1]s: %[2]s</title>
<clipPath id="round"><rect width="%[3]d" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)"><rect width="%[3]d" height="20" fill="%[5]s"/><rect width="%[4]d" height="20" fill="#444d56"/></g>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="%[6]d" y="14" textLength="%[7]d">%[1]s</text><text x="%[8]d" y="14" textLength="%[9]d">%[2]s</text>
</g>
</svg>
`, label.String(), b.message, left+right, left, badgeColours[b.verdict], padding, labelWidth, left+padding, messageWidth)
	return err
}

// textWidth estimates the pixels of text in 11 px Verdana. The SVG's textLength makes up the difference.
func textWidth(text string) int {
	width := 0
	for _, r := range text {
		switch {
		case strings.ContainsRune(" fijlrtI.,:()-/", r):
			width += 4
		case r >= 0x2e80 || strings.ContainsRune("mwMW", r): // from there on, CJK and emoji
			width += 11
		default:
			width += 7
		}
	}
	return width
}
