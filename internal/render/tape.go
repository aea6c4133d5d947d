package render

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/tape"
)

// Tape writes the effects of the tape that was read from path.
func Tape(w io.Writer, path string, t *tape.Tape) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s: a tape of %s\n", text.Escape(path), text.Count(t.Len(), "effect"))
	for _, e := range t.Entries() {
		writeEntry(out, e)
	}
	return out.Flush()
}

// TapeJSON returns a tape's entries as they are stored, with their attachments in place.
func TapeJSON(t *tape.Tape) (any, error) {
	type report struct {
		Form    string `json:"form"`
		Effects any    `json:"effects"`
	}
	entries, err := entriesJSON(t)
	if errors.Is(err, tape.ErrAuditOnly) {
		return report{"audit", jsontext.Value(t.AuditJSON())}, nil
	}
	return report{"full", entries}, err
}

// entriesJSON returns the JSON of each entry. The result is not nil for an empty tape.
func entriesJSON(t *tape.Tape) ([]jsontext.Value, error) {
	entries := []jsontext.Value{}
	for _, e := range t.Entries() {
		data, err := e.AppendJSON(nil)
		if err != nil {
			return entries, err
		}
		entries = append(entries, data)
	}
	return entries, nil
}

func writeEntry(w io.Writer, e tape.Entry) {
	title := bold(escapef("%d %s.%s", e.Seq, e.Ability, e.Op))
	if e.Within != 0 {
		title += faint(fmt.Sprintf(" (within %d)", e.Within))
	}
	fmt.Fprintf(w, "\n%s\n", title)

	isHTTP := e.Ability == httpmsg.Ability && e.Op == httpmsg.Op
	if req, err := httpmsg.ParseRequest([]byte(e.Args.String())); isHTTP && err == nil {
		writeMessage(w, "args", req.Method+" "+req.URL, &req.Message)
	} else {
		writeEntryPart(w, "args", e.Args.String())
	}
	if e.Err != nil {
		writeEntryPart(w, "error", e.Err.Error())
		return
	}
	resp, err := httpmsg.ParseResponse([]byte(e.Result.String()))
	if !isHTTP || err != nil {
		writeEntryPart(w, "result", e.Result.String())
		return
	}
	writeMessage(w, "result", fmt.Sprint(resp.Status), &resp.Message)
	if end, _ := tape.As[bodyEnd](e.Result); end.Error != nil || end.End != "" {
		writeEntryPart(w, "", "(the body is incomplete; --json says why)")
	}
}

// bodyEnd has the members of a recorded HTTP response that say why its body is incomplete.
type bodyEnd struct {
	Error *tape.Value `json:"body_error"`
	End   string      `json:"body_end"`
}

func writeMessage(w io.Writer, label, startLine string, m *httpmsg.Message) {
	writeEntryPart(w, label, startLine)
	for _, f := range m.Header {
		writeEntryPart(w, "", f.Name+": "+f.Value)
	}
	body, err := m.Decoded(httpmsg.Limits{})
	switch {
	case err != nil:
		writeEntryPart(w, "", fmt.Sprintf("(%s: %v)", text.Count(m.Body.Len(), "byte"), err))
	case !utf8.Valid(body):
		writeEntryPart(w, "", fmt.Sprintf("(%s, not text)", text.Count(len(body), "byte")))
	case len(body) > 0:
		writeEntryPart(w, "", string(body))
	}
}

// writeEntryPart indents every line of s, so that recorded text cannot be mistaken for an entry's title.
func writeEntryPart(w io.Writer, label, s string) {
	const maxBytes = 4096
	if len(s) > maxBytes {
		s = fmt.Sprintf("%s (%d bytes; --json has them all)", text.Shorten(s, maxBytes), len(s))
	}
	for line := range strings.SplitSeq(strings.TrimRight(s, "\r\n"), "\n") {
		line = escapef("  %-7s %s", label, strings.TrimSuffix(line, "\r"))
		fmt.Fprintln(w, strings.TrimRight(line, " "))
		label = ""
	}
}
