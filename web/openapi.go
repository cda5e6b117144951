package web

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/web/internal/httpx"
)

const schemaPath = "#/components/schemas/"

func (rt *router) getOpenAPI(w http.ResponseWriter, r *http.Request) error {
	return rt.constant.ServeJSON(w, r, httpx.Key{Route: "openapi"}, func() any { return rt.openAPI() })
}

func (rt *router) openAPI() *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPath, schemaNamer())
	schemas.RegisterTypeAlias(reflect.TypeFor[finding.Finding](), reflect.TypeFor[finding.JSON]())
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "swarmvitals",
			Version:     cmp.Or(rt.site.Version, "unknown"),
			Description: "The state of a Petals-style swarm. Ranges of blocks are half-open. Later releases can add fields.",
		},
		Servers: []*huma.Server{{URL: cmp.Or(rt.site.PublicURL, rt.site.BasePath, "/")}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", Description: "The operator's token."}},
		},
	}
	for _, e := range rt.routes() {
		if e.Absent == nil {
			doc.AddOperation(operation(&e, schemas))
		}
	}
	for adjusted := map[string]bool{}; len(adjusted) < len(schemas.Map()); { // adjusting one can register more
		for name, schema := range schemas.Map() {
			if !adjusted[name] {
				adjusted[name] = true
				adjust(schemas, schema, schemas.TypeFromRef(schemaPath+name))
			}
		}
	}
	return doc
}

// schemaNamer names a schema after its type, and after its package too if an earlier type has that name.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]reflect.Type{}
	return func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		if t == reflect.TypeFor[finding.JSON]() {
			name = "Finding"
		}
		if owners[name] == nil && t.Kind() == reflect.Struct {
			owners[name] = t
		}
		if owners[name] == t || t.Kind() != reflect.Struct {
			return name
		}
		pkg := path.Base(t.PkgPath())
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
}

func operation(e *httpx.Route, schemas huma.Registry) *huma.Operation {
	content := func(contentType string, value any) map[string]*huma.MediaType {
		mediaType, _, _ := strings.Cut(contentType, ";")
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(reflect.TypeOf(value), true, "")}}
	}
	ok := &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{}}
	if e.ContentType != "" {
		ok.Content = content(e.ContentType, "")
	}
	if e.Reply != nil {
		maps.Copy(ok.Content, content(httpx.TypeJSON, e.Reply))
	}
	for _, data := range e.Events {
		stream := ok.Content[httpx.TypeStream].Schema
		stream.Type, stream.Description = "", "The data of one event."
		stream.OneOf = append(stream.OneOf, schemas.Schema(reflect.TypeOf(data), true, ""))
	}
	op := &huma.Operation{
		Method: cmp.Or(e.Method, http.MethodGet), Path: e.Path, OperationID: e.ID, Summary: e.Summary,
		Responses: map[string]*huma.Response{"200": ok},
	}
	if e.Request != nil {
		op.RequestBody = &huma.RequestBody{Required: true, Content: content(httpx.TypeJSON, e.Request)}
	}
	for _, p := range e.Params {
		described := &huma.Param{Name: p.Name, In: "query", Description: p.Doc, Required: p.Required, Schema: &huma.Schema{Type: huma.TypeString}}
		if strings.Contains(e.Path, "{"+p.Name+"}") {
			described.In = "path"
		}
		for _, value := range p.OneOf {
			described.Schema.Enum = append(described.Schema.Enum, value)
		}
		if p.Integer {
			described.Schema.Type = huma.TypeInteger
		}
		op.Parameters = append(op.Parameters, described)
	}
	refusals := append(slices.Clip(e.Refusals), http.StatusUnauthorized, http.StatusTooManyRequests) // for a wrong token
	if !e.AnyParams {
		refusals = append(refusals, http.StatusBadRequest)
	}
	for _, status := range refusals {
		op.Responses[strconv.Itoa(status)] = &huma.Response{Description: http.StatusText(status), Content: content(e.Refusal(&httpx.Problem{}))}
	}
	if e.NeedsToken {
		op.Security = []map[string][]string{{"token": {}}}
	} else { // the token shows more
		op.Security = []map[string][]string{{}, {"token": {}}}
	}
	return op
}

// adjust corrects huma's assumptions about a struct: later releases can add fields, unexported embedded structs
// are encoded too, our lists are never null, and a pointer to a struct can be.
func adjust(schemas huma.Registry, schema *huma.Schema, t reflect.Type) {
	schema.AdditionalProperties = nil
	for _, field := range reflect.VisibleFields(t) {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",omit")
		if name != "" && name != "-" && schema.Properties[name] == nil {
			schema.Properties[name] = huma.SchemaFromField(schemas, field, "")
			if !optional {
				schema.Required = append(schema.Required, name)
			}
		}
		switch property := schema.Properties[name]; {
		case property == nil:
		case property.Type == huma.TypeArray:
			property.Nullable = false
		case property.Ref != "" && field.Type.Kind() == reflect.Pointer:
			*property = huma.Schema{Description: property.Description, OneOf: []*huma.Schema{{Ref: property.Ref}, {Type: "null"}}}
		}
	}
}
