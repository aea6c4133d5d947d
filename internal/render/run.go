package render

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A CheckedFile is the result of compiling one rule.
type CheckedFile struct {
	File        string            `json:"file"`
	OK          bool              `json:"ok"`
	RuleID      string            `json:"rule_id,omitzero"`
	RuleVersion string            `json:"rule_version,omitzero"`
	Artifact    ledger.Digest     `json:"artifact_sha256,omitzero"`
	InputSchema *value.Value      `json:"input_schema,omitzero"` // as JSON Schema 2020-12
	Errors      []rule.Diagnostic `json:"errors"`
	Warnings    []rule.Diagnostic `json:"warnings"`
}

// A CheckReport is the result of "reprise check".
type CheckReport struct {
	OK    bool          `json:"ok"`
	Files []CheckedFile `json:"files"`
}

// Compiled writes the line that says that a file compiled, or nothing if it did not.
func Compiled(w io.Writer, f CheckedFile) {
	if !f.OK {
		return
	}
	identity := "not governed"
	if f.RuleID != "" {
		identity = text.Escape(f.RuleID) + "@" + f.RuleVersion
	}
	fmt.Fprintf(w, "%s: %s %s\n", text.Escape(f.File), green("ok,"), identity)
}

// BatchAnswer writes the JSON line for one input of a batch. Flush returns any error.
func BatchAnswer(w *bufio.Writer, a *reprise.Answer) {
	start, rest := AnswerJSON(w.AvailableBuffer(), a)
	_, _ = w.Write(text.EscapeJSON(start))
	_, _ = w.Write(text.EscapeJSON(rest))
	_ = w.WriteByte('\n')
}

// AnswerJSON returns a run's output object, with the line of its input and the line and hash of its record added at
// the front. The added members are appended to dst. The rest of the output may be large, so it is returned
// separately and not copied.
//
// It is written by hand because it runs once for each input of a batch, which bench/audit measures.
func AnswerJSON(dst []byte, a *reprise.Answer) (start, rest []byte) {
	dst = append(dst, '{')
	if a.Number != 0 {
		dst = append(dst, `"input_line":`...)
		dst = strconv.AppendInt(dst, a.Number, 10)
		dst = append(dst, ',')
	}
	if a.Refused != nil {
		dst = append(dst, `"error":`...)
		dst = value.AppendString(dst, text.EscapeInvalid(a.Refused.Error()))
		return append(dst, `,"refused":true,"success":false}`...), nil
	}
	if a.Earlier {
		dst = append(dst, `"earlier":true,`...)
	}
	if a.Record.Line != 0 {
		dst = append(dst, `"line":`...)
		dst = strconv.AppendInt(dst, a.Record.Line, 10)
		dst = append(dst, `,"sha256":"`...)
		dst = hex.AppendEncode(dst, a.Record.Hash[:])
		dst = append(dst, `",`...)
	}
	return dst, a.Output[1:]
}

// Prints writes the values that a rule printed, one to a line: text as it is, and anything else as JSON.
func Prints(w io.Writer, prints [][]byte) {
	for _, printed := range prints {
		// A long value is written in chunks, because escaping it and ending its line would each copy all of it.
		rest := unquoted(printed)
		for len(rest) > chunkBytes {
			chunk := text.Truncate(rest, chunkBytes)
			fmt.Fprint(w, text.EscapeLines(chunk))
			rest = rest[len(chunk):]
		}
		fmt.Fprintln(w, text.EscapeLines(rest))
	}
}

// unquoted returns the content of a JSON string, and any other JSON as it is. The result may share memory with data.
func unquoted(data []byte) string {
	s := value.AsString(data)
	if !strings.HasPrefix(s, `"`) {
		return s
	}
	if v, err := value.ParseString(s); err == nil {
		return v.Text()
	}
	return s
}

// RuleMessage returns a rule's error or prompt for a terminal, shortened if it is far too long to read.
func RuleMessage(message string) string {
	const maxBytes = 64 << 10
	if len(message) > maxBytes {
		message = text.Shorten(message, maxBytes) + " (--json prints it whole)"
	}
	return text.Escape(message)
}
