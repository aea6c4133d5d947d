package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/text"
)

// marshalJSON keeps a byte that is not UTF-8, as in a file's name or a header, as an escape and not as U+FFFD.
func marshalJSON(v any) ([]byte, error) {
	if text, err := json.Marshal(v, json.Deterministic(true)); err == nil {
		return text, nil
	}
	spell := json.MarshalToFunc(func(enc *jsontext.Encoder, s string) error {
		return enc.WriteToken(jsontext.String(text.EscapeInvalid(s)))
	})
	return json.Marshal(v, json.Deterministic(true), json.WithMarshalers(spell), jsontext.AllowInvalidUTF8(true))
}

// printJSON writes a command's one JSON object to stdout. If the command can still fail
// afterwards, in a way that the object does not tell, use [app.startReport] instead.
func (a *app) printJSON(report any) error {
	text, err := marshalJSON(report)
	if err != nil {
		return err
	}
	return a.printJSONText(text)
}

// printJSONText writes JSON text to stdout as a line.
func (a *app) printJSONText(s []byte) error {
	return a.printExactJSON(text.EscapeJSON(s))
}

// pieceBytes is how much of a long result is escaped and written at a time.
const pieceBytes = 64 << 10

// printLargeJSON is printJSONText for the text of start and then rest, which is not copied.
func (a *app) printLargeJSON(start, rest []byte) error {
	if len(rest) <= pieceBytes {
		return a.printJSONText(append(start, rest...))
	}
	a.printedJSON.Store(true)
	out := text.JSONWriter(a.stdout)
	for _, text := range [][]byte{start, rest, []byte("\n")} {
		for part := range slices.Chunk(text, pieceBytes) {
			if _, err := out.Write(part); err != nil {
				return outputError(err)
			}
		}
	}
	return nil
}

// printExactJSON is printJSONText for text whose very bytes are signed or hashed.
func (a *app) printExactJSON(text []byte) error {
	a.printedJSON.Store(true)
	_, err := a.stdout.Write(append(text, '\n'))
	return outputError(err)
}

// jsonReport is the --json object of a command that can fail after it has begun to report:
//
//	{"LIST":[ITEM,...], MEMBERS OF THE SUMMARY, "complete":true}
//
// Items are written as they come, so that a million of them take no memory. The summary holds the verdict, so it
// waits until the command has returned. Only [app.finish] closes the object, since only it knows how the command
// ended: after an error the last members are "ok":false, "complete":false and "error".
type jsonReport struct {
	out       *bufio.Writer // it keeps its first error for Flush
	list      string
	items     int64
	begun     bool // an earlier list has been written
	summary   []byte
	shortfall error
}

// startReport begins the command's object. list names the member that holds its items, or is empty if it has none.
func (a *app) startReport(list string) *jsonReport {
	a.report = &jsonReport{out: bufio.NewWriterSize(a.stdout, 64<<10), list: list}
	return a.report
}

// add appends an item to the list.
func (r *jsonReport) add(item any) error {
	text, err := marshalJSON(item)
	if err != nil {
		return err
	}
	return r.addText(text)
}

// addText is add for an item that is JSON text already.
func (r *jsonReport) addText(item []byte) error {
	if r.items == 0 {
		fmt.Fprintf(r.out, `%s%q:[`, r.opening(), r.list)
	} else {
		_ = r.out.WriteByte(',') // the next write returns its error
	}
	r.items++
	_, err := r.out.Write(text.EscapeJSON(item))
	return outputError(err)
}

// nextList ends the list, and has later items go to another.
func (r *jsonReport) nextList(list string) {
	if r.items == 0 {
		fmt.Fprintf(r.out, `%s%q:[`, r.opening(), r.list)
	}
	_, _ = r.out.WriteString("],") // a later write returns its error
	r.list, r.items, r.begun = list, 0, true
}

func (r *jsonReport) opening() string {
	if r.begun {
		return ""
	}
	return "{"
}

// summarize sets the members that follow the list to those of a struct.
func (r *jsonReport) summarize(summary any) (err error) {
	r.summary, err = marshalJSON(summary)
	return err
}

// markIncomplete is for a command that stops short and still returns only an exit code.
func (r *jsonReport) markIncomplete(why error) { r.shortfall = why }

// close ends the object of a command that failed with cause, or with nil.
func (r *jsonReport) close(cause error) error {
	s := []byte(r.opening())
	switch {
	case r.items > 0:
		s = []byte("],")
	case r.list != "" && r.summary != nil:
		s = fmt.Appendf(s, `%q:[],`, r.list)
	}
	if _, unsaved := errors.AsType[*reportFileError](cause); unsaved && r.summary != nil {
		// The summary may be that of a pass, which the command no longer is.
		s = fmt.Appendf(s, `"partial":%s,`, r.summary)
	} else if len(r.summary) > len("{}") {
		s = append(append(s, r.summary[1:len(r.summary)-1]...), ',')
	}
	cause = errors.Join(r.shortfall, cause)
	if cause == nil {
		s = append(s, `"complete":true}`...)
	} else {
		message, err := marshalJSON(hidePasswords(cause.Error()))
		if err != nil {
			return err
		}
		s = fmt.Appendf(s, `"ok":false,"complete":false,"error":%s}`, message)
	}
	_, _ = io.WriteString(r.out, string(text.EscapeJSON(s))+"\n") // Flush returns its error
	return r.out.Flush()
}

// closeJSON sees to it that a command under --json has printed one whole object, also if cause stopped it.
func (a *app) closeJSON(cmd *cobra.Command, cause error) error {
	if a.report == nil {
		asJSON, _ := cmd.Flags().GetBool("json") // false for a command without the flag
		if !asJSON || cause == nil || a.printedJSON.Load() {
			return nil
		}
		a.startReport("")
	}
	return a.report.close(cause)
}
