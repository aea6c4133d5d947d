package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/value"
)

// This file finds the passwords in a request whose names do not give them away, such as the p of u=ann&p=x. The name
// alone cannot decide, since p=2 is a page number. So a field is judged together with the others of its form or object:
// by the forms that earlier pages have shown (see form.go), or else by the usual names for a user and a password.
//
// Only a recording does this. A tape must redact a request in the same way whatever came before it.

// A Target describes the request of an exchange, as it was before redaction.
type Target struct {
	Path    string
	Referer string // a URL
	Writes  bool   // by its method
}

// A Field is a named value of a form, a query or a JSON object.
type Field struct{ Name, Value string }

var (
	// passwordWords name a password, alone or after one of passwordOwners, and perhaps before a digit.
	passwordWords  = strings.Fields("pw pwd psw pswd pass passw passwd pword password passwordfld")
	passwordOwners = strings.Fields("user usr login log auth account admin new old current confirm txt")
	// userWords name who signs in, and userEndings do at the end of any name.
	userWords   = strings.Fields("u un usr uid uname user userid log login loginid logon mail account acct usernamefld")
	userEndings = strings.Fields("username loginname userlogin email")
)

// shortName returns the last part of a name such as user[pw] or login.pw, which is what JSON would call it.
func shortName(name string) string {
	name = strings.TrimRight(name, "[]")
	return name[strings.LastIndexAny(name, "[.")+1:]
}

// isPasswordName reports whether a field by this name is a password if it stands beside a user's name.
func isPasswordName(name string) bool {
	if !strings.ContainsAny(name, "pP") {
		return false
	}
	var buf [64]byte
	folded := asString(appendFolded(buf[:0], name))
	if folded == "p" {
		return true
	}
	folded = strings.TrimRight(folded, "0123456789")
	for _, word := range passwordWords {
		owner, found := strings.CutSuffix(folded, word)
		// A boarding pass is no password, but nothing else ends in pwd.
		isPlain := word == "pwd" || word == "passwd" || word == "password"
		if found && (owner == "" || isPlain || slices.Contains(passwordOwners, owner)) {
			return true
		}
	}
	return false
}

func isUser(f Field) bool {
	folded := string(appendFolded(nil, shortName(f.Name)))
	return f.Value != "" && (slices.Contains(userWords, folded) || endsInWord(f.Name, userEndings...))
}

// isPageOrPrice reports whether text is a number that is too short for a PIN, or has a fraction.
func isPageOrPrice(text string) bool {
	const shortestPIN = 4
	return value.SpellsNumber(text) && (len(text) < shortestPIN || strings.Contains(text, "."))
}

func (p *Pass) seeksPasswords() bool {
	return p.rules == ForRecording && p.Side == Request && !p.inClaims && !p.sweeping
}

// mayBePassword is a quick test of a field's name.
func (p *Pass) mayBePassword(name string) bool {
	name = shortName(name)
	return p.Target.Writes && isPasswordName(name) || len(p.forms.withPassword(name)) > 0
}

// Passwords returns the indexes of the passwords among the fields of one form or object in a request's body.
func (p *Pass) Passwords(fields []Field) map[int]bool { return p.passwordsAmong(fields, false) }

func (p *Pass) passwordsAmong(fields []Field, inQuery bool) map[int]bool {
	if !p.seeksPasswords() || !slices.ContainsFunc(fields, func(f Field) bool { return p.mayBePassword(f.Name) }) {
		return nil
	}
	sent := newSubmission(p.Target, fields, inQuery)
	signsIn := p.Target.Writes && slices.ContainsFunc(fields, isUser)
	found := map[int]bool{}
	for i, f := range fields {
		name := shortName(f.Name)
		isUsual := signsIn && isPasswordName(name) && (len(name) > 1 || !isPageOrPrice(f.Value))
		isShown := slices.ContainsFunc(p.forms.withPassword(name), func(shown *shownForm) bool {
			return sent.comesFrom(shown, name)
		})
		if f.Value != "" && (isUsual || isShown) {
			found[i] = true
		}
	}
	return found
}

// passwordsInForm returns the indexes of the passwords among the pairs of a form or a query.
func (p *Pass) passwordsInForm(text string, root value.Path) map[int]bool {
	if !p.seeksPasswords() {
		return nil
	}
	mentioned := false
	for item := range document.Pairs(text) {
		mentioned = mentioned || p.mayBePassword(document.Unescape(item.Name))
	}
	if !mentioned {
		return nil
	}
	var fields []Field
	for item := range document.Pairs(text) {
		fields = append(fields, Field{Name: document.Unescape(item.Name), Value: document.Unescape(item.Value)})
	}
	return p.passwordsAmong(fields, slices.Equal(root, queryPath))
}

// passwordsInJSON returns the offsets of the passwords in a valid JSON text.
func (p *Pass) passwordsInJSON(text []byte, root value.Path) map[int]bool {
	if !p.seeksPasswords() || !p.mentionsPassword(text) {
		return nil
	}
	type object struct {
		at     value.Path
		fields []Field
		starts []int
	}
	var open []object // those that enclose the current leaf
	found := map[int]bool{}
	closeUntil := func(at value.Path) {
		for len(open) > 0 {
			last := open[len(open)-1]
			if len(last.at) <= len(at) && slices.Equal(last.at, at[:len(last.at)]) {
				return
			}
			for i := range p.Passwords(last.fields) {
				found[last.starts[i]] = true
			}
			open = open[:len(open)-1]
		}
	}
	walkJSON(text, root, func(l leaf) {
		depth := len(l.at) - 1
		if depth < len(root) || l.at[depth].Kind != value.StepKey || l.raw.Kind() != '"' && l.raw.Kind() != '0' {
			return
		}
		closeUntil(l.at[:depth])
		if len(open) == 0 || len(open[len(open)-1].at) < depth {
			open = append(open, object{at: slices.Clone(l.at[:depth])})
		}
		last := &open[len(open)-1]
		spelled := asString(text[l.start : l.start+len(l.raw)])
		last.fields = append(last.fields, Field{Name: l.at[depth].Key, Value: strings.Trim(spelled, `"`)})
		last.starts = append(last.starts, l.start)
	})
	closeUntil(nil)
	return found
}

// mentionsPassword is a quick test of whether a JSON text may have a member for which mayBePassword is true.
func (p *Pass) mentionsPassword(text []byte) bool {
	for rest := text; ; {
		before, after, found := bytes.Cut(rest, []byte(":"))
		if !found {
			return false
		}
		rest = after
		before, quoted := bytes.CutSuffix(bytes.TrimRight(before, blanks), []byte(`"`))
		name := asString(before[bytes.LastIndexByte(before, '"')+1:])
		if quoted && (strings.Contains(name, `\u`) || p.mayBePassword(name)) {
			return true
		}
	}
}

// HideField is [Pass.Hide] for the value of a field. It also notes what a replay must know of the field: that it is
// one of [Pass.Passwords], or a PKCE verifier.
func (p *Pass) HideField(f Field, role Role, isPassword bool) string {
	stored := p.Hide(f.Value, role)
	p.noteField(f, stored, role, isPassword)
	return stored
}

func (p *Pass) noteField(f Field, stored string, role Role, isPassword bool) {
	switch {
	case p.registry == nil || !p.seeksPasswords():
	case isPassword:
		p.registry.submitted(Label(stored))
	case role == Token && endsInWord(f.Name, "codeverifier"):
		p.noteVerifier(f.Value)
	}
}
