package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/tape"
)

// showTape prints a tape file in either form.
func (a *app) showTape(path string, asJSON bool) error {
	t, err := diff.LoadTape(path)
	if err != nil {
		return err
	}
	if asJSON {
		return a.printTapeJSON(t)
	}
	out := bufio.NewWriter(a.stdout)
	fmt.Fprintf(out, "%s: a tape of %s\n", text.Escape(path), text.Count(t.Len(), "effect"))
	for _, e := range t.Entries() {
		printTapeEntry(out, e)
	}
	if err := out.Flush(); err != nil {
		return outcome.Exit(outcome.ExitStorage, err)
	}
	return nil
}

// printTapeJSON gives the entries as they are stored, with their attachments in place.
func (a *app) printTapeJSON(t *tape.Tape) error {
	text := []byte(`{"form":"full","effects":[`)
	for i, e := range t.Entries() {
		if i > 0 {
			text = append(text, ',')
		}
		var err error
		if text, err = e.AppendJSON(text); errors.Is(err, tape.ErrAuditOnly) {
			return a.printJSONText(fmt.Appendf(nil, `{"form":"audit","effects":%s}`, bytes.ReplaceAll(t.AuditJSON(), []byte("\n"), nil)))
		} else if err != nil {
			return err
		}
	}
	return a.printJSONText(append(text, "]}"...))
}

func printTapeEntry(w io.Writer, e tape.Entry) {
	title := heading(fmt.Sprintf("%d %s", e.Seq, text.Escape(e.Ability+"."+e.Op)))
	if e.Within != 0 {
		title += faint(fmt.Sprintf(" (within %d)", e.Within))
	}
	fmt.Fprintf(w, "\n%s\n", title)

	isHTTP := e.Ability == httpmsg.Ability && e.Op == httpmsg.Op
	if req, err := httpmsg.ParseRequest([]byte(e.Args.String())); isHTTP && err == nil {
		printTapeMessage(w, "args", req.Method+" "+req.URL, &req.Message)
	} else {
		printTapePart(w, "args", e.Args.String())
	}
	if e.Err != nil {
		printTapePart(w, "error", e.Err.Error())
	} else if resp, err := httpmsg.ParseResponse([]byte(e.Result.String())); isHTTP && err == nil {
		printTapeMessage(w, "result", fmt.Sprint(resp.Status), &resp.Message)
		if end, _ := tape.As[tapeBodyEnd](e.Result); end.Error != nil || end.End != "" {
			printTapePart(w, "", "(the body did not come to its end; --json says why)")
		}
	} else {
		printTapePart(w, "result", e.Result.String())
	}
}

type tapeBodyEnd struct {
	Error *tape.Value `json:"body_error"`
	End   string      `json:"body_end"`
}

func printTapeMessage(w io.Writer, label, first string, m *httpmsg.Message) {
	printTapePart(w, label, first)
	for _, f := range m.Header {
		printTapePart(w, "", f.Name+": "+f.Value)
	}
	switch body, err := m.Decoded(httpmsg.Limits{}); {
	case err != nil:
		printTapePart(w, "", fmt.Sprintf("(%s: %v)", text.Count(m.Body.Len(), "byte"), err))
	case !utf8.Valid(body):
		printTapePart(w, "", fmt.Sprintf("(%s, not text)", text.Count(len(body), "byte")))
	case len(body) > 0:
		printTapePart(w, "", string(body))
	}
}

// tapePartShown is how many bytes of a value are shown without --json.
const tapePartShown = 4096

// printTapePart indents every line of text, so that none can pass for an entry's title.
func printTapePart(w io.Writer, label, s string) {
	if len(s) > tapePartShown {
		s = fmt.Sprintf("%s... (%d bytes; --json has them all)", text.Truncate(s, tapePartShown), len(s))
	}
	for line := range strings.SplitSeq(strings.TrimRight(s, "\r\n"), "\n") {
		fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf("  %-7s %s", label, text.Escape(strings.TrimSuffix(line, "\r"))), " "))
		label = ""
	}
}
