package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
)

// A construct is a part of Devlish that reprise leaves out.
type construct struct {
	opens   string // the phrase that its line starts with; empty for any
	holds   string // a phrase that comes later, if it needs one
	name    string
	instead string
}

const (
	passAsInput  = "pass the data as input, or read it with Read text, Read JSON or Read CSV"
	useImport    = "share statements with Import"
	callAService = "use Post to, or Call Name service"
	fromOutside  = "change files in the program that runs the rule"
)

// lookalikes could be mistaken for statements of ours, so they are looked for first.
var lookalikes = []construct{
	{"ask jev", "", "Ask JEV (a special model)", "use Ask the model"},
	{"export assertions to", "", "Export assertions to", "a finished run lists its assertions in its result"},
	{"expect", "is not spreadsheet error", "Expect … is not spreadsheet error (office files)", passAsInput},
}

// constructs are looked for in a line that is no statement of ours.
var constructs = []construct{
	{"read pdf", "", "Read PDF text (office files)", passAsInput},
	{"read docx", "", "Read DOCX text (office files)", passAsInput},
	{"read xlsx cell", "", "Read XLSX cell (office files)", passAsInput},
	{"read xlsx", "", "Read XLSX rows (office files)", passAsInput},
	{"load", "", "Load (document extraction)", passAsInput},
	{"extract", "", "Extract (document extraction)", `use "first match of P in T"`},
	{"find", "and save as", "Find … and save as (document extraction)", `use "first match of P in T" or "find L where W"`},
	{"check for", "", "Check for (document extraction)", `use "T contains A"`},
	{"alias", "", "Alias (glossary lines and aliases)", "assign one name to the other"},
	{"nickname", "", "Nickname (glossary lines and aliases)", "assign one name to the other"},
	{"symbol", "", "Symbol (glossary lines and aliases)", "assign one name to the other"},
	{"handle", "", "Handle (glossary lines and aliases)", "assign one name to the other"},
	{"use", "module", "Use the … module (modules)", useImport},
	{"every", "", "Every … (triggers)", "start runs from a scheduler"},
	{"route", "", "Route … to … (routing and notifications)", callAService},
	{"email", "", "Email (routing and notifications)", callAService},
	{"notify", "", "Notify (routing and notifications)", callAService},
	{"send [an] email", "", "Send email (routing and notifications)", callAService},
	{"send [a] message", "", "Send message (routing and notifications)", callAService},
	{"copy [the] file", "", "Copy file (changing the file tree)", fromOutside},
	{"move [the] file", "", "Move file (changing the file tree)", fromOutside},
	{"create [a|the] directory", "", "Create directory (changing the file tree)", "a write creates the directories that it needs"},
	{"delete [the] file", "", "Delete file (changing the file tree)", fromOutside},
	{"download", "", "Download the url at (changing the file tree)", "use Get the url at, then Write"},
	{"run catalog tool|tools", "", "Run catalog tool (local programs)", callAService},
	{"create", "entry", "Create Name entry", callAService},
	{"search", "for", "Search the Name for", callAService},
	{"privately", "", "privately (class-style files)", useImport},
	{"", "based on", "based on (class-style files)", useImport},
}

func (c *construct) diagnostic(at Pos) *Diagnostic {
	return Errorf(at, "the Devlish construct %s is not supported", c.name).Hintf("%s", c.instead)
}

func (p *parser) findConstruct(among []construct) *Diagnostic {
	for _, c := range among {
		if (c.opens == "" || p.at(c.opens)) && (c.holds == "" || len(p.find(c.holds)) > 0) {
			return c.diagnostic(p.pos())
		}
	}
	return nil
}

var (
	glossary = construct{name: `"term is description" (glossary lines and aliases)`, instead: `to assign, write "equals"; for a note, start the line with #`}
	fraction = construct{name: "fraction A over B", instead: "write A divided by B"}
	using    = construct{name: "calls and callbacks with using (class-style files)", instead: useImport}
)

// unsupported names a construct that would otherwise be read as something else.
func (p *parser) unsupported() *Diagnostic {
	if !p.known.keys["document"] {
		if p.at("[the] document must|should contain") {
			return (&construct{name: "Document must contain (document extraction)", instead: `write "name must contain B"`}).diagnostic(p.pos())
		}
		for _, i := range p.find("in [the] document") {
			if p.at("require") && !oneOf(p.tokens[i-1].word, "is|not") {
				return (&construct{name: "Require … in document (document extraction)", instead: `write "Require T contains A"`}).diagnostic(p.pos())
			}
		}
	}
	if p.at("respond with") && p.tokens[p.end-1].word == "privately" && p.end > 3 {
		p.i = 2
		if p.knownEnd() < p.end {
			return (&construct{name: "privately (class-style files)", instead: useImport}).diagnostic(p.tokens[p.end-1].Pos)
		}
		p.i = 0
	}
	return p.findConstruct(lookalikes)
}

// foreign names the construct that a line holds, given that it could not be read.
func (p *parser) foreign(noKeyword bool) *Diagnostic {
	equals := p.assigns()
	assigns := equals >= 0 && !slices.ContainsFunc(p.find("if"), func(i int) bool { return i > 1 && i < equals })
	if noKeyword && !assigns && len(p.find("must|should")) == 0 {
		if d := p.findConstruct(constructs); d != nil {
			return d
		}
		colon := len(p.find(":")) > 0
		switch {
		case colon && slices.ContainsFunc(p.tokens, func(t token) bool { return isPossessive(t.raw) }):
			return (&construct{name: "Owner's Class: (class-style files)", instead: useImport}).diagnostic(p.pos())
		case colon && len(p.find("using")) > 0:
			return (&construct{name: "methods with using (class-style files)", instead: useImport}).diagnostic(p.pos())
		}
	}
	if at := p.find("fraction"); len(at) > 0 && len(p.find("over")) > 0 {
		return fraction.diagnostic(p.tokens[at[0]].Pos)
	}
	if at := p.find("using"); len(at) > 0 && len(p.find("using headers")) == 0 {
		return using.diagnostic(p.tokens[at[0]].Pos)
	}
	return nil
}

// Misread returns an error if the words of a field, or of a name that is never bound
// or declared, are far more likely to be a form that the language lacks.
func Misread(at Pos, words []string) *Diagnostic {
	spaced := " " + strings.Join(words, " ") + " "
	switch {
	case words[0] == "fraction" && slices.Index(words, "over") > 1:
		return fraction.diagnostic(at)
	case slices.Index(words, "using") > 0:
		return using.diagnostic(at)
	case strings.Index(spaced, " multiplied by ") > 0:
		return Errorf(at, `there is no operator "multiplied by"`).Hintf(`write "times"`)
	case strings.Contains(spaced, " decimal place") && slices.Contains(words, "to"):
		return Errorf(at, `"decimal places" belongs to round or format`).Hintf(`write "round E to N decimal places"`)
	}
	return nil
}

// unknownStatement describes a line with no keyword that neither assigns nor validates.
func (p *parser) unknownStatement() *Diagnostic {
	at, first := p.pos(), p.peek()
	name := p.wordsEnd(p.i)
	d := Errorf(at, "this line is not a statement")
	switch next := p.peekAt(name); {
	case name == 1 && sectionOf(first.word) != nil && next.word == ":":
		return Errorf(at, "the section %s: must come before the first statement", first.raw).Hintf("move it to the top of the file, without indenting it")
	case p.end == 1 && sectionOf(first.word) != nil:
		return Errorf(at, "a section's name needs a colon").Hintf("write %s:", first.raw)
	case len(p.find("must|should")) > 0:
		return Errorf(p.tokens[p.find("must|should")[0]].Pos, "there is no validation with this wording").
			Hintf(`a value must be at least, be at most, equal, contain, match, be one of, be present or be missing; for other tests, write "Require C"`)
	case next.word == "=" || next.word == "==":
		return Errorf(next.Pos, `an assignment is written with "equals"`).Hintf("write %s equals …", brief(spelled(p.tokens[:name])))
	case next.word == "." && len(p.find("equals")) > 0:
		return Errorf(next.Pos, `"equals" assigns to a name, not to a field`).Hintf("write Set %s to …", brief(spelled(p.tokens[:p.find("equals")[0]])))
	case len(p.find("equals")) > 0 && name > 0:
		return Errorf(next.Pos, "%s cannot be part of a name", next.quoted()).Hintf("a name is words made of letters, digits and _")
	case oneOf(first.word, "else|elif|elsif"):
		return d.Hintf(`write "Otherwise:" or "Otherwise if C:"`)
	case first.word == "return":
		return d.Hintf(`write "Respond with E"`)
	}
	var keywords, usages []string
	for _, f := range statementForms {
		keyword := strings.TrimSuffix(strings.Fields(f.usage)[0], ":")
		keywords = append(keywords, keyword)
		if strings.EqualFold(keyword, first.word) {
			usages = append(usages, f.usage)
		}
	}
	if usages != nil {
		d.Hintf("write one of: %s", strings.Join(usages, "; "))
	} else if keyword := near.Closest(first.word, keywords); keyword != "" {
		d.Hintf("did you mean %q?", keyword)
	}
	switch next := p.peekAt(name); {
	case name > 0 && next.word == "is" && (d.Hint == "" || name == 1 || usages != nil):
		return glossary.diagnostic(at)
	case d.Hint != "":
		return d
	case next.word == ":" && name == p.end-1:
		return d.Hintf("methods of class-style files are not supported; the blocks are If, Case, For each, While, Until and Try")
	}
	return d.Hintf(`an assignment is "name equals E"; for a note, start the line with #`)
}
