package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
)

// A construct is a part of Devlish that reprise leaves out.
type construct struct {
	opens    string // the phrase that its line starts with; empty for any
	contains string // a phrase that must come later in the line, if any
	name     string
	instead  string
}

const (
	passAsInput  = "pass the data as input, or read it with Read text, Read JSON or Read CSV"
	useImport    = "share statements with Import"
	callAService = "use Post to, or Call Name service"
	fromOutside  = "change files in the program that runs the rule"
)

// lookalikes could be mistaken for supported statements, so they are checked before a line is parsed.
var lookalikes = []construct{
	{opens: "ask jev", name: "Ask JEV (a special model)", instead: "use Ask the model"},
	{
		opens:   "export assertions to",
		name:    "Export assertions to",
		instead: "a finished run lists its assertions in its result",
	},
	{
		opens:    "expect",
		contains: "is not spreadsheet error",
		name:     "Expect … is not spreadsheet error (office files)",
		instead:  passAsInput,
	},
}

// constructs are checked for in a line that could not be parsed.
var constructs = []construct{
	{opens: "read pdf", name: "Read PDF text (office files)", instead: passAsInput},
	{opens: "read docx", name: "Read DOCX text (office files)", instead: passAsInput},
	{opens: "read xlsx cell", name: "Read XLSX cell (office files)", instead: passAsInput},
	{opens: "read xlsx", name: "Read XLSX rows (office files)", instead: passAsInput},
	{opens: "load", name: "Load (document extraction)", instead: passAsInput},
	{opens: "extract", name: "Extract (document extraction)", instead: `use "first match of P in T"`},
	{
		opens:    "find",
		contains: "and save as",
		name:     "Find … and save as (document extraction)",
		instead:  `use "first match of P in T" or "find L where W"`,
	},
	{opens: "check for", name: "Check for (document extraction)", instead: `use "T contains A"`},
	{opens: "alias", name: "Alias (glossary lines and aliases)", instead: "assign one name to the other"},
	{opens: "nickname", name: "Nickname (glossary lines and aliases)", instead: "assign one name to the other"},
	{opens: "symbol", name: "Symbol (glossary lines and aliases)", instead: "assign one name to the other"},
	{opens: "handle", name: "Handle (glossary lines and aliases)", instead: "assign one name to the other"},
	{opens: "use", contains: "module", name: "Use the … module (modules)", instead: useImport},
	{opens: "every", name: "Every … (triggers)", instead: "start runs from a scheduler"},
	{opens: "route", name: "Route … to … (routing and notifications)", instead: callAService},
	{opens: "email", name: "Email (routing and notifications)", instead: callAService},
	{opens: "notify", name: "Notify (routing and notifications)", instead: callAService},
	{opens: "send [an] email", name: "Send email (routing and notifications)", instead: callAService},
	{opens: "send [a] message", name: "Send message (routing and notifications)", instead: callAService},
	{opens: "copy [the] file", name: "Copy file (changing the file tree)", instead: fromOutside},
	{opens: "move [the] file", name: "Move file (changing the file tree)", instead: fromOutside},
	{
		opens:   "create [a|the] directory",
		name:    "Create directory (changing the file tree)",
		instead: "a write creates the directories that it needs",
	},
	{opens: "delete [the] file", name: "Delete file (changing the file tree)", instead: fromOutside},
	{opens: "download", name: "Download the url at (changing the file tree)", instead: "use Get the url at, then Write"},
	{opens: "run catalog tool|tools", name: "Run catalog tool (local programs)", instead: callAService},
	{opens: "create", contains: "entry", name: "Create Name entry", instead: callAService},
	{opens: "search", contains: "for", name: "Search the Name for", instead: callAService},
	{opens: "privately", name: "privately (class-style files)", instead: useImport},
	{contains: "based on", name: "based on (class-style files)", instead: useImport},
}

func (c *construct) diagnostic(at Pos) *Diagnostic {
	return unsupportedConstruct(at, c.name, c.instead)
}

func unsupportedConstruct(at Pos, name, instead string) *Diagnostic {
	return Errorf(at, "the Devlish construct %s is not supported", name).Hintf("%s", instead)
}

func (p *parser) findConstruct(among []construct) *Diagnostic {
	for _, c := range among {
		if (c.opens == "" || p.at(c.opens)) && (c.contains == "" || len(p.find(c.contains)) > 0) {
			return c.diagnostic(p.pos())
		}
	}
	return nil
}

var (
	glossary = construct{
		name:    `"term is description" (glossary lines and aliases)`,
		instead: `to assign, write "equals"; for a note, start the line with #`,
	}
	fraction = construct{name: "fraction A over B", instead: "write A divided by B"}
	using    = construct{name: "calls and callbacks with using (class-style files)", instead: useImport}
)

// unsupported returns an error for a Devlish construct that would otherwise parse as something else, or nil.
func (p *parser) unsupported() *Diagnostic {
	if !p.known.keys["document"] {
		if p.at("[the] document must|should contain") {
			return unsupportedConstruct(p.pos(), "Document must contain (document extraction)", `write "name must contain B"`)
		}
		for _, i := range p.find("in [the] document") {
			if p.at("require") && !oneOf(p.tokens[i-1].word, "is|not") {
				return unsupportedConstruct(p.pos(), "Require … in document (document extraction)",
					`write "Require T contains A"`)
			}
		}
	}
	if p.at("respond with") && p.tokens[p.end-1].word == "privately" && p.end > 3 {
		p.i = 2
		if p.knownEnd() < p.end {
			return unsupportedConstruct(p.tokens[p.end-1].Pos, "privately (class-style files)", useImport)
		}
		p.i = 0
	}
	return p.findConstruct(lookalikes)
}

// devlishConstruct returns an error that names the Devlish construct in a line that could not be parsed, or nil.
func (p *parser) devlishConstruct(noKeyword bool) *Diagnostic {
	equals := p.assigns()
	assigns := equals >= 0 && !slices.ContainsFunc(p.find("if"), func(i int) bool { return i > 1 && i < equals })
	if noKeyword && !assigns && len(p.find("must|should")) == 0 {
		if d := p.findConstruct(constructs); d != nil {
			return d
		}
		colon := len(p.find(":")) > 0
		switch {
		case colon && slices.ContainsFunc(p.tokens, func(t token) bool { return isPossessive(t.raw) }):
			return unsupportedConstruct(p.pos(), "Owner's Class: (class-style files)", useImport)
		case colon && len(p.find("using")) > 0:
			return unsupportedConstruct(p.pos(), "methods with using (class-style files)", useImport)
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

// UnsupportedWording returns an error if the words of a field, or of a name that is never bound or declared,
// are much more likely to be a form that the language lacks.
func UnsupportedWording(at Pos, words []string) *Diagnostic {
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
	at := p.pos()
	first := p.peek()
	name := p.wordsEnd(p.i)
	d := Errorf(at, "this line is not a statement")
	switch next := p.peekAt(name); {
	case name == 1 && sectionOf(first.word) != nil && next.word == ":":
		return Errorf(at, "the section %s: must come before the first statement", first.raw).
			Hintf("move it to the top of the file, without indenting it")
	case p.end == 1 && sectionOf(first.word) != nil:
		return Errorf(at, "a section's name needs a colon").Hintf("write %s:", first.raw)
	case len(p.find("must|should")) > 0:
		return Errorf(p.tokens[p.find("must|should")[0]].Pos, "there is no validation with this wording").
			Hintf("a value must be at least, be at most, equal, contain, match, be one of, be present or be missing; " +
				`for other tests, write "Require C"`)
	case next.word == "=" || next.word == "==":
		return Errorf(next.Pos, `an assignment is written with "equals"`).
			Hintf("write %s equals …", brief(sourceOf(p.tokens[:name])))
	case next.word == "." && len(p.find("equals")) > 0:
		return Errorf(next.Pos, `"equals" assigns to a name, not to a field`).
			Hintf("write Set %s to …", brief(sourceOf(p.tokens[:p.find("equals")[0]])))
	case len(p.find("equals")) > 0 && name > 0:
		return Errorf(next.Pos, "%s cannot be part of a name", next.quoted()).
			Hintf("a name is words made of letters, digits and _")
	case oneOf(first.word, "else|elif|elsif"):
		return d.Hintf(`write "Otherwise:" or "Otherwise if C:"`)
	case first.word == "return":
		return d.Hintf(`write "Respond with E"; Return belongs in a Function`)
	case first.word == "table":
		return d.Hintf("the form is: %s", tableUsage)
	case oneOf(first.word, "function|define|def"):
		return d.Hintf("the form is: %s", functionUsage)
	}
	return p.suggestStatement(d, name)
}

// suggestStatement gives d a hint from the statements whose keyword is like the line's first word.
// name is the end of the words that the line starts with.
func (p *parser) suggestStatement(d *Diagnostic, name int) *Diagnostic {
	at := p.pos()
	first := p.peek()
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
		return d.Hintf("methods of class-style files are not supported; " +
			"the blocks are If, Case, For each, While, Until and Try")
	}
	return d.Hintf(`an assignment is "name equals E"; for a note, start the line with #`)
}
