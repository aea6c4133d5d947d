package server

import (
	_ "embed" // for the OpenAPI document
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

//go:embed openapi.json
var openAPI []byte

var parsedOpenAPI = sync.OnceValues(func() (value.Value, error) { return value.Parse(openAPI) })

// showOpenAPI sends the document of the routes, with a path of its own for each rule that is in force.
func (s *Server) showOpenAPI(c *call) *problem {
	_, rules, p := s.rulesInForce(c)
	if p != nil {
		return p
	}
	document, _ := parsedOpenAPI() // the tests parse it too
	paths := document.Field("paths")
	generic := paths.Field("/v1/rules/{id}").Field("post")
	var items []value.Field
	for i, path := range paths.Keys() {
		items = append(items, value.Field{Key: path, Value: paths.At(i)})
	}
	for _, r := range rules {
		item := value.Record().With("post", r.operation(generic))
		items = append(items, value.Field{Key: "/v1/rules/" + url.PathEscape(r.id), Value: item})
	}
	document = document.With("paths", value.Record(items...))
	c.answer(http.StatusOK, jsonType, value.AppendIndented(nil, document), newline)
	return nil
}

// operation returns the operation that runs any rule, narrowed to r and its input.
func (r *served) operation(generic value.Value) value.Value {
	inPath := func(parameter value.Value) bool { return parameter.Field("in").Text() == "path" }
	parameters := slices.DeleteFunc(slices.Clone(generic.Field("parameters").Items()), inPath)
	media := value.Record().With("schema", r.inputSchema(types.OpenAPI30))
	body := generic.Field("requestBody").With("content", value.Record().With("application/json", media))
	return generic.
		With("operationId", value.Text("decide."+r.id)).
		With("summary", value.Text("Run "+r.id)).
		With("description", value.Text("The input is that of version "+r.version+". With as_of, another may run.")).
		With("parameters", value.List(parameters)).
		With("requestBody", body)
}

func (r *served) inputSchema(d types.Dialect) value.Value {
	return compiled.Of(r.program).DeclaredInputs().Schema(d)
}
