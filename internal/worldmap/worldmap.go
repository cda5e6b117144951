// Package worldmap has the outlines of the world's countries, ready for an SVG picture. The file CREDIT says where they come from.
package worldmap

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// ViewBox is the extent of the picture.
const ViewBox = "0 0 1000 475"

//go:embed countries.csv
var table string

// Country is one country's place in the picture. Its values are those of SVG attributes.
type Country struct {
	// Code is of ISO 3166-1 alpha-2.
	Code string
	// X and Y are the centre of its largest part.
	X, Y string
	// Outline is a path, which is empty for a country that is too small to draw.
	Outline string
}

// Countries returns all countries, sorted by code. Nobody may change them.
var Countries = sync.OnceValue(func() []Country {
	var countries []Country
	for line := range strings.Lines(table) {
		fields := strings.Split(strings.TrimSpace(line), ",")
		countries = append(countries, Country{fields[0], fields[1], fields[2], fields[3]})
	}
	return countries
})

// Find returns the country with this code, or nil.
func Find(code string) *Country {
	all := Countries()
	if i, found := slices.BinarySearchFunc(all, code, func(c Country, code string) int { return strings.Compare(c.Code, code) }); found {
		return &all[i]
	}
	return nil
}
