package sanitize

import "testing"

func TestUntrustedTextBecomesOneHarmlessLine(t *testing.T) {
	const hostile = " lab\r\n\x1b[2J\u202eé\u200b\xff "
	for _, test := range []struct{ name, got, want string }{
		{"Text", Text(hostile), " lab  \uFFFD[2J\uFFFDé\u200b\uFFFD "},
		{"Words", Words(hostile), "lab [2Jé\uFFFD"},
		{"Clip at its limit", Clip("éé\né", 4), "éé é"},
		{"Clip over its limit", Clip("é\nééé", 4), "é é…"},
		{"ClipBytes at its limit", ClipBytes("ééé", 6), "ééé"},
		{"ClipBytes inside a character", ClipBytes("éééé", 6), "é…"},
		{"ClipBytes of text that grows", ClipBytes("\x00\x00\x00", 6), "\uFFFD…"},
	} {
		if test.got != test.want {
			t.Errorf("%s = %q, want %q", test.name, test.got, test.want)
		}
	}
}
