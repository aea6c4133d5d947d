package rulefile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/fileaccess"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
)

// Read implements [compile.Files]. It gives what the host would give a live read, except for line ends.
func (r *Reader) Read(wanted *bytecode.DataFile, within *bytecode.Scopes) (v value.Value, notes []string, err error) {
	at, err := r.locate(wanted.Path, within)
	if err != nil {
		return v, nil, err
	}
	err = fileaccess.Open(at.root, at.path, func(root *os.Root, name string) (err error) {
		switch wanted.Form {
		case bytecode.AsExistence:
			v = value.Bool(true)
		case bytecode.AsListing, bytecode.AsMatches:
			v, err = r.list(root, name, wanted)
		default:
			v, notes, err = r.content(root, name, wanted)
		}
		return err
	})
	// A secret may show only now, if the file was compressed or had escapes.
	if err == nil && r.Secrets != nil {
		err = r.Secrets.check(value.Marshal(v))
	}
	return v, notes, fileaccess.WithoutPath(err)
}

func (r *Reader) content(root *os.Root, name string, wanted *bytecode.DataFile) (value.Value, []string, error) {
	data, err := r.bytesOf(root, name)
	if err != nil {
		return value.Value{}, nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return value.Value{}, nil, &compile.FormError{Err: err}
	}
	// This comes before parsing, whose errors quote the file.
	if err := r.checkIsShareable(root, name, text); err != nil {
		return value.Value{}, nil, err
	}
	var v value.Value
	var notes []string
	switch {
	case wanted.Form == bytecode.AsCSV:
		v, notes, err = sheet.Records(data, wanted.Layout, sheet.RecordOptions{MaxBytes: r.FileBytes, Limit: fileLimit})
	case !utf8.Valid(text):
		err = errors.New("it is not UTF-8 text; save it as UTF-8")
	case wanted.Form == bytecode.AsJSON:
		v, err = r.parseJSON(text)
	default:
		v = value.Text(value.AsString(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))))
	}
	if err != nil {
		return value.Value{}, nil, &compile.FormError{Err: err}
	}
	return v, notes, nil
}

// fileLimit is the setting that a command takes [Reader.FileBytes] from.
const fileLimit = "limits.response_bytes"

func (r *Reader) bytesOf(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > compile.MaxDataBytes:
		return nil, fmt.Errorf("it is larger than %d MiB, the limit for a version's own files", compile.MaxDataBytes>>20)
	case info.Size() > r.FileBytes:
		return nil, fmt.Errorf("it is larger than %d bytes (%s)", r.FileBytes, fileLimit)
	}
	return root.ReadFile(name)
}

// mostMembers bounds the memory of a JSON file's value, two bytes of which can become 24.
const mostMembers = 1 << 24

func (r *Reader) parseJSON(text []byte) (value.Value, error) {
	decoder := value.Decoder{Bounded: true, MaxDepth: r.Nesting, MaxMembers: mostMembers}
	v, err := decoder.Decode(text, new(value.Arena))
	switch {
	case errors.Is(err, value.ErrTooDeep):
		err = fmt.Errorf("it is nested more than %d levels deep (limits.nesting)", r.Nesting)
	case errors.Is(err, value.ErrTooMany):
		err = fmt.Errorf("its lists and records have more than %d members", mostMembers)
	}
	return v, err
}
