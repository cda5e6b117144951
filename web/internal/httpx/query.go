package httpx

import (
	"net/http"
	"strconv"
	"strings"
)

// Query returns a query parameter without the spaces around it.
func Query(r *http.Request, name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }

// QueryInt returns a query parameter that is a whole number within bounds, or otherwise if it is not given.
func QueryInt(r *http.Request, name string, least, most, otherwise int) (int, error) {
	typed := Query(r, name)
	if typed == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(typed)
	if err != nil || n < least || n > most {
		return 0, Refuse(http.StatusBadRequest, "That is no value of %s. It must be a whole number from %d to %d.", name, least, most)
	}
	return n, nil
}

// SplitList returns the items of a list that is repeated, or separated by commas or white space.
func SplitList(typed []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(typed, " "), ",", " "))
}
