// Package dbredact removes the secrets from what a service and its database say to each other. It knows a secret by
// its column, its key or its form, and leaves labels, seals and echoes to package redact. It knows no wire protocol.
//
// Start with [NewPass], and give it every value of a statement and of its answer. A value of any type may come back as
// a placeholder, or with placeholders in it. A replay fills those in, so that the service gets the value it had.
package dbredact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// The parts of a statement that a redaction path can name. column.NAME and column.TABLE.NAME name a column wherever
// its values stand.
var (
	SQLRoots = []redact.Root{
		{Name: columnRoot}, {Name: "params"}, {Name: "rows"}, {Name: "comments"}, {Name: "error"},
	}
	RedisRoots = []redact.Root{{Name: columnRoot}, {Name: "key"}, {Name: "args"}, {Name: "reply"}}
)

// A Pass is the redaction of one statement and then of its answer. Redacting either again changes nothing more.
type Pass struct {
	pass redact.Pass
	// setting is the class of the setting that the request names, for an answer that has only its value.
	setting class
	// hidden has the first few short values that were hidden, which an error's text may quote.
	hidden []hiddenValue
	// decisions has what the user's paths say of each column, wherever it stands.
	decisions map[Column]decision
	depth     int // of JSON inside the strings of JSON
}

type hiddenValue struct{ text, placeholder string }

// NewPass starts on a statement's request.
func NewPass(r *redact.Redactor) *Pass { return &Pass{pass: r.NewStatementPass(redact.Request)} }

// Response ends the request, and starts on the answer.
func (p *Pass) Response() { p.pass = p.pass.NewStatementPass(redact.Response) }

// Redacted returns the paths of the values that have been replaced in the request, or in the answer.
func (p *Pass) Redacted() []string { return p.pass.Redacted() }

// Row redacts, in place, the cells of a row or the parameters of a statement, and reports whether any has changed. at
// returns the path of a cell, and is called only if that is needed. A cell past the last column has an unknown one.
func (p *Pass) Row(columns []Column, cells []string, at func(i int) value.Path) (changed bool) {
	setting := p.settingIn(columns, cells)
	// An echo may come before its secret, so secrets are sought in every cell first.
	for _, findsEchoes := range []bool{false, true} {
		for i, text := range cells {
			if text == "" {
				continue
			}
			path := func() value.Path { return at(i) }
			if findsEchoes {
				cells[i] = p.echoes(text)
			} else {
				cells[i] = p.cell(columnAt(columns, i, setting), text, path)
			}
			if cells[i] != text {
				changed = true
				p.note(path)
			}
		}
	}
	return changed
}

func columnAt(columns []Column, i int, setting class) Column {
	if i >= len(columns) {
		return Column{}
	}
	c := columns[i]
	if c.class == settingValue {
		c.class = setting
	}
	return c
}

// settingIn returns the class of the values of a row that holds a setting's name and its value.
func (p *Pass) settingIn(columns []Column, cells []string) class {
	setting := ordinary
	isNamed := false
	for i, c := range columns[:min(len(columns), len(cells))] {
		if c.class != settingName {
			continue
		}
		isNamed = true
		needed := p.pass.Side == redact.Request || slices.ContainsFunc(columns, isSettingValue)
		if needed && setting == ordinary {
			setting = classOfSetting(cells[i])
		}
	}
	if !isNamed {
		return p.setting
	}
	if p.pass.Side == redact.Request && setting != ordinary {
		p.setting = setting
	}
	return setting
}

func isSettingValue(c Column) bool { return c.class == settingValue }

// classOfSetting judges a name such as smtp.password or AUTH_KEY. A person's or a product's name is none.
func classOfSetting(name string) class {
	if len(name) > longestCached || strings.Contains(name, " ") {
		return ordinary
	}
	if c := classOfName(name); c != ordinary {
		return c
	}
	if strings.HasSuffix(fold(name), "key") {
		return random
	}
	return ordinary
}

// Value is [Pass.Row] for one value, and returns what is stored in its place.
func (p *Pass) Value(c Column, text string, at func() value.Path) string {
	cells := [1]string{text}
	p.Row([]Column{c}, cells[:], func(int) value.Path { return at() })
	return cells[0]
}

// finish removes the echoes from clean, which is text without its own secrets.
func (p *Pass) finish(text, clean string, at func() value.Path) string {
	clean = p.pass.Echoes(clean)
	if clean != text {
		p.note(at)
	}
	return clean
}

func (p *Pass) note(at func() value.Path) {
	if path := at(); len(path) > 0 {
		p.pass.Note(path)
	}
}

// cell returns a value without the secrets that its column or its form shows.
func (p *Pass) cell(c Column, text string, at func() value.Path) string {
	if p.pass.Sweeping() {
		return text
	}
	redact.Adopt(p.pass.Redactor, text)
	switch p.decide(c, at) {
	case hide:
		if c.class != unnamed && c.class.hides(text) || secret.HashScheme(text) != "" {
			return p.keep(text, secret.Stored)
		}
		return p.keep(text, secret.Private)
	case show:
		c.class = ordinary
		if !p.pass.HasPaths() {
			return text
		}
	}
	if c.class == unnamed && isJSON(text) {
		c.class = ordinary // its members have names
	}
	// Under a secret's own name, JSON may have any members.
	if c.class != password && isJSON(text) {
		return p.json(c, text, at)
	}
	return p.scalar(c.class, text)
}

func isJSON(text string) bool {
	return document.StartsJSON(value.AsBytes(text)) && document.ValidJSON(value.AsBytes(text))
}

func (p *Pass) scalar(c class, text string) string {
	switch {
	case !c.hides(text):
		return p.inText(text)
	case c == unnamed && secret.HashScheme(text) == "":
		// It is most likely ordinary data, which a replay must compare exactly.
		return p.keep(text, secret.Private)
	case c == session, c == binaryState:
		return p.keep(text, secret.Session)
	}
	return p.keep(text, secret.Stored)
}

func (p *Pass) keep(text string, kind secret.Kind) string {
	const (
		maxHidden = 64
		shortest  = 3
		longest   = 64
	)
	placeholder := p.pass.Keep(text, kind)
	if placeholder != text && shortest <= len(text) && len(text) <= longest && len(p.hidden) < maxHidden {
		p.hidden = append(p.hidden, hiddenValue{text, placeholder})
	}
	return placeholder
}
