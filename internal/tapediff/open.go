package tapediff

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/reprise/reprise/internal/textfile"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// The kinds of file that kindOfFile tells apart, besides those that a first line names.
const (
	kindTape  = "tape"
	kindAudit = "tape in audit form"
)

// kindOfFile returns what the file at path says that it is, such as kindTape or "run" for an
// audit log, or "" if it cannot be read or does not say.
func kindOfFile(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(textfile.NewReader(file), 64<<10))
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	if bytes.HasPrefix(first, []byte("[")) {
		return kindAudit
	}
	header, _ := value.Parse(first)
	return header.Field("kind").Text()
}

// IsTape reports whether the file at path says that it is a tape, in either form.
func IsTape(path string) bool {
	kind := kindOfFile(path)
	return kind == kindTape || kind == kindAudit
}

// LoadTape reads a tape file in either form.
func LoadTape(path string) (*tape.Tape, error) {
	if kindOfFile(path) != kindAudit {
		return tape.Load(path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := tape.ParseAudit(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}
