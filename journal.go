package reprise

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// ErrBadJournal is matched by the error for an attachment that is no journal, or is not its record's own.
var ErrBadJournal = errors.New("the journal does not belong to the record")

// Journal is what a run was given, what it asked of the outside, and what it gave.
type Journal struct {
	Input, Output []byte // canonical JSON; Output is as [rule.Result] has it
	Tape          *tape.Tape
	Limits        rule.Limits // those that decide where a run stops

	header journalHeader
}

// ending tells how the run ended.
func (j *Journal) ending() Ending {
	switch statusOf(j.Output) {
	case rule.Failed:
		return EndedInFailure
	case rule.Paused:
		return EndedInPause
	default:
		return EndedInSuccess
	}
}

// A journal is JSON Lines: its header, its input, an entry for each effect, its output.
const (
	journalFormat = 1
	journalKind   = "journal"
	inputPrefix   = `{"input":`
	outputPrefix  = `{"output":`
)

// journalHeader has its members in canonical order.
type journalHeader struct {
	Artifact ledger.Digest  `json:"artifact_sha256"`
	Format   int            `json:"format"`
	Kind     string         `json:"kind"`
	Limits   journalLimits  `json:"limits,omitzero"`
	Marker   string         `json:"marker,omitzero"` // the mark that the run made before it wrote
	Paused   *pausedSetting `json:"paused,omitzero"`
	Request  ledger.Digest  `json:"request_sha256,omitzero"` // what a retry with the run's key must match
	Resumes  ledger.Digest  `json:"resumes,omitzero"`
	Salt     ledger.Digest  `json:"salt,omitzero"`
}

// pausedSetting is what a paused run had around it, and has again when it is resumed.
type pausedSetting struct {
	Dir       string   `json:"dir"`
	Protected []string `json:"protected,omitempty"`
	Secrets   []string `json:"secrets,omitempty"` // the names of the variables that it could use
}

type journalLimits struct {
	Instructions int64 `json:"instructions"`
	MemoryBytes  int64 `json:"memory_bytes"`
	Nesting      int   `json:"nesting"`
}

// fingerprint hashes an input or an output, after the salt if there is one.
func (h *journalHeader) fingerprint(data []byte) (d ledger.Digest) {
	if h.Salt.IsZero() {
		return ledger.Sum(data)
	}
	hash := sha256.New()
	hash.Write(h.Salt[:])
	hash.Write(data)
	hash.Sum(d[:0])
	return d
}

// journalWriter builds journals. Runs in a row tend to have one header, which it keeps.
type journalWriter struct {
	header     journalHeader
	headerLine []byte
}

// add puts a journal and its large parts in batch, and returns the journal's hash.
func (w *journalWriter) add(batch *ledger.Batch, header *journalHeader, input []byte, entries []tape.Entry, output []byte) (ledger.Digest, error) {
	// A salt is the last member, so another is written over it.
	if !header.Salt.IsZero() && !w.header.Salt.IsZero() {
		w.header.Salt = header.Salt
		hex.Encode(w.headerLine[len(w.headerLine)-len("\n")-saltTail:], header.Salt[:])
	}
	if *header != w.header {
		line, err := json.Marshal(*header)
		if err != nil {
			return ledger.Digest{}, err
		}
		w.header, w.headerLine = *header, append(line, '\n')
	}
	batch.Grow(len(w.headerLine) + len(input) + len(output) + journalRoom(entries))
	for i := range entries {
		err := entries[i].Spill(func(_ [sha256.Size]byte, data []byte) error { batch.Add(data); return batch.Err() })
		if err != nil {
			return ledger.Digest{}, err
		}
	}
	return batch.AddFunc(func(text []byte) (_ []byte, err error) {
		text = append(text, w.headerLine...)
		text = append(append(append(text, inputPrefix...), input...), "}\n"...)
		for i := range entries {
			if text, err = entries[i].AppendJSON(text); err != nil {
				return nil, err
			}
			text = append(text, '\n')
		}
		return append(append(append(text, outputPrefix...), output...), "}\n"...), nil
	})
}

// journalRoom returns a little more than the bytes that a journal's effects and framing take in a batch.
func journalRoom(entries []tape.Entry) int {
	const perLine, perAttachment = 96, 512
	room := perLine
	for i := range entries {
		e := &entries[i]
		size := len(e.Args.String()) + len(e.Result.String())
		room += perLine + size + size/tape.SpillSize*perAttachment
		if e.Err != nil {
			room += perLine + int(value.JSONLength(value.Text(e.Err.Error())))
		}
	}
	return room
}

// journalReader takes journals apart, and holds each against its record.
type journalReader struct {
	Journal
	headerLine []byte
	entries    []tape.Entry
}

func badJournal(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrBadJournal}, args...)...)
}

// split sets the input and the output, which refer to data, and returns the lines of the entries.
func (r *journalReader) split(record *Record, data []byte) (entries []byte, err error) {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if !r.reuseHeader(header) {
		if err := r.readHeader(header); err != nil {
			return nil, err
		}
	}
	input, rest, _ := bytes.Cut(rest, []byte("\n"))
	rest, ended := bytes.CutSuffix(rest, []byte("\n"))
	last := bytes.LastIndexByte(rest, '\n') + 1
	var hasInput, hasOutput bool
	r.Input, hasInput = unwrap(input, inputPrefix)
	r.Output, hasOutput = unwrap(rest[last:], outputPrefix)
	switch h := &r.header; {
	case !ended || !hasInput || !hasOutput:
		return nil, badJournal("it lacks its input or its output")
	case h.Artifact != record.Artifact:
		return nil, badJournal("it names another artifact")
	case h.Resumes != record.Resumes || h.Salt.IsZero() == record.Salted:
		return nil, badJournal("it differs in its salt or in the run that it resumes")
	case h.fingerprint(r.Input) != record.Input:
		return nil, badJournal("its input does not have the record's input_sha256")
	case h.fingerprint(r.Output) != record.Output:
		return nil, badJournal("its output does not have the record's output_sha256")
	}
	return rest[:last], nil
}

// saltTail is the length of the end of a salted header: the salt's digits, a quote and a brace.
const saltTail = 2*sha256.Size + len(`"}`)

// reuseHeader reports whether a line is the last header but for its salt, and then takes that salt.
func (r *journalReader) reuseHeader(line []byte) bool {
	if len(line) == 0 || len(line) != len(r.headerLine) {
		return false
	}
	if r.header.Salt.IsZero() {
		return bytes.Equal(line, r.headerLine)
	}
	start := len(line) - saltTail
	return bytes.Equal(line[:start], r.headerLine[:start]) && bytes.HasSuffix(line[:start], []byte(`,"salt":"`)) &&
		bytes.HasSuffix(line, []byte(`"}`)) && r.header.Salt.UnmarshalText(line[start:len(line)-len(`"}`)]) == nil
}

func unwrap(line []byte, prefix string) ([]byte, bool) {
	if n := len(line); n > len(prefix) && string(line[:len(prefix)]) == prefix && line[n-1] == '}' {
		return line[len(prefix) : n-1 : n-1], true
	}
	return nil, false
}

func (r *journalReader) readHeader(line []byte) error {
	r.header, r.headerLine = journalHeader{}, r.headerLine[:0]
	err := json.Unmarshal(line, &r.header)
	switch {
	case r.header.Format > journalFormat:
		return fmt.Errorf("its journal was %w", ledger.ErrNewerFormat)
	case err != nil || r.header.Format != journalFormat || r.header.Kind != journalKind:
		return badJournal("it does not start with a journal's header")
	}
	limits := r.header.Limits
	r.Limits = rule.Limits{Instructions: limits.Instructions, MemoryBytes: limits.MemoryBytes, Nesting: limits.Nesting}
	if _, err := r.Limits.Resolved(); err != nil {
		return badJournal("%v", err)
	}
	// What was accepted when it was stored can be read back.
	r.Limits.InputBytes = ledger.MaxAttachmentSize
	r.headerLine = append(r.headerLine, line...)
	return nil
}

var emptyTape = new(tape.Tape)

// readTape sets the tape from the lines of its entries. get may overwrite those lines.
func (r *journalReader) readTape(record *Record, lines []byte, get func(ledger.Digest) ([]byte, error)) (err error) {
	r.Tape, r.entries = emptyTape, r.entries[:0]
	if len(lines) == 0 {
		return nil
	}
	attached := false
	for line := range bytes.Lines(lines) {
		entry, err := tape.ParseEntry(line[:len(line)-1])
		if err != nil || entry.Seq != len(r.entries)+1 || entry.Within != 0 && record.Runtime == RuntimeNative {
			return badJournal("effect %d is malformed", len(r.entries)+1)
		}
		r.entries, attached = append(r.entries, entry), attached || len(entry.Attachments) > 0
	}
	if attached {
		r.Input, r.Output = bytes.Clone(r.Input), bytes.Clone(r.Output)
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
			return badJournal("%v", err)
		}
	}
	if r.Tape, err = tape.New(r.entries); err != nil {
		return badJournal("%v", err)
	}
	return nil
}
