package httpmsg

import (
	"bytes"
	"mime"
	"strings"
)

// A Part is one part of a multipart body.
type Part struct {
	Name, Filename string
	Header         Header
	Start, End     int // the offsets of its content in the body
}

// SplitParts finds the offsets of a multipart body's parts, which mime/multipart does not give. It also returns
// the text before the first part and after the last.
func SplitParts(text []byte, contentType string) (parts []Part, outside string, ok bool) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil || params["boundary"] == "" {
		return nil, "", false
	}
	delimiter := []byte("\n--" + params["boundary"])
	before, at, last := nextDelimiter(text, delimiter, 0)
	if before < 0 {
		return nil, "", false
	}
	preamble := text[:before]
	for !last {
		var after int
		before, after, last = nextDelimiter(text, delimiter, at)
		if before < 0 {
			return nil, "", false
		}
		p, ok := parsePart(text[:before+1], at)
		if !ok {
			return nil, "", false
		}
		parts = append(parts, p)
		at = after
	}
	return parts, strings.TrimSpace(string(preamble) + string(text[at:])), true
}

// parsePart reads the part that starts at the given offset and ends with text's last line break.
func parsePart(text []byte, at int) (p Part, ok bool) {
	p.Start = at
	for blank := false; !blank && p.Start < len(text); {
		line, _, _ := bytes.Cut(text[p.Start:], []byte("\n"))
		p.Start += len(line) + 1
		blank = len(line) == 0 || string(line) == "\r"
	}
	p.End = max(p.Start, len(bytes.TrimSuffix(text[:len(text)-1], []byte("\r"))))
	var err error
	if p.Header, err = parseFields(string(text[at:p.Start])); err != nil {
		return p, false
	}
	if disposition := p.Header.Get("Content-Disposition"); disposition != "" {
		_, params, err := mime.ParseMediaType(disposition)
		if err != nil {
			return p, false
		}
		p.Name = params["name"]
		p.Filename = params["filename"]
	}
	return p, true
}

// nextDelimiter finds the next delimiter that is alone on its line. It returns where the delimiter starts, or -1,
// where the following line starts, and whether it is the closing delimiter.
func nextDelimiter(text, delimiter []byte, from int) (before, after int, last bool) {
	for {
		if from == 0 && bytes.HasPrefix(text, delimiter[1:]) {
			before = 0
			after = len(delimiter) - 1
		} else if i := bytes.Index(text[from:], delimiter); i >= 0 {
			before = from + i
			after = before + len(delimiter)
		} else {
			return -1, 0, false
		}
		line, _, ended := bytes.Cut(text[after:], []byte("\n"))
		tail := string(bytes.TrimRight(line, " \t\r"))
		if tail == "--" || tail == "" && ended {
			return before, min(after+len(line)+1, len(text)), tail == "--"
		}
		from = after
	}
}
