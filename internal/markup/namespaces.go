package markup

import (
	"encoding/xml"
	"strings"
	"unicode"
)

const (
	xmlNamespace    = "http://www.w3.org/XML/1998/namespace"
	schemaNamespace = "http://www.w3.org/2001/XMLSchema-instance"
	// maxNamespace bounds a URI, which the value repeats wherever the document has only its prefix.
	maxNamespace = 256
)

// prefixes has the namespaces that each prefix stands for in the open elements, innermost last.
// The default namespace's prefix is "".
type prefixes map[string][]string

func declaredPrefix(attribute xml.Name) (string, bool) {
	if attribute.Space == "xmlns" {
		return attribute.Local, true
	}
	return "", attribute == xml.Name{Local: "xmlns"}
}

// declare applies the declarations among a tag's attributes, and returns their prefixes.
func (p prefixes) declare(attributes []xml.Attr) ([]string, bool) {
	var declared []string
	seen := map[string]bool{}
	for _, a := range attributes {
		prefix, ok := declaredPrefix(a.Name)
		if !ok {
			continue
		}
		if seen[prefix] || len(a.Value) > maxNamespace || prefix != "" && a.Value == "" || prefix == "xmlns" ||
			(prefix == "xml") != (a.Value == xmlNamespace) {
			return nil, false
		}
		seen[prefix] = true
		p[prefix] = append(p[prefix], a.Value)
		declared = append(declared, prefix)
	}
	return declared, true
}

func (p prefixes) forget(declared []string) {
	for _, prefix := range declared {
		p[prefix] = p[prefix][:len(p[prefix])-1]
	}
}

func (p prefixes) lookUp(prefix string) (string, bool) {
	namespaces := p[prefix]
	if len(namespaces) == 0 {
		return "", prefix == ""
	}
	return namespaces[len(namespaces)-1], true
}

func (p prefixes) attributeKey(name xml.Name) (string, bool) {
	if name.Space == "" {
		return AttributePrefix + name.Local, !strings.Contains(name.Local, ":")
	}
	namespace, ok := p.lookUp(name.Space)
	switch namespace {
	case xmlNamespace:
		return AttributePrefix + "xml:" + name.Local, ok
	case schemaNamespace:
		return AttributePrefix + "xsi:" + name.Local, ok
	}
	return AttributePrefix + "{" + namespace + "}" + name.Local, ok
}

// resolve keeps the meaning of prefixes within a text of e. A text that is known to be a name becomes "{URI}name".
// Any other stays as it is, and e gets "@xmlns:prefix" for each prefix that the text seems to use.
func (p prefixes) resolve(e *element, text string, isName bool) (string, bool) {
	if isName {
		prefix, local, hasPrefix := strings.Cut(text, ":")
		if !hasPrefix {
			prefix = ""
			local = text
		}
		if strings.HasPrefix(text, "{") {
			return "", false // it could pass for a resolved name
		}
		if namespace, _ := p.lookUp(prefix); namespace != "" {
			return "{" + namespace + "}" + local, true
		}
	}
	var seen map[string]bool
	for rest := text; ; {
		before, after, found := strings.Cut(rest, ":")
		if !found {
			return text, true
		}
		prefix := before[len(strings.TrimRightFunc(before, isNameChar)):]
		if namespace, ok := p.lookUp(prefix); ok && prefix != "" && prefix != "xml" && !seen[prefix] {
			if seen == nil {
				seen = map[string]bool{}
			}
			seen[prefix] = true
			e.set(AttributePrefix+"xmlns:"+prefix, namespace)
		}
		rest = after
	}
}

func isNameChar(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' || r == '.'
}
