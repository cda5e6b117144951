package seen

import (
	"runtime"
	"testing"
)

func TestAnUnchangedRecordIsDecodedOnce(t *testing.T) {
	online, joining := []byte{0x92, 2, 1}, []byte{0x92, 1, 1}
	first, err := Decode(online)
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	again, _ := Decode([]byte(string(online)))
	other, _ := Decode(joining)
	if again != first || other.State == first.State {
		t.Errorf("the same record gives %p and %p, and another %+v", first, again, other)
	}
}
