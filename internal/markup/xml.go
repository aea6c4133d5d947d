package markup

import (
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

// XML reads a document, with each element under its local name. Prefixes make no difference: an attribute in a
// namespace is "@{URI}name", except for "@xml:name" and XML Schema's "@xsi:name".
//
// Text is exact, and CDATA is text. White space between elements is dropped, unless their parent has other text or
// xml:space preserves it. A declaration that only states the defaults is dropped too.
//
// It returns false if the text is malformed or too deep, or uses an entity of its own, which is never expanded.
// It also does for character references in an encoding other than Unicode or Latin-1.
func XML(text []byte) (value.Value, bool) {
	source, encoding, ok := decodeXML(text)
	if !ok {
		return value.Value{}, false
	}
	r := xmlReader{open: []*xmlElement{{}}, prefixes: prefixes{"xml": {xmlNamespace}}}
	document := r.open[0]
	if encoding != "" {
		document.set(EncodingKey, encoding)
	}
	decoder := xml.NewDecoder(strings.NewReader(source))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for {
		start := decoder.InputOffset()
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && len(r.open) == 1 && document.hasElements {
			return document.value(), true
		}
		if err != nil || !r.read(token, source[start:decoder.InputOffset()], start == 0) {
			return value.Value{}, false
		}
	}
}

var (
	declaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*(?:"1\.0"|'1\.0')` +
		`(?:\s+encoding\s*=\s*(?:"([\w.-]+)"|'([\w.-]+)'))?(\s+standalone\s*=\s*(?:"(?:yes|no)"|'(?:yes|no)'))?\s*\?>`)
	surrogate = regexp.MustCompile(`&#(x0*[dD][89a-fA-F][0-9a-fA-F]{2}|0*5[5-7][0-9]{3});`)
)

// declared returns the encoding that the start of source declares, or "" for UTF-8.
func declared(source string) (encoding string, standalone, ok bool) {
	match := declaration.FindStringSubmatch(source)
	if match == nil {
		return "", false, false
	}
	encoding = match[1] + match[2]
	if strings.EqualFold(encoding, "UTF-8") {
		encoding = ""
	}
	return encoding, match[3] != "", true
}

func decodeXML(text []byte) (source, encoding string, ok bool) {
	source, encoding, ok = decode(text)
	name, _, _ := declared(source)
	if name != "" && encoding == "" && utf8.RuneCountInString(source) < len(source) {
		source = fromLatin1(text)
		encoding = latin1
	}
	// In another encoding, a byte and the reference with the same number are different characters.
	isGuess := encoding == latin1 && !strings.EqualFold(name, latin1)
	isAmbiguous := isGuess && strings.Contains(source, "&#")
	return source, encoding, ok && !isAmbiguous
}

type xmlReader struct {
	// open has the document, and then each element that has not ended.
	open       []*xmlElement
	prefixes   prefixes
	hasDoctype bool
}

type xmlElement struct {
	element
	name      xml.Name // as written, with its prefix
	namespace string
	declares  []string
	// pending is the text since the last child.
	pending                           []byte
	hasElements, hasText, keepsSpaces bool
}

// read takes one token with its spelling. The decoder checks little beyond syntax, so the rest is checked here.
func (r *xmlReader) read(token xml.Token, raw string, isFirst bool) bool {
	e := r.open[len(r.open)-1]
	inDocument := len(r.open) == 1
	if strings.Contains(raw, "&#") && surrogate.MatchString(raw) {
		return false // the decoder would replace it
	}
	if text, ok := token.(xml.CharData); ok {
		isSpace := strings.TrimLeft(raw, whiteSpace) == ""
		if inDocument {
			return isSpace
		}
		e.hasText = e.hasText || !isSpace && len(text) > 0
		e.pending = append(e.pending, text...)
		return true
	}
	if !r.endText(e) {
		return false
	}
	switch token := token.(type) {
	case xml.StartElement:
		isSecondRoot := inDocument && e.hasElements
		return !isSecondRoot && len(r.open) <= maxDepth && r.start(e, token, raw)
	case xml.EndElement:
		if inDocument || token.Name != e.name {
			return false
		}
		r.end(e)
	case xml.Comment:
		e.add(CommentKey, value.Text(string(token)))
	case xml.ProcInst:
		if strings.EqualFold(token.Target, "xml") {
			encoding, standalone, ok := declared(raw)
			if !isFirst || !ok || encoding == "" && !standalone {
				return isFirst && ok
			}
		}
		e.add(InstructionKey, value.Text(token.Target+" "+string(token.Inst)))
	case xml.Directive:
		doctype, ok := strings.CutPrefix(raw, "<!DOCTYPE")
		trimmed := strings.TrimLeft(doctype, whiteSpace)
		if !ok || trimmed == doctype || !inDocument || e.hasElements || r.hasDoctype {
			return false
		}
		r.hasDoctype = true
		e.add(DoctypeKey, value.Text(strings.TrimSuffix(trimmed, ">")))
	}
	return true
}

func (r *xmlReader) start(parent *xmlElement, tag xml.StartElement, raw string) bool {
	attributes, ok := normalized(tag.Attr, raw)
	if !ok {
		return false
	}
	parent.hasElements = true
	e := &xmlElement{name: tag.Name, keepsSpaces: parent.keepsSpaces}
	r.open = append(r.open, e)
	if e.declares, ok = r.prefixes.declare(attributes); !ok {
		return false
	}
	if e.namespace, ok = r.prefixes.lookUp(tag.Name.Space); !ok || strings.Contains(tag.Name.Local, ":") {
		return false
	}
	if e.namespace != parent.namespace {
		e.set(NamespaceKey, e.namespace)
	}
	seen := make(map[string]bool, len(attributes))
	for _, a := range attributes {
		if _, isDeclaration := declaredPrefix(a.Name); isDeclaration {
			continue
		}
		key, ok := r.prefixes.attributeKey(a.Name)
		if !ok || seen[key] {
			return false
		}
		seen[key] = true
		if key == "@xml:space" {
			e.keepsSpaces = a.Value == "preserve"
		}
		text, ok := r.prefixes.resolve(&e.element, a.Value, key == "@xsi:type")
		if !ok {
			return false
		}
		e.set(key, text)
	}
	return true
}

func (r *xmlReader) endText(e *xmlElement) bool {
	if len(e.pending) == 0 {
		return true
	}
	text, ok := r.prefixes.resolve(&e.element, string(e.pending), e.name.Local == "faultcode")
	e.add(TextKey, value.Text(text))
	e.pending = e.pending[:0]
	return ok
}

func (r *xmlReader) end(e *xmlElement) {
	if e.hasElements && !e.hasText && !e.keepsSpaces {
		e.children = slices.DeleteFunc(e.children, func(child value.Field) bool { return child.Key == TextKey })
	}
	r.prefixes.forget(e.declares)
	r.open = r.open[:len(r.open)-1]
	r.open[len(r.open)-1].add(e.name.Local, e.value())
}

var toSpaces = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ")

// normalized returns a tag's attributes as XML defines them. The decoder does not turn a value's own tabs and line
// breaks into spaces, and does not require a space between attributes.
func normalized(attributes []xml.Attr, raw string) ([]xml.Attr, bool) {
	hasBreak := false
	for rest := raw; ; {
		open := strings.IndexAny(rest, `"'`)
		if open < 0 {
			break
		}
		text, after, _ := strings.Cut(rest[open+1:], rest[open:open+1])
		if strings.IndexAny(after, whiteSpace+"/>") != 0 {
			return nil, false
		}
		hasBreak = hasBreak || strings.ContainsAny(text, "\t\r\n")
		rest = after
	}
	if !hasBreak {
		return attributes, true
	}
	token, _ := xml.NewDecoder(strings.NewReader(toSpaces.Replace(raw))).RawToken()
	tag, ok := token.(xml.StartElement)
	return tag.Attr, ok
}
