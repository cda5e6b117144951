// Package httpx is the HTTP plumbing that the site's surfaces share: routes and their parameters, refusals,
// and replies that are rendered once. It knows nothing of swarms.
package httpx

import (
	"net/http"
	"time"
)

// Route is one route of the API. The same value registers it, checks its parameters and describes it in the OpenAPI document.
type Route struct {
	// Method is GET if empty.
	Method, Path string
	Handle       Handler
	ID, Summary  string
	// Params are all that it takes. CheckParams holds a request to them, unless AnyParams is set.
	Params    []Param
	AnyParams bool
	// Request and Reply are values of the JSON bodies' types. A reply of another kind has a ContentType.
	Request, Reply any
	ContentType    string
	// Events are values of the types of a stream's data.
	Events []any
	// NeedsToken means that the router refuses a visitor.
	NeedsToken bool
	// Refusals are the statuses of its errors.
	Refusals []int
	// ErrorBody gives an error another JSON form than the Problem itself.
	ErrorBody func(*Problem) any
	// Absent says why this monitor does not have the route, if it does not.
	Absent *Problem
}

// Handler can fail. One that returns an error has written nothing.
type Handler func(http.ResponseWriter, *http.Request) error

// MaxRequestBody is the size in bytes of the largest body that any route reads.
const MaxRequestBody = 1 << 20

// WriteTimeout leaves room for a diagnosis. A stream renews it at every write.
const WriteTimeout = time.Minute

// Refusal returns the content type and JSON value with which the route reports a problem.
func (route *Route) Refusal(p *Problem) (contentType string, value any) {
	if route.ErrorBody != nil {
		return TypeJSON, route.ErrorBody(p)
	}
	return TypeProblem, p
}
