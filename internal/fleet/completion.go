package fleet

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// parseCompletion returns the text of a completion, be it streamed or whole, with any reasoning that came before.
func parseCompletion(body []byte) (text string, ok bool) {
	type message struct {
		Content          string `json:"content"`
		Reasoning        string `json:"reasoning"`
		ReasoningContent string `json:"reasoning_content"`
	}
	parts := [][]byte{body}
	if !json.Valid(body) {
		parts = nil
		for line := range bytes.Lines(body) {
			if data, found := bytes.CutPrefix(line, []byte("data:")); found {
				parts = append(parts, data)
			}
		}
	}
	var all strings.Builder
	for _, part := range parts {
		var chunk struct {
			Error   any `json:"error"`
			Choices []struct {
				Text           string
				Message, Delta message
			}
		}
		_ = json.Unmarshal(part, &chunk) // the last part is no JSON, and a field of another type is left empty
		if chunk.Error != nil {
			return "", false
		}
		if len(chunk.Choices) == 0 {
			continue
		}
		c := chunk.Choices[0]
		// Some servers give the same text under two names.
		texts := []string{
			c.Delta.Content, c.Delta.Reasoning, c.Delta.ReasoningContent,
			c.Message.Content, c.Message.Reasoning, c.Message.ReasoningContent, c.Text,
		}
		if i := slices.IndexFunc(texts, func(text string) bool { return text != "" }); i >= 0 {
			all.WriteString(texts[i])
		}
		ok = true
	}
	return all.String(), ok
}

const noText = "it has no text"

// garbled says why a text cannot be a working model's answer to a plain question, or nothing if it can.
func garbled(text string) string {
	const longest = 1000 // far more than a trial asks for
	runes := []rune(strings.TrimSpace(text))
	runes = runes[:min(len(runes), longest)]
	broken := filter(runes, func(r rune) bool { return r == unicode.ReplacementChar || unicode.IsControl(r) && !unicode.IsSpace(r) })
	switch {
	case len(runes) == 0:
		return noText
	case !slices.ContainsFunc(runes, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		return "it has no letter or digit"
	case endsInALoop(runes):
		return "it repeats one piece over and over"
	case 4*len(broken) > len(runes):
		return "it is not readable text"
	case scriptsIn(runes) >= 3:
		return "it is a jumble of scripts"
	}
	return ""
}

// endsInALoop reports whether most of a text is one piece, five times or more. The first tokens can still be sound.
func endsInALoop(text []rune) bool {
	const times = 5
	for piece := 1; piece*times <= len(text); piece++ {
		start := len(text) - piece
		for start > 0 && text[start-1] == text[start-1+piece] {
			start--
		}
		if loop := len(text) - start; loop >= piece*times-1 && 2*loop > len(text) && loop >= times { // the last space is cut off
			return true
		}
	}
	return false
}

// scriptsIn counts the commonest scripts of a model's vocabulary. Japanese mixes its own with Han, and counts as that.
func scriptsIn(text []rune) int {
	scripts := []*unicode.RangeTable{
		unicode.Latin, unicode.Han, unicode.Cyrillic, unicode.Hangul, unicode.Arabic,
		unicode.Hebrew, unicode.Thai, unicode.Greek, unicode.Devanagari,
	}
	return len(filter(scripts, func(script *unicode.RangeTable) bool {
		return slices.ContainsFunc(text, func(r rune) bool { return unicode.Is(script, r) })
	}))
}
