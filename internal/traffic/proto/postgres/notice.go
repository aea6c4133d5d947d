package postgres

import "slices"

// A notice is the fields of a NoticeResponse or an ErrorResponse, in the order of [noticeFields].
type notice []noticeField

type noticeField struct {
	kind byte
	text string
}

// The kinds of field that are read here.
const (
	fieldCode     = 'C'
	fieldMessage  = 'M'
	fieldSeverity = 'V'
	fieldLocal    = 'S' // the severity in the server's language
)

// noticeFields has each kind of field with the name under which it is stored, in the order of the names. Fields that
// can quote a value are redacted and walked. The protocol tells clients to ignore any other kind.
var noticeFields = []struct {
	kind   byte
	name   string
	quotes bool
}{
	{fieldCode, "code", false},
	{'c', "column", false},
	{'n', "constraint", false},
	{'d', "data_type", false},
	{'D', "detail", true},
	{'F', "file", false},
	{'H', "hint", true},
	{'p', "internal_position", false},
	{'q', "internal_query", true},
	{'L', "line", false},
	{fieldLocal, "local_severity", false},
	{fieldMessage, "message", true},
	{'P', "position", false},
	{'R', "routine", false},
	{'s', "schema", false},
	{fieldSeverity, "severity", false},
	{'t', "table", false},
	{'W', "where", true},
}

// The SQLSTATEs that are read or sent here.
const (
	codeInFailedTransaction = "25P02"
	codeActiveTransaction   = "25001"
	codeNoTransaction       = "25P01"
	codeNoSuchStatement     = "26000"
	codeNoSuchPortal        = "34000"
	codeNoSuchDatabase      = "3D000"
	codeProtocolViolation   = "08P01"
	codeCanceled            = "57014"
	classSignIn             = "28"
	// codeRefused is of a class that PostgreSQL does not use, so no driver retries it or drops the connection for it.
	codeRefused = "RP001"
)

func newNotice(severity, code, text string) notice {
	return notice{{fieldCode, code}, {fieldLocal, severity}, {fieldMessage, text}, {fieldSeverity, severity}}
}

func newError(code, text string) notice { return newNotice("ERROR", code, text) }

func newFatal(code, text string) notice { return newNotice("FATAL", code, text) }

func refusal(why string) notice { return newError(codeRefused, "reprise: "+why) }

// readNotice never returns nil.
func readNotice(body []byte, d *dialect) notice {
	sent := make(map[byte]string)
	for r := (reader{rest: string(body)}); len(r.rest) > 1 && !r.bad; {
		kind := byte(r.number(1))
		sent[kind] = d.decode(r.cString())
	}
	n := make(notice, 0, len(sent))
	for _, f := range noticeFields {
		if text, ok := sent[f.kind]; ok {
			n = append(n, noticeField{f.kind, text})
		}
	}
	return n
}

func (n notice) appendMessage(dst []byte, kind byte, d *dialect) []byte {
	dst, start := beginMessage(dst, kind)
	for _, f := range n {
		dst = appendCString(append(dst, f.kind), d.encode(f.text))
	}
	return endMessage(append(dst, 0), start)
}

func (n notice) get(kind byte) string {
	for _, f := range n {
		if f.kind == kind {
			return f.text
		}
	}
	return ""
}

func (n notice) code() string { return n.get(fieldCode) }

// fatal reports whether the server closes the connection after this error.
func (n notice) fatal() bool {
	return slices.ContainsFunc(n, func(f noticeField) bool {
		return (f.kind == fieldSeverity || f.kind == fieldLocal) && (f.text == "FATAL" || f.text == "PANIC")
	})
}

func (n notice) weight() (bytes int) {
	for _, f := range n {
		bytes += 24 + len(f.text)
	}
	return bytes
}

// each calls visit with the position in n and the name of each field.
func (n notice) each(visit func(i int, name string, quotes bool)) {
	i := 0
	for _, f := range noticeFields {
		if i < len(n) && n[i].kind == f.kind {
			visit(i, f.name, f.quotes)
			i++
		}
	}
}

// rewritten returns n with what edit returns for each field that can quote a value. It does not change n.
func (n notice) rewritten(edit func(name, text string) string) (_ notice, changed bool) {
	out := n
	n.each(func(i int, name string, quotes bool) {
		if !quotes {
			return
		}
		if text := edit(name, n[i].text); text != n[i].text {
			out = slices.Clone(out)
			out[i].text = text
			changed = true
		}
	})
	return out, changed
}
