package periodreport

import "testing"

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", " \t+cmd": "'+cmd", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "\u200b=1": "'=1", `"=1"`: `'"=1"`,
		"a;=1": "a;'=1", "a\r\n=1": "a =1", "007": "'007", "1E5": "'1E5", "3/4": "'3/4", "TRUE": "'TRUE",
		"north-lab": "north-lab", "4090 rig": "4090 rig", "12D3KooWDpJ7": "12D3KooWDpJ7", "": "",
	} {
		if got := text(name); got != want {
			t.Errorf("text(%q) = %q, want %q", name, got, want)
		}
	}
}
