package journal

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// A Reader decodes one journal after another. Its fields describe the last one, and refer to that journal's bytes.
type Reader struct {
	Journal // its Tape is set only by LoadTape
	Header  Header

	effectLines []byte // one line for each effect
	headerLine  []byte // what Header was read from
	entries     []tape.Entry
}

// Read decodes a journal and verifies it against its record. It leaves the effects to [Reader.LoadTape]. The
// error matches [ErrBadJournal] or [ledger.ErrNewerFormat].
func (r *Reader) Read(rec *record.Record, data []byte) error {
	complete, err := r.split(data)
	if err != nil {
		return err
	}
	switch h := &r.Header; {
	case !complete:
		return Mismatchf("it lacks its input or its output")
	case h.Artifact != rec.Artifact:
		return Mismatchf("it names another artifact")
	case h.Resumes != rec.Resumes || h.Salt.IsZero() == rec.Salted:
		return Mismatchf("it differs in its salt or in the run that it resumes")
	case h.Hash(r.Input) != rec.Input:
		return Mismatchf("its input does not have the record's input_sha256")
	case h.Hash(r.Output) != rec.Output:
		return Mismatchf("its output does not have the record's output_sha256")
	}
	return nil
}

// split sets the header, the input, the effects and the output, and reports whether all are there.
func (r *Reader) split(data []byte) (complete bool, err error) {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if !r.reuseHeader(header) {
		if err := r.readHeader(header); err != nil {
			return false, err
		}
	}
	input, rest, _ := bytes.Cut(rest, []byte("\n"))
	rest, ended := bytes.CutSuffix(rest, []byte("\n"))
	last := bytes.LastIndexByte(rest, '\n') + 1

	var hasInput, hasOutput bool
	r.Input, hasInput = unwrap(input, inputPrefix)
	r.effectLines = rest[:last]
	r.Output, hasOutput = unwrap(rest[last:], outputPrefix)
	return ended && hasInput && hasOutput, nil
}

// AppendEffects appends the effects as they are stored: their large bodies are named in Attachments and are
// not read. Unlike [Reader.LoadTape], it does not check that the effects form a valid tape.
func (r *Reader) AppendEffects(effects []tape.Entry) ([]tape.Entry, error) {
	for line := range bytes.Lines(r.effectLines) {
		entry, err := tape.ParseEntry(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return effects, Mismatchf("an effect is malformed")
		}
		effects = append(effects, entry)
	}
	return effects, nil
}

// EffectValue returns an effect of a journal as a record with "ability", "op", "args", and "result" or "error".
func EffectValue(e *tape.Entry) value.Value {
	line, _ := e.AppendJSON(nil) // it was read from such a line
	effect, _ := value.Parse(line)
	return effect
}

// saltTail is the length of the end of a salted header: the salt's digits, a quote and a brace.
const saltTail = 2*sha256.Size + len(`"}`)

// reuseHeader reports whether a line equals the last header apart from its salt. If so, it reads the new salt.
func (r *Reader) reuseHeader(line []byte) bool {
	if len(line) == 0 || len(line) != len(r.headerLine) {
		return false
	}
	if r.Header.Salt.IsZero() {
		return bytes.Equal(line, r.headerLine)
	}
	start := len(line) - saltTail
	return bytes.Equal(line[:start], r.headerLine[:start]) && bytes.HasSuffix(line[:start], []byte(`,"salt":"`)) &&
		bytes.HasSuffix(line, []byte(`"}`)) && r.Header.Salt.UnmarshalText(line[start:len(line)-len(`"}`)]) == nil
}

// unwrap returns the value in the line of an input or an output.
func unwrap(line []byte, prefix string) ([]byte, bool) {
	if n := len(line); n > len(prefix) && string(line[:len(prefix)]) == prefix && line[n-1] == '}' {
		return line[len(prefix) : n-1 : n-1], true
	}
	return nil, false
}

func (r *Reader) readHeader(line []byte) error {
	r.Header = Header{}
	r.headerLine = r.headerLine[:0]
	err := json.Unmarshal(line, &r.Header)
	switch {
	case r.Header.Format > currentFormat:
		return fmt.Errorf("its journal was %w", ledger.ErrNewerFormat)
	case err != nil || r.Header.Format != currentFormat || r.Header.Kind != headerKind:
		return Mismatchf("it does not start with a journal's header")
	}
	limits := r.Header.Limits
	r.Limits = rule.Limits{Instructions: limits.Instructions, MemoryBytes: limits.MemoryBytes, Nesting: limits.Nesting}
	if _, err := r.Limits.Resolved(); err != nil {
		return Mismatchf("%v", err)
	}
	// What was accepted when it was stored can be read back.
	r.Limits.InputBytes = ledger.MaxAttachmentSize
	r.headerLine = append(r.headerLine, line...)
	return nil
}

var emptyTape = new(tape.Tape)

// LoadTape decodes the effects and sets Tape. get reads a body, and may overwrite the journal's bytes.
func (r *Reader) LoadTape(rec *record.Record, get func(ledger.Digest) ([]byte, error)) (err error) {
	r.Tape = emptyTape
	r.entries = r.entries[:0]
	if len(r.effectLines) == 0 {
		return nil
	}
	attached := false
	for line := range bytes.Lines(r.effectLines) {
		entry, err := tape.ParseEntry(line[:len(line)-1])
		if err != nil || entry.Seq != len(r.entries)+1 || entry.Within != 0 && record.RuntimeOf(rec).FlatEffects {
			return Mismatchf("effect %d is malformed", len(r.entries)+1)
		}
		r.entries = append(r.entries, entry)
		attached = attached || len(entry.Attachments) > 0
	}
	if attached {
		r.Input = bytes.Clone(r.Input)
		r.Output = bytes.Clone(r.Output)
	}
	for i := range r.entries {
		var unread error
		err := r.entries[i].Fetch(func(sum [sha256.Size]byte) (data []byte, err error) {
			data, unread = get(sum)
			return data, unread
		})
		if unread != nil {
			return fmt.Errorf("effect %d: %w", i+1, unread)
		} else if err != nil {
			return Mismatchf("%v", err)
		}
	}
	if r.Tape, err = tape.New(r.entries); err != nil {
		return Mismatchf("%v", err)
	}
	return nil
}
