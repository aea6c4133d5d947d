package reprise_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
)

func byWhere(conditions ...string) reprise.EraseOptions {
	opts := reprise.EraseOptions{Reason: "asked", Execute: true}
	for _, condition := range conditions {
		opts.Where = append(opts.Where, must(reprise.ParseWhere(condition)))
	}
	return opts
}

func (s *site) answering(answer string) {
	s.Services = map[string]reprise.Service{"Probe": func(context.Context, []byte) ([]byte, error) { return []byte(answer), nil }}
}

const probing = "Call probe service with 1 as answer\nRespond with true\n"

func TestOtherRunsThatHoldTheValue(t *testing.T) {
	padding := strings.Repeat("x", 70_000)
	encoded := func(text string) string {
		return `{"base64":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}`
	}
	for _, c := range []struct{ where, answer, want string }{
		{"input.id=42", `{"amount":42}`, "by chance at effects[0].result.amount"},
		{"input.id=42", `{"customer_id":"42"}`, "at effects[0].result.customer_id"},
		{"input.customer.no=42", `{"customerNo":42.0}`, "at effects[0].result.customerNo"},
		{"input.id=42", `{"42":{"paid":true}}`, "within effects[0].result.*"},
		{"input.id=42", `{"paid":[42,42,42,42],"userId":42}`, "at effects[0].result.paid[0]"},
		{"input.id=42", `"7,42,9"`, "by chance within effects[0].result"},
		{"input.id=42", `["142","a42",3.42,"3.42","10:42:07","42.5",420]`, ""},
		{"input.id=4242424", `{"amount":4242424}`, "at effects[0].result.amount"},
		{"input.name=anna", `"Johanna and Annabel"`, ""},
		{"input.name=anna", `"ask Johanna or ANNA."`, "within effects[0].result"},
		{"input.name=山田太郎", `"私は山田太郎です"`, "within effects[0].result"},
		{"input.mail=a@example.com", `"/find?q=to%20a%40example.com"`, "within effects[0].result"},
		{"input.name=zoë", `"{\"to\":\"x\\nzo\\u00eb\"}"`, "within effects[0].result"},
		{"input.name=anna", encoded("\xff anna"), "within effects[0].result"},
		{"input.name=anna", encoded("\xff anna " + padding), "within effects[0].result"},
		{"input.name=anna", `{"text":"` + padding + ` anna"}`, "within effects[0].result.text"},
		{"input.name=anna", `[` + strings.Repeat(`{"who":"bert"},`, 5000) + `{"who":"anna"}]`, "at effects[0].result[5000].who"},
		{"input.paid=true", `true`, ""},
	} {
		s := newSite(t)
		s.answering(c.answer)
		s.Run(audittest.Governed(probing), `{}`)
		s.Run(audittest.Governed(probing), `{"again":1}`)
		e, got := s.erase(byWhere(c.where)), ""
		if len(e.Holders) == 2 {
			h := e.Holders[1]
			at := h.Occurrences[0]
			got = map[bool]string{false: "by chance "}[h.Likely] + map[bool]string{false: "at ", true: "within "}[at.InText] + at.Path
			if h.Line != 2 || at.Effect != "service.call" || !strings.EqualFold(at.Source, "probe") {
				t.Errorf("%s: got %+v", c.where, h)
			}
		}
		if got != c.want || got == "" && e.Holders != nil {
			t.Errorf("%s in %.60s: got %q, want %q: %+v", c.where, c.answer, got, c.want, e.Holders)
		}
		if path, ok := strings.CutPrefix(c.want, "at "); ok {
			_, value, _ := strings.Cut(c.where, "=")
			s.erase(byWhere(path+"="+value), 1, 2)
			s.wantErased(c.answer, 0, 2)
		}
	}
}

func TestHoldersNeverTellTheValue(t *testing.T) {
	s := newSite(t)
	s.Write("Anna2031.json", `{"anna_k":{"note":"for anna"}}`)
	s.Run(audittest.Governed(greet), `{"name":"anna"}`)
	s.Run(audittest.Governed("Read JSON from \"Anna2031.json\" as file\n"+greet), `{"name":"bert"}`)
	s.Run(audittest.Governed("Respond with friend\n"), `{"name":"cleo","friend":"anna"}`)
	s.answering(`"anna"`)
	s.orphan(probing, `{"name":"dora"}`)
	e := s.erase(byName("anna"), 1)
	text := fmt.Sprintf("%+v", e.Holders)
	for _, want := range []string{"Source:***2031.json", "Path:effects[0].result.*.note", "Path:input.friend", "Path:output.response"} {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %s", text, want)
		}
	}
	if len(e.Holders) != 3 || e.Holders[2].Orphan.IsZero() || strings.Contains(strings.ToLower(text), "anna") {
		t.Errorf("got %s", text)
	}
	if e := s.erase(byWhere("input.name=anna", "input.friend=bert")); len(e.Holders) != 1 || e.Holders[0].Line != 2 {
		t.Errorf("with two conditions, got %+v", e.Holders)
	}
}

func TestErasingTheMarkerOfASaltedBatchRun(t *testing.T) {
	for _, opts := range []reprise.EraseOptions{byName("anna"), byLine(1)} {
		s := newSite(t)
		s.Run(audittest.Governed(greet), `{"name":"anna"}`)
		for name, input := range map[string]string{"run-a": `{"name":"anna"}`, "run-b": `{"name":"bert"}`} {
			must(0, s.Journal.Mark(t.Context(), name, []byte(`{"format":1,"input":`+input+`}`)))
		}
		if e := s.erase(opts, 1); len(e.Markers) != 1 || e.Markers[0].Mark != "run-a" {
			t.Errorf("got %+v", e.Markers)
		}
		s.wantErased("anna", 0, 1)
		if e := s.erase(byWhere("input.friend=bert")); len(e.Holders) != 1 || e.Holders[0].Marker != "run-b" {
			t.Errorf("got %+v", e.Holders)
		}
		s.erase(byName("bert"))
		s.wantErased("bert", 0, 1)
	}
}
