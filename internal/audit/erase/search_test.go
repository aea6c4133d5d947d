package erase_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
)

const callProbe = "Call probe service with 1 as answer\nRespond with true\n"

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
		{
			"input.name=anna", `[` + strings.Repeat(`{"who":"bert"},`, 5000) + `{"who":"anna"}]`,
			"at effects[0].result[5000].who",
		},
		{"input.paid=true", `true`, ""},
	} {
		s := audittest.NewSite(t)
		s.AnswerProbe(c.answer)
		s.Run(audittest.Governed(callProbe), `{}`)
		s.Run(audittest.Governed(callProbe), `{"again":1}`)
		e := s.Erase(audittest.ByWhere(c.where))
		got := ""
		if len(e.Holders) == 2 {
			h := e.Holders[1]
			at := h.Occurrences[0]
			got = "at " + at.Path
			if at.InText {
				got = "within " + at.Path
			}
			if !h.Likely {
				got = "by chance " + got
			}
			if h.Line != 2 || at.Effect != "service.call" || !strings.EqualFold(at.Source, "probe") {
				t.Errorf("%s: got %+v", c.where, h)
			}
		}
		if got != c.want || got == "" && e.Holders != nil {
			t.Errorf("%s in %.60s: got %q, want %q: %+v", c.where, c.answer, got, c.want, e.Holders)
		}
		if path, ok := strings.CutPrefix(c.want, "at "); ok {
			_, value, _ := strings.Cut(c.where, "=")
			s.Erase(audittest.ByWhere(path+"="+value), 1, 2)
			s.WantErased(c.answer, 0, 2)
		}
	}
}

func TestAValueInAnEffectsErrorIsFound(t *testing.T) {
	s := audittest.NewSite(t)
	s.OnProbe(func() error { return errors.New("no account for anna") })
	s.Run(audittest.Governed(callProbe), `{}`)
	holders := s.Erase(audittest.ByName("anna")).Holders
	if len(holders) != 1 || holders[0].Occurrences[0].Path != "effects[0].error.message" {
		t.Errorf("got %+v", holders)
	}
}

func TestHoldersNeverRevealTheValue(t *testing.T) {
	s := audittest.NewSite(t)
	s.Write("Anna2031.json", `{"anna_k":{"note":"for anna"}}`)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	s.Run(audittest.Governed("Read JSON from \"Anna2031.json\" as file\n"+audittest.Greet), `{"name":"bert"}`)
	s.Run(audittest.Governed("Respond with friend\n"), `{"name":"cleo","friend":"anna"}`)
	s.AnswerProbe(`"anna"`)
	s.Orphan(callProbe, `{"name":"dora"}`)
	e := s.Erase(audittest.ByName("anna"), 1)
	text := fmt.Sprintf("%+v", e.Holders)
	for _, want := range []string{
		"Source:***2031.json", "Path:effects[0].result.*.note", "Path:input.friend", "Path:output.response",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %s", text, want)
		}
	}
	if len(e.Holders) != 3 || e.Holders[2].Orphan.IsZero() || strings.Contains(strings.ToLower(text), "anna") {
		t.Errorf("got %s", text)
	}
	e = s.Erase(audittest.ByWhere("input.name=anna", "input.friend=bert"))
	if len(e.Holders) != 1 || e.Holders[0].Line != 2 {
		t.Errorf("with two conditions, got %+v", e.Holders)
	}
}

func TestErasingTheMarkerOfASaltedBatchRun(t *testing.T) {
	for _, opts := range []reprise.EraseOptions{audittest.ByName("anna"), audittest.ByLine(1)} {
		s := audittest.NewSite(t)
		s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
		for name, input := range map[string]string{"run-a": `{"name":"anna"}`, "run-b": `{"name":"bert"}`} {
			must(0, s.Journal.Mark(t.Context(), name, []byte(`{"format":1,"input":`+input+`}`)))
		}
		if e := s.Erase(opts, 1); len(e.Markers) != 1 || e.Markers[0].Mark != "run-a" {
			t.Errorf("got %+v", e.Markers)
		}
		s.WantErased("anna", 0, 1)
		if e := s.Erase(audittest.ByWhere("input.friend=bert")); len(e.Holders) != 1 || e.Holders[0].Marker != "run-b" {
			t.Errorf("got %+v", e.Holders)
		}
		s.Erase(audittest.ByName("bert"))
		s.WantErased("bert", 0, 1)
	}
}
