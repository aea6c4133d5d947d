package dbredact

import (
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

var (
	// privateKey matches a key in PEM or in OpenPGP's armour, also one that is cut short.
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----` +
		`.*?(?:-----END [A-Z0-9 ]+-----|\z)`)
	// keyDetail matches how PostgreSQL names the row that breaks a constraint, in any language.
	keyDetail = regexp.MustCompile(`(?s)\((.+?)\)=\((.*)\)`)
	// rowDetail matches how it quotes a whole row, or a line of COPY. It cuts long values short, so that their echoes
	// are not found.
	rowDetail = regexp.MustCompile(`(?s)Failing row contains \((.*)\)|COPY [^,]+, line \d+[^:]*: "(.*)"`)
)

// inText returns a text without the secrets that their form shows.
func (p *Pass) inText(text string) string {
	const shortest = 12
	// Each form has one of these characters.
	if len(text) < shortest || !strings.ContainsAny(text, "$}-:=.<") || isTime(text) {
		return text
	}
	if strings.Contains(text, "PRIVATE KEY") {
		text = p.keepAll(text, privateKey.FindAllStringIndex(text, -1))
	}
	text = p.keepAll(text, secret.FindHashes(text))
	return p.pass.KeepInText(text)
}

func (p *Pass) keepAll(text string, spans [][]int) string {
	var edits []redact.Edit
	for _, span := range spans {
		edits = append(edits, redact.Replace(span[0], span[1], p.keep(text[span[0]:span[1]], secret.Stored)))
	}
	return redact.Splice(text, edits)
}

// Text returns what is stored in place of free text, such as an error's detail, a comment or a script.
func (p *Pass) Text(text string, at func() value.Path) string {
	clean := text
	switch {
	case text == "", p.pass.Sweeping():
	case p.pass.HasPaths() && p.decidePath(at()) == hide:
		clean = p.keep(text, secret.Private)
	case p.pass.HasKeeps() && p.decidePath(at()) == show:
	case p.pass.Side == redact.Response:
		clean = p.inText(p.withoutQuoted(p.withoutRow(text)))
	default:
		clean = p.inText(text)
	}
	return p.finish(text, clean, at)
}

// withoutRow hides the values of a row that an error quotes.
func (p *Pass) withoutRow(text string) string {
	if m := rowDetail.FindStringSubmatchIndex(text); m != nil {
		start := max(m[2], m[4])
		end := max(m[3], m[5])
		return text[:start] + p.keep(text[start:end], secret.Session) + text[end:]
	}
	m := keyDetail.FindStringSubmatchIndex(text)
	if m == nil {
		return text
	}
	names := strings.Split(text[m[2]:m[3]], ", ")
	cells := strings.Split(text[m[4]:m[5]], ", ")
	nowhere := func() value.Path { return nil }
	for i, name := range names {
		c := columnInDetail(name)
		if len(cells) == len(names) {
			cells[i] = p.cell(c, cells[i], nowhere)
		} else if all := strings.Join(cells, ", "); c.class.hides(all) || p.decide(c, nowhere) == hide {
			cells = []string{p.keep(all, secret.Session)} // a value has a comma, so they cannot be told apart
			break
		}
	}
	return text[:m[4]] + strings.Join(cells, ", ") + text[m[5]:]
}

// columnInDetail returns the column of a name such as "Token" or lower(token::text), whose table is not known.
func columnInDetail(name string) Column {
	name, _, _ = strings.Cut(name[strings.LastIndexByte(name, '(')+1:], "::")
	c := SQLColumn("", strings.Trim(name, `")`))
	if c.class == settingName || c.class == settingValue {
		c.class = random
	}
	return c
}

// withoutQuoted hides the statement's own secrets where a text quotes them, however short they are.
func (p *Pass) withoutQuoted(text string) string {
	for _, h := range p.hidden {
		for _, marks := range []string{`""`, `''`, `()`} {
			text = strings.ReplaceAll(text, marks[:1]+h.text+marks[1:], marks[:1]+h.placeholder+marks[1:])
		}
	}
	return text
}
