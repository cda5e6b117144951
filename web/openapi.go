package web

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

const schemaPath = "#/components/schemas/"

func (s *Server) getOpenAPI(w http.ResponseWriter, r *http.Request) error {
	return s.constant.serveJSON(w, r, bodyKey{route: "openapi"}, func() any { return s.openAPI() })
}

func (s *Server) openAPI() *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPath, huma.DefaultSchemaNamer)
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "swarmvitals",
			Version:     cmp.Or(s.opts.Version, "unknown"),
			Description: "The state of a Petals-style swarm. Ranges of blocks are half-open. Later releases can add fields.",
		},
		Servers: []*huma.Server{{URL: cmp.Or(s.opts.PublicURL, s.opts.BasePath, "/")}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer", Description: "The operator's --token."}},
		},
	}
	for _, e := range s.endpoints() {
		if e.absent == nil {
			doc.AddOperation(e.operation(schemas))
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

func (e *endpoint) operation(schemas huma.Registry) *huma.Operation {
	content := func(contentType string, value any) map[string]*huma.MediaType {
		mediaType, _, _ := strings.Cut(contentType, ";")
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(reflect.TypeOf(value), true, "")}}
	}
	ok := &huma.Response{Description: "OK", Content: content(e.contentType, "")}
	if e.reply != nil {
		ok.Content = content(typeJSON, e.reply)
	}
	for _, data := range e.events {
		stream := ok.Content[typeStream].Schema
		stream.Type, stream.Description = "", "The data of one event."
		stream.OneOf = append(stream.OneOf, schemas.Schema(reflect.TypeOf(data), true, ""))
	}
	op := &huma.Operation{
		Method: cmp.Or(e.method, http.MethodGet), Path: e.path, OperationID: e.id, Summary: e.summary,
		Responses: map[string]*huma.Response{"200": ok},
	}
	if e.request != nil {
		op.RequestBody = &huma.RequestBody{Required: true, Content: content(typeJSON, e.request)}
	}
	for _, p := range e.params {
		described := &huma.Param{Name: p.name, In: "query", Description: p.doc, Required: p.required, Schema: &huma.Schema{Type: huma.TypeString}}
		if strings.Contains(e.path, "{"+p.name+"}") {
			described.In = "path"
		}
		if p.integer {
			described.Schema.Type = huma.TypeInteger
		}
		op.Parameters = append(op.Parameters, described)
	}
	for _, status := range e.refusals {
		refusal := &huma.Response{Description: http.StatusText(status), Content: content(typeProblem, problem{})}
		if e.v1() {
			refusal.Content = content(typeJSON, v1Error{})
		}
		op.Responses[strconv.Itoa(status)] = refusal
	}
	if slices.Contains(e.refusals, http.StatusUnauthorized) {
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
		if name != "" && schema.Properties[name] == nil {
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

// Schema describes what MarshalJSON writes.
func (v1PeerIPInfo) Schema(schemas huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{
		schemas.Schema(reflect.TypeFor[v1Connection](), true, ""),
		{Type: huma.TypeString, Enum: []any{"unknown"}},
	}}
}

// Schema describes what MarshalJSON writes.
func (v1Contributors) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeInteger},
		Description: "Online blocks of official models, by public name.",
	}
}

// Schema documents the map wherever it is used.
func (pings) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeNumber, Nullable: true},
		Description: "Round trips in seconds by peer ID; null for a ping that failed.",
	}
}
