package redact

import "strings"

// quotes are the spellings of a quotation mark: as it is, in a string, and in an attribute. Knowing them all lets one
// scan find JSON that lies in a script's string or in an attribute.
var quotes = []string{
	`\"`, `\'`, `"`, `'`, "`", "&quot;", "&#34;", "&#034;", "&#x22;", "&#39;", "&#039;", "&#x27;", "&apos;",
	`\u0022`, `\u0027`, `\x22`, `\x27`,
}

// maxName bounds the name that is looked for before a separator.
const maxName = 64

// literals returns the edits that redact the values in name: "value" and name = "value", wherever those stand.
//
// It scans the bytes by hand because it runs on every recorded body, and lets most JSON skip the decoder. bench/record
// measures that path.
func (p *Pass) literals(text string, d dialect) []Edit {
	return merge(p.literalsAfter(':', text, d), p.literalsAfter('=', text, d))
}

func (p *Pass) literalsAfter(separator byte, text string, d dialect) []Edit {
	paths := pathSearch{Redactor: p.Redactor, text: text}
	l := literal{Pass: *p, text: text, dialect: d}
	for at := 0; ; {
		i := strings.IndexByte(text[at:], separator)
		if i < 0 {
			return joinOverlaps(l.edits)
		}
		before := text[at : at+i]
		at += i + 1
		byPath := p.unparsed && separator == ':'
		name, quoted := nameBefore(before, byPath)
		if name == "" {
			continue
		}
		l.name = name
		l.quotedName = quoted
		l.byPath = byPath && paths.endsIn(name)
		if !l.byPath && !IsSecretName(name) && !IsFormTokenName(name) {
			continue
		}
		if p.probing {
			return []Edit{{}}
		}
		if l.byPath || !p.Keeps(bodyPath.Key(name)) {
			at = l.value(at)
		}
	}
}

// nameBefore returns the name that text ends in, and whether it is in quotes. Unless all is set, it may return "" for a
// name that cannot be secret.
func nameBefore(text string, all bool) (name string, quoted bool) {
	end := len(text)
	for end > 0 && (text[end-1] <= ' ' || text[end-1] == ']') {
		end--
	}
	if end > 1 && text[end-1] == '"' && text[end-2] != '\\' {
		end-- // the usual case, without the loop
		quoted = true
	} else if end > 0 && foldName(text[end-1]) <= '9' {
		for _, quote := range quotes {
			if strings.HasSuffix(text[:end], quote) {
				end -= len(quote)
				quoted = true
				break
			}
		}
	}
	if end < 2 {
		return text[:end], quoted
	}
	if a, b := foldName(text[end-2]), foldName(text[end-1]); !all && a != 0 && b != 0 && !secretTails[a][b] {
		return "", quoted
	}
	// A name in quotes may have any character, as "api key" has.
	from := max(0, end-maxName)
	i := strings.LastIndexAny(text[from:end], `"'`)
	if quoted && i >= 0 && strings.IndexByte(text[from+i:end], ';') < 0 {
		return text[from+i+1 : end], true
	}
	start := end
	for start > from && (isBase64URL(text[start-1]) || text[start-1] > '~') {
		start--
	}
	return text[start:end], quoted
}

// A literal is the search for the values after secret names. name and what follows it describe the current one.
type literal struct {
	Pass     // a copy, since a pointer would move the pass of every message to the heap
	text     string
	dialect  dialect
	searched int // the end of the last container
	edits    []Edit

	name       string
	quotedName bool
	byPath     bool // one of Options.Paths ends in the name
}

// value redacts the value that follows an offset, and returns where the search goes on.
func (l *literal) value(at int) int {
	start := len(l.text) - len(strings.TrimLeft(l.text[at:], " \t\r\n>"))
	if l.dialect == graphQL {
		start = skipVariableType(l.text, start)
	}
	rest := l.text[start:]
	isData := l.byPath && (l.quotedName || l.dialect == prose) || l.dialect == graphQL
	switch {
	case quoteAt(rest) != "":
		return l.quoted(start, false)
	case strings.HasPrefix(rest, "{"), strings.HasPrefix(rest, "["):
		if isData {
			return l.container(start)
		}
		// The members may have secret names of their own, so the search goes on inside.
		if l.quotedName && start >= l.searched {
			l.searched = l.container(start)
		}
	case isData && l.byPath:
		n := strings.IndexAny(rest, ",}])<\r\n")
		if n < 0 {
			n = len(rest)
		}
		l.bare(start, start+len(strings.TrimRight(rest[:n], " \t")))
		return start + n
	case isData:
		l.bare(start, wordEnd(l.text, start))
	case l.dialect != code && l.text[at-1] == ':':
		return l.afterCaption(start)
	}
	return at
}

// afterCaption redacts a token that follows a caption, as in "Your secret: TOKEN", and returns where it starts.
func (l *literal) afterCaption(at int) int {
	scheme, _ := CutScheme(l.text[at:min(len(l.text), at+maxName)])
	start := at + len(scheme)
	end := indexAnyFrom(l.text, start, blanks+"\"'`<>()[]{},;:&\\")
	if word := strings.TrimRight(l.text[start:end], "."); isToken(word) {
		l.replace(start, start+len(word), word, roleOfName(l.name))
	}
	return start
}

// skipVariableType returns where the default of a GraphQL variable starts, as in $password: String! = "x". If there is
// none it returns at.
func skipVariableType(text string, at int) int {
	rest, hasDefault := strings.CutPrefix(strings.TrimLeft(text[segmentEnd(text, at):], "! "), "=")
	if !hasDefault {
		return at
	}
	return len(text) - len(strings.TrimLeft(rest, " "))
}

func quoteAt(text string) string {
	if text == "" || strings.IndexByte("\"'`\\&", text[0]) < 0 {
		return ""
	}
	if strings.HasPrefix(text, `"""`) {
		return `"""`
	}
	for _, quote := range quotes {
		if strings.HasPrefix(text, quote) {
			return quote
		}
	}
	return ""
}

// closingQuote returns where a string that starts at an offset is closed, or the end of the text.
func closingQuote(text string, at int, quote string) int {
	for ; at < len(text) && !strings.HasPrefix(text[at:], quote); at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return min(at, len(text))
}

// quoted redacts the string whose quote is at an offset, and returns where the search goes on.
func (l *literal) quoted(at int, inContainer bool) int {
	quote := quoteAt(l.text[at:])
	start := at + len(quote)
	end := closingQuote(l.text, start, quote)
	next := min(end+len(quote), len(l.text))
	if inContainer && isKey(l.text[next:]) {
		return next
	}
	scheme, spelled := CutScheme(l.text[start:end])
	plain := undoEscapes(spelled, backslashes, entities)
	role := roleOfName(l.name)
	switch {
	case l.byPath:
		role = Chosen
	case inContainer && (l.dialect == graphQL || isToken(plain)):
		role = Confined
	case l.dialect == graphQL && IsSecretName(l.name):
	case inContainer:
		return next
	case end == len(l.text) || !isSecretLiteral(l.name, plain):
		return start // it may be no string at all, as in "?token=" + token + "&page="
	}
	l.replace(start+len(scheme), end, plain, role)
	return next
}

func isSecretLiteral(name, text string) bool {
	return IsSecretName(name) && isPlausible(text) || isFormToken(name, text)
}

func isKey(after string) bool { return strings.HasPrefix(strings.TrimLeft(after, " \t"), ":") }

func wordEnd(text string, at int) int {
	for at < len(text) && (isBase64URL(text[at]) || strings.IndexByte(".+$@", text[at]) >= 0 || text[at] > '~') {
		at++
	}
	return at
}

// bare redacts a value that has no quotes. Unless a path names it, it must be a number and not a variable or a type.
func (l *literal) bare(start, end int) {
	word := l.text[start:end]
	switch {
	case word == "", word == "null":
	case l.byPath:
		l.replace(start, end, word, Chosen)
	case l.dialect == graphQL && '0' <= word[0] && word[0] <= '9':
		l.replace(start, end, word, Confined)
	}
}

// container redacts the values in the object or the list that starts at an offset, and returns where it ends.
func (l *literal) container(at int) int {
	for depth := 0; at < len(l.text); {
		c := l.text[at]
		end := wordEnd(l.text, at)
		switch {
		case quoteAt(l.text[at:]) != "":
			end = l.quoted(at, true)
		case end > at && !isKey(l.text[end:]):
			l.bare(at, end)
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
		at = max(end, at+1)
		if depth == 0 {
			break
		}
	}
	return at
}

func (l *literal) replace(start, end int, plain string, role Role) {
	l.edits = l.appendHidden(l.edits, l.text, start, end, plain, l.inTextRole(role))
}

// appendHidden appends the edit that hides the secret which a range of text spells, unless that would change nothing.
func (p *Pass) appendHidden(edits []Edit, text string, start, end int, plain string, role Role) []Edit {
	if clean := p.Hide(plain, role); clean != text[start:end] {
		return append(edits, Replace(start, end, clean))
	}
	return edits
}
