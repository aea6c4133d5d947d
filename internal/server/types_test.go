package server

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/rule"
)

func TestAnInputThatDoesNotFitIsRefusedAndKeepsItsKey(t *testing.T) {
	const declarations = "inputs:\n  zip: text\n  items: list of records\n    count: whole number\n  promo code\n"
	s := newSite(t, func(s *site) {
		s.source.Programs = []*rule.Program{
			compile("t.pure", "1.0.0", declarations+"Respond with zip\n"),
			compile("t.call", "1.0.0", declarations+"Call probe service with zip as a\nRespond with a\n"),
		}
	})
	close(s.gate)
	const key = "Idempotency-Key: k"
	for i, route := range []string{"POST /v1/rules/t.pure", "POST /v1/rules/t.call"} {
		r := s.want(400, `"errors":[{"path":"zip","message":"must be text, but is the number 2134"},`+
			`{"path":"items[1].count","message":"is missing, and must be a whole number"}]`,
			route, `{"zip": 2134, "items": [{"count": 1}, {}]}`, key)
		if r.Type != "/problems/bad-input" || !strings.Contains(r.Detail, "2134; items[1].count is missing") {
			t.Errorf("got %s", r.Text)
		}
		s.want(400, `"path":"promo_code"`, route, `{"zip": "1", "items": [], "promocode": "A"}`, key)
		s.want(400, `"more_errors":2`, route, `{"items": [`+strings.Repeat("1,", 100)+`1]}`)
		if r := s.want(200, "response", route, `{"zip": "1", "items": []}`, key); r.Line != int64(i+1) {
			t.Errorf("a refused input was recorded: %s", r.Text)
		}
	}
	s.wantReplays(2)
}

func TestSchemasFollowTheRegistry(t *testing.T) {
	var w release.Writer
	publish := func(version, declaration string) {
		program := compile("t.prämie", version, "inputs:\n  "+declaration+"\n  note\nRespond with 1\n")
		cases := must(release.ParseCases([]byte(`[{"input":{"age":30},"expected":1}]`)))
		evidence, _, err := release.RunCases(t.Context(), program, cases, release.CaseOptions{})
		check(err)
		must(w.Propose(t.Context(), program, evidence, "author"))
		must(w.Approve(t.Context(), evidence.Rule, "approver"))
		_, _, err = w.Publish(t.Context(), evidence.Rule, "", true)
		check(err)
	}
	s := newSite(t, func(s *site) {
		w.Path = s.path("registry.jsonl")
		publish("1.0.0", "age: number")
		s.source = Source{Registry: must(release.Read(t.Context(), w.Path, nil))}
	})
	const path = "/v1/rules/t.pr%C3%A4mie"
	wantSchema := func(query, want string) {
		t.Helper()
		doc := must(openapi3.NewLoader().LoadFromData([]byte(s.want(200, path, "GET /openapi.json"+query, "").Text)))
		check(doc.Validate(t.Context()))
		schema := doc.Paths.Value(path).Post.RequestBody.Value.Content.Get("application/json").Schema
		if got := string(must(json.Marshal(schema.Value.Properties))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	wantSchema("", `{"age":{"type":"number"},"note":{"nullable":true}}`)
	s.want(200, `"response":1`, "POST "+path, `{"age": 17.5}`)

	publish("1.1.0", "age: whole number at least 18")
	publish("2.0.0\n  effective from 2999-01-01", "age: optional number")
	wantSchema("", `{"age":{"minimum":18,"type":"integer"},"note":{"nullable":true}}`)
	wantSchema("?as_of=2999-01-01", `{"age":{"nullable":true,"type":"number"},"note":{"nullable":true}}`)
	s.want(400, `"path":"age"`, "POST "+path, `{"age": 17.5}`)
	s.want(200, `"input_schema":{"properties":{"age":{"minimum":18,"type":"integer"},"note":{}},"required":["age"]`,
		"GET /v1/rules", "")
}
