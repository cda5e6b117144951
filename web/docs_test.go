package web

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

func TestManualHasTheRoutes(t *testing.T) {
	rows := [][]string{{"Route", "What it gives"}}
	for _, route := range emptySite(t, Options{}).routes() {
		rows = append(rows, []string{"`" + cmp.Or(route.Method, http.MethodGet) + " " + route.Path + "`", route.Summary})
	}
	testenv.GeneratedTable(t, "reference/api.md", "routes", rows)
}
