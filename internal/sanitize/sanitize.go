// Package sanitize makes untrusted text fit to stand beside other text, on a page, in a terminal or in a message.
// Its results are valid UTF-8 on one line, and control neither a terminal nor the direction of writing.
// Escaping for a format, such as HTML, is left to whatever writes that format.
package sanitize

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "…"

// Text keeps each character in its place, and shows where one was unfit: any white space becomes a space,
// and a control character becomes U+FFFD.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Words keeps only what can be seen, with one space between words. It suits a name that a sentence quotes,
// or one that is compared with others.
func Words(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r), unicode.IsControl(r):
			return ' '
		case !unicode.IsGraphic(r):
			return -1
		}
		return r
	}, text)), " ")
}

// Clip is Text of at most limit characters, the last of which is an ellipsis if some were cut off.
func Clip(text string, limit int) string {
	count, cut := 0, 0
	for i := range text {
		if count++; count == limit {
			cut = i
		} else if count > limit {
			return Text(text[:cut]) + ellipsis
		}
	}
	return Text(text)
}

// ClipBytes is Clip for a limit in bytes.
func ClipBytes(text string, limit int) string {
	if text = Text(text); len(text) <= limit {
		return text
	}
	cut := max(0, limit-len(ellipsis))
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + ellipsis
}
