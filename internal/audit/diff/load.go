package diff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// The kinds of file that kindOfFile returns, besides any other that a first line names.
const (
	kindTape  = "tape"
	kindAudit = "tape in audit form"
)

// kindOfFile returns the kind of the file at path, such as kindTape or "run" for an audit log, or ""
// if the file cannot be read or does not say. It does not read a pipe, which could be read only once.
func kindOfFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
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

// IsLog reports whether the file at path starts with a run's record.
func IsLog(path string) bool { return kindOfFile(path) == record.KindRun }

// CutLine splits LOG:LINE, unless a file has that whole name.
func CutLine(ref string) (location string, line int64, ok bool) {
	colon := strings.LastIndexByte(ref, ':')
	line, err := strconv.ParseInt(ref[colon+1:], 10, 64)
	if _, statErr := os.Stat(ref); colon < 1 || err != nil || statErr == nil {
		return ref, 0, false
	}
	return ref[:colon], line, true
}

// OfRun returns the execution that a record and its journal describe.
func OfRun(record *record.Record, journal *journal.Journal) (Execution, error) {
	input, errInput := value.Parse(journal.Input)
	output, errOutput := value.Parse(journal.Output)
	run := &Run{
		Program:  record.RuleID + "@" + record.RuleVersion,
		Artifact: record.Artifact,
		Input:    input,
		Output:   output,
	}
	return Execution{Tape: journal.Tape, Run: run}, errors.Join(errInput, errOutput)
}
