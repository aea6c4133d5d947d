package erase_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/rule"
)

// ruleWith compiles a governed rule that has a file in its artifact, and never uses what is in it.
func ruleWith(s *audittest.Site, statement, file, content string) *rule.Program {
	s.Write(file, content)
	s.Write("r.dvl", "Rule:\n  id: r\n  version: 1.0.0\nPermissions:\n  Read files\n"+
		fmt.Sprintf(statement, file)+"\nRespond with 1\n")
	return must(rule.CompileFile(s.Path("r.dvl"), rule.Limits{}))
}

func TestArtifactsThatHoldTheValue(t *testing.T) {
	const (
		csv   = "Read CSV from %q as data"
		json  = "Read JSON from %q as data"
		text  = "Read text from %q as data"
		byAge = "Table t from %q by age"
		byID  = "Table t from %q by id"
	)
	for _, c := range []struct{ where, statement, file, content, want string }{
		{"input.who=111-22-3333", csv, "w.csv", "ssn,name\n1,Al\n111-22-3333,Maria\n", "{w.csv  0 [1].ssn}"},
		{"input.who=maria", text, "w.txt", "Al\nMaria Zeta\n", "{w.txt  0 }"},
		{"input.who=maria", text, "w.txt", "Mariachi\n", ""},
		{"input.who=maria", text, "maria.txt", "nothing", "{***.txt  0 }"},
		{"input.who=maria", json, "w.json", `{"maria":{"note":1}}`, "{w.json  0 *}"},
		{"input.who=maria", json, "w.json", `{"limits":{"maria":1}}`, "{w.json  0 limits}"},
		{"input.who=zoë", byID, "t.csv", "id,limit\nal,1\nZoë Z,2\n", "{t.csv t 3 id}"},
		{"input.who=maria", byAge, "t.csv", "age,agent\n-,Maria Zeta\n", "{t.csv t 2 agent}"},
		{"input.who=4242424", byID, "t.csv", "id,limit\n\"not(7, 4242424)\",1\n", "{t.csv t 2 id}"},
		{"input.born=1980-04-25", byID, "t.csv", "id,limit\n1980-04-25,1\n", "{t.csv t 2 id}"},

		{"input.id=42", byID, "t.csv", "id,limit\n7,1\n42,2\n", "{t.csv t 3 id}"},
		{"input.id=42", json, "blocked_ids.json", `[7,42]`, "{blocked_ids.json  0 [1]}"},
		{"input.id=42", json, "w.json", `{"by_id":{"42":1.3}}`, "{w.json  0 by_id}"},
		{"input.id=42", json, "w.json", `{"42":{"name":"Al"}}`, "{w.json  0 *}"},
		{"input.id=42", json, "rates.json", `{"41":1.2,"42":1.3}`, "by chance {rates.json  0 }"},
		{"input.id=42", byAge, "t.csv", "age,rate\n42,1\n43,42\n", "by chance {t.csv t 2 age} {t.csv t 3 rate}"},
		{"input.id=42", byID, "t.csv", "id,rate\n[18..42),1.42\n>= 42,420\n", ""},
		{"input.id=250000", byAge, "t.csv", "age,rate\n< 250000,1\n[250000..500000],2\n", ""},
		{"input.id=2", byAge, "t.csv", "age,rate\n-,1\n", ""},

		{"input.a=anna input.b=bert", text, "w.txt", "anna, bert", "{w.txt  0 }"},
		{"input.a=anna input.b=bert", text, "w.txt", "anna", "by chance {w.txt  0 }"},
		{"input.a=anna input.b=42", text, "w.txt", "42", ""},
	} {
		s := audittest.NewSite(t)
		s.Run(ruleWith(s, c.statement, c.file, c.content), `{}`)
		e := s.Erase(audittest.ByWhere(strings.Fields(c.where)...))
		got := ""
		for _, a := range e.Artifacts {
			if !a.Likely {
				got += "by chance "
			}
			got += strings.Trim(fmt.Sprint(a.Places), "[]")
		}
		if got != c.want || e.StillStored() != strings.HasPrefix(c.want, "{") {
			t.Errorf("%s in %q: got %q, want %q; still stored: %v", c.where, c.content, got, c.want, e.StillStored())
		}
	}
}

func TestAnArtifactThatNoRecordNamesIsSearched(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(audittest.Greet), `{"name":"anna"}`)
	program := ruleWith(s, "Read text from %q as data", "w.txt", "anna")
	s.Write(fmt.Sprintf("journal/%x", program.Hash()), string(program.Artifact()))
	e := s.Erase(audittest.ByName("anna"), 1)
	if len(e.Artifacts) != 1 || e.Artifacts[0].Hash != program.Hash() || e.Verdict() != outcome.Inconclusive {
		t.Errorf("got %+v", e)
	}
}

func TestADamagedArtifactIsNotTakenForClean(t *testing.T) {
	s := audittest.NewSite(t)
	program := ruleWith(s, "Read text from %q as data", "w.txt", "anna and unmistakable")
	s.Run(program, `{"name":"anna"}`)
	for _, path := range audittest.FilesWith(s.Path("journal"), "unmistakable") {
		damaged := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("unmistakable"), []byte("UNMISTAKABLE"))
		must(0, os.WriteFile(path, damaged, 0o600))
	}
	e := s.Erase(audittest.ByName("anna"), 1)
	if len(e.UnreadArtifacts) != 1 || e.UnreadArtifacts[0] != program.Hash() || e.Verdict() != outcome.Inconclusive {
		t.Errorf("got %+v", e)
	}
}
