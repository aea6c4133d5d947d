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

// The kinds of file that [KindOf] tells apart, besides those that a first line names.
const (
	KindTape  = "tape"
	KindAudit = "tape in audit form"
)

// KindOf returns what the file at path says that it is, such as [KindTape] or "run" for an
// audit log, or "" if it cannot be read or does not say.
func KindOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(textfile.NewReader(file), 64<<10))
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	if bytes.HasPrefix(first, []byte("[")) {
		return KindAudit
	}
	header, _ := value.Parse(first)
	return header.Field("kind").Text()
}

// LoadTape reads a tape file in either form.
func LoadTape(path string) (*tape.Tape, error) {
	if KindOf(path) != KindAudit {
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
