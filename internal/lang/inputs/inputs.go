// Package inputs reads a file of many inputs, as JSON Lines, CSV or a workbook. Start at [Open].
package inputs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/rule"
)

// Options says how to read a file.
type Options struct {
	MaxBytes int64           // of one input
	Sheet    string          // of a workbook
	Columns  map[string]Type // of a sheet, by heading or key

	// Declared is the type of the rule's input, a record, or nil. Uses has every name that the rule takes from it.
	// If Uses is nil, the rule may read any column.
	Declared *types.Type
	Uses     map[string]Use

	Note     func(string) // is called with each warning
	Progress func(done, total int64)
}

// File is an open file of inputs. Each input's number is its line.
type File struct {
	reprise.Inputs
	// Table describes a CSV file or a workbook. It is nil for JSON Lines.
	Table *Table

	spool *spool.File // holds a stream that has to be read twice
}

// Close releases what f holds. It does not close the underlying file.
func (f *File) Close() {
	if f.spool != nil {
		f.spool.Close()
	}
}

// Open starts to read file. It reads all of a sheet first, so that no row of an unusable one is run.
func Open(file *os.File, opts Options) (*File, error) {
	if opts.Note == nil {
		opts.Note = func(string) {}
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	counted := &counter{Reader: file, total: info.Size(), report: opts.Progress}
	var head bytes.Buffer
	watched := &watcher{Reader: counted, seen: &head}
	in := bufio.NewReaderSize(textfile.NewReader(watched), 256<<10)
	lines := &jsonLines{in: in, maxBytes: opts.MaxBytes, seekable: info.Mode().IsRegular()}
	first, err := lines.firstText()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	watched.seen = nil
	if !sheet.IsWorkbook(head.Bytes()) {
		isJSON, err := isJSONLines(first, strings.ToLower(filepath.Ext(file.Name())))
		switch {
		case err != nil:
			return nil, err
		case isJSON && (len(opts.Columns) > 0 || opts.Sheet != ""):
			return nil, errors.New("it is JSON Lines, which has no sheets, and no columns to give a type")
		case isJSON:
			return &File{Inputs: lines}, nil
		}
	}
	f := new(File)
	mark := byteOrderMark(head.Bytes())
	if !lines.seekable {
		if f.spool, err = spool.Copy(io.MultiReader(&head, file)); err != nil {
			return nil, err
		}
		file = f.spool.File
		counted.Reader = file
	}
	f.Table, err = openTable(func() (io.Reader, error) {
		_, err := file.Seek(0, io.SeekStart)
		counted.done = 0
		return counted, err
	}, opts)
	if err != nil {
		f.Close()
		return nil, err
	}
	f.Table.Mark = mark
	f.Inputs = f.Table
	return f, nil
}

// byteOrderMark returns the mark that a file starts with, or "".
func byteOrderMark(start []byte) string {
	for _, mark := range []string{MarkUTF8, "\xff\xfe", "\xfe\xff"} {
		if bytes.HasPrefix(start, []byte(mark)) {
			return mark
		}
	}
	return ""
}

// MarkUTF8 is the byte-order mark of UTF-8.
const MarkUTF8 = "\ufeff"

// A watcher keeps the bytes that were read to tell a file's kind, since a pipe cannot give them again.
type watcher struct {
	io.Reader
	seen *bytes.Buffer // nil once the kind is known
}

func (w *watcher) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if w.seen != nil {
		w.seen.Write(p[:n])
	}
	return n, err
}

// isJSONLines tells JSON Lines from CSV by a file's first line and its extension. It fails if the file is neither.
func isJSONLines(first []byte, extension string) (bool, error) {
	switch {
	case bytes.IndexByte(first, 0) >= 0:
		return false, notText(extension)
	case string(first) == "[" || bytes.HasPrefix(first, []byte("[{")) || string(first) == "{":
		return false, errors.New("it is one JSON document, not JSON Lines; " +
			"put each input on a line of its own, as jq -c '.[]' does")
	case len(first) == 0 || first[0] == '{':
		return true, nil
	case bytes.ContainsFunc(first, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) }):
		return false, notText(extension)
	}
	return extension == ".jsonl" || extension == ".ndjson" || extension == ".json", nil
}

// notText returns the error for a binary file, with advice that suits its extension.
func notText(extension string) error {
	if extension == ".gz" {
		return errors.New("it is compressed; pipe it through gunzip, to --inputs -")
	}
	return errors.New("it is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as CSV or JSON Lines, in UTF-8")
}

// counter reports the progress of reading a file.
type counter struct {
	io.Reader
	done, total int64
	report      func(done, total int64)
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.done += int64(n)
	if c.report != nil {
		c.report(c.done, c.total)
	}
	return n, err
}

type jsonLines struct {
	in       *bufio.Reader
	maxBytes int64
	seekable bool
	line     int64
	long     []byte
}

// firstText returns the start of the first line that is not blank, without consuming it.
func (j *jsonLines) firstText() ([]byte, error) {
	for n := 1; ; n = j.in.Buffered() + 1 {
		_, err := j.in.Peek(n)
		head, _ := j.in.Peek(j.in.Buffered())
		line, _, whole := bytes.Cut(bytes.TrimLeft(head, " \t\r\n"), []byte("\n"))
		if errors.Is(err, bufio.ErrBufferFull) {
			return line, nil
		} else if whole || err != nil {
			return bytes.TrimSpace(line), err
		}
	}
}

func (j *jsonLines) Ready() bool {
	if j.seekable {
		return true
	}
	waiting, _ := j.in.Peek(j.in.Buffered())
	return bytes.IndexByte(bytes.TrimLeft(waiting, " \t\r\n"), '\n') >= 0
}

func (j *jsonLines) Next() ([]byte, int64, error) {
	for {
		j.line++
		line, err := j.in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line, err = j.readLong(line)
		}
		line = bytes.TrimRight(line, " \t\r\n")
		switch {
		case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
			return nil, j.line, err
		case len(line) > 0:
			return line, j.line, nil
		}
	}
}

// readLong reads the rest of a line that does not fit in the buffer. It skips and refuses a line over the limit.
func (j *jsonLines) readLong(start []byte) (_ []byte, err error) {
	const lineEnd = 2
	j.long = append(j.long[:0], start...)
	err = bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = j.in.ReadSlice('\n')
		if int64(len(j.long)) <= j.maxBytes+lineEnd {
			j.long = append(j.long, part...)
		}
	}
	if int64(len(j.long)) > j.maxBytes+lineEnd && (err == nil || errors.Is(err, io.EOF)) {
		return nil, &rule.InputError{Err: fmt.Errorf("it is larger than %d bytes (limits.input_bytes)", j.maxBytes)}
	}
	return j.long, err
}
