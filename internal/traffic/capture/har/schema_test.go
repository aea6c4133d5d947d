package har

import (
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// everyShape returns operations in every state, with every kind of URL and body, with and without a response.
func everyShape() (ops []*recording.Operation) {
	header := httpmsg.Header{{Name: "Content-Type", Value: "text/plain"}, {Name: "Location", Value: "\x00\xff"}}
	bodies := []httpmsg.Body{
		{},
		{Data: []byte("text\x00")},
		{Data: []byte("\xff")},
		{Omitted: httpmsg.TooLarge, Size: 1 << 40, SHA256: "00"},
		{Omitted: httpmsg.Missing, Size: -1},
		{Omitted: httpmsg.Withheld, Size: 3},
		{Omitted: httpmsg.Undecodable, Size: 3},
	}
	exchanges := []recording.Exchange{new(http1.Exchange), recording.Opaque{Ability: "other"}}
	for _, url := range awkwardURLs {
		for _, body := range bodies {
			message := httpmsg.Message{Header: header, Body: body, Trailer: header}
			req := httpmsg.Request{Method: url.method, URL: url.sent, Message: message}
			resp := &httpmsg.Response{Status: 200, Message: message}
			exchanges = append(exchanges, &http1.Exchange{Request: req}, &http1.Exchange{Request: req, Response: resp})
		}
	}
	for i, state := range recording.States {
		for _, exchange := range exchanges {
			start := time.Unix(int64(i-1)<<36, 0)
			ops = append(ops, &recording.Operation{State: state, Start: start, Reason: "\x1b", Exchange: exchange})
		}
	}
	return ops
}

func TestExportFitsTheSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(testenv.Installed(t, "har-schema/lib/har.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		file, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return schema.Validate(file)
	}
	text := export(t, everyShape()...)
	if err := validate(text); err != nil {
		t.Errorf("%.3000s", err)
	}
	if validate(strings.Replace(text, noURL, "", 1)) == nil {
		t.Error("the schema accepts an empty URL")
	}
}
