package worldmap

import (
	"strconv"
	"testing"
)

func TestCountriesLieWhereTheyShould(t *testing.T) {
	place := func(code string) (x, y int) {
		x, _ = strconv.Atoi(Find(code).X)
		y, _ = strconv.Atoi(Find(code).Y)
		return x, y
	}
	for _, c := range Countries() {
		if x, y := place(c.Code); x <= 0 || x >= 1000 || y <= 0 || y >= 475 {
			t.Errorf("%s is at %d, %d, outside the picture", c.Code, x, y)
		}
	}
	for _, pair := range [][2]string{{"US", "BR"}, {"NO", "ZA"}, {"FR", "SG"}, {"SG", "NZ"}} {
		x1, y1 := place(pair[0])
		if x2, y2 := place(pair[1]); x1 >= x2 || y1 >= y2 {
			t.Errorf("%s is not north-west of %s", pair[0], pair[1])
		}
	}
	if Find("ZZ") != nil {
		t.Error("ZZ is a country")
	}
}
