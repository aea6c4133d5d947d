package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

// Marshal returns the JSON of a report, with map keys in order. A byte that is not UTF-8, as in a file's name or a
// header, becomes an escape instead of U+FFFD, so that it is not lost.
func Marshal(v any) ([]byte, error) {
	if data, err := json.Marshal(v, json.Deterministic(true)); err == nil {
		return data, nil
	}
	escapeInvalid := json.MarshalToFunc(func(enc *jsontext.Encoder, s string) error {
		return enc.WriteToken(jsontext.String(text.EscapeInvalid(s)))
	})
	return json.Marshal(v, json.Deterministic(true), json.WithMarshalers(escapeInvalid),
		jsontext.AllowInvalidUTF8(true))
}

// JSONLine writes the JSON text of start followed by rest as one line, with control characters escaped.
// rest may be large, and is then not copied.
func JSONLine(w io.Writer, start, rest []byte) error {
	if len(rest) <= chunkBytes {
		line := text.EscapeJSON(append(start, rest...))
		_, err := w.Write(append(line, '\n'))
		return err
	}
	out := text.JSONWriter(w)
	for _, part := range [][]byte{start, rest, []byte("\n")} {
		for chunk := range slices.Chunk(part, chunkBytes) {
			if _, err := out.Write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// A JSONReport is the --json object of a command that can fail after it has begun to print:
//
//	{"LIST":[ITEM,...], MEMBERS OF THE SUMMARY, "complete":true}
//
// Items are written as they are added, so that a million of them take no memory. The summary contains the verdict,
// so it is held back until Close, which is told how the command ended. After an error, the last members are
// "ok":false, "complete":false and "error". The output is therefore always one valid object, and a report that was
// cut short cannot be read as a pass.
//
// Errors from writing carry the exit code [outcome.ExitStorage].
type JSONReport struct {
	out     *bufio.Writer // keeps its first error for Flush
	list    string        // the name of the current list
	items   int64         // how many items the current list has
	opened  bool          // the opening brace has been written
	summary []byte
}

// NewJSONReport starts a report. list names the member that holds its items, or is empty if there are none.
func NewJSONReport(w io.Writer, list string) *JSONReport {
	return &JSONReport{out: bufio.NewWriterSize(w, 64<<10), list: list}
}

// add appends an item to the current list.
func (r *JSONReport) add(item any) error {
	data, err := Marshal(item)
	if err != nil {
		return err
	}
	return r.addText(data)
}

// addText is add for an item that is already JSON text.
func (r *JSONReport) addText(item []byte) error {
	if r.items == 0 {
		r.openList()
	} else {
		_ = r.out.WriteByte(',') // the next write returns its error
	}
	r.items++
	_, err := r.out.Write(text.EscapeJSON(item))
	return outcome.Storage(err)
}

func (r *JSONReport) openObject() {
	if !r.opened {
		r.opened = true
		fmt.Fprint(r.out, "{")
	}
}

func (r *JSONReport) openList() {
	r.openObject()
	fmt.Fprintf(r.out, `%q:[`, r.list)
}

func (r *JSONReport) closeList() {
	if r.items == 0 {
		r.openList()
	}
	fmt.Fprint(r.out, "],")
}

// nextList ends the current list. Later items go to the named one.
func (r *JSONReport) nextList(list string) {
	r.closeList()
	r.list = list
	r.items = 0
}

// Summarize sets the members that follow the lists to those of a struct or a map.
func (r *JSONReport) Summarize(summary any) (err error) {
	r.summary, err = Marshal(summary)
	return err
}

// Close ends the object. failure is why the command did not finish, or nil. If the failure invalidates the summary,
// set partial: the summary, which may be that of a pass, then goes under the member "partial".
func (r *JSONReport) Close(failure error, partial bool) error {
	r.openObject()
	if r.items > 0 || r.list != "" && r.summary != nil {
		r.closeList()
	}
	var end []byte
	if partial && r.summary != nil {
		end = fmt.Appendf(end, `"partial":%s,`, r.summary)
	} else if len(r.summary) > len("{}") {
		members := r.summary[1 : len(r.summary)-1]
		end = fmt.Appendf(end, "%s,", members)
	}
	if failure == nil {
		end = append(end, `"complete":true}`...)
	} else {
		message, err := Marshal(failure.Error())
		if err != nil {
			return err
		}
		end = fmt.Appendf(end, `"ok":false,"complete":false,"error":%s}`, message)
	}
	fmt.Fprintf(r.out, "%s\n", text.EscapeJSON(end))
	return r.out.Flush()
}
