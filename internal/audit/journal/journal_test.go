package journal_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

const input, output = `{"n":1}`, `{"success":true}`

// write returns a journal with no effects, and its record.
func write(t *testing.T, w *journal.Writer, salted bool) ([]byte, *record.Record) {
	t.Helper()
	run := &record.Record{Runtime: record.RuntimeNative, Artifact: ledger.Sum([]byte("artifact")), Salted: salted}
	header := journal.NewHeader(run, rule.Limits{}, new(record.Random))
	run.Input = header.Hash([]byte(input))
	run.Output = header.Hash([]byte(output))

	var batch ledger.Batch
	if _, err := w.Add(&batch, &header, []byte(input), nil, []byte(output)); err != nil {
		t.Fatal(err)
	}
	var data []byte
	for _, attachment := range batch.All() {
		data = bytes.Clone(attachment)
	}
	return data, run
}

func replace(data []byte, from, to string) []byte {
	return []byte(strings.Replace(string(data), from, to, 1))
}

// Both sides cache the last header, so one writer and one reader serve all the journals.
func TestWhatIsWrittenReadsBack(t *testing.T) {
	var w journal.Writer
	var r journal.Reader
	for i, salted := range []bool{false, false, true, true, false, true} {
		data, run := write(t, &w, salted)
		if err := r.Read(run, data); err != nil || string(r.Input) != input || string(r.Output) != output {
			t.Errorf("journal %d: read %s and %s, with error %v", i, r.Input, r.Output, err)
		}
	}
}

func TestWhatEachReaderTolerates(t *testing.T) {
	whole, run := write(t, new(journal.Writer), false)
	bad, newer := journal.ErrBadJournal, ledger.ErrNewerFormat
	for _, c := range []struct {
		name         string
		data         []byte
		read, orphan error
		hasHeader    bool
	}{
		{name: "whole", data: whole, hasHeader: true},
		{name: "another input", data: replace(whole, input, `{"n":2}`), read: bad, hasHeader: true},
		{name: "another output", data: replace(whole, output, `{}`), read: bad, hasHeader: true},
		{name: "cut short", data: whole[:len(whole)-5], read: bad, hasHeader: true},
		{name: "damaged header", data: whole[1:], read: bad, orphan: bad, hasHeader: true},
		{name: "newer", data: replace(whole, `"format":1`, `"format":2`), read: newer, orphan: newer, hasHeader: true},
		{name: "a body with a format", data: []byte(`{"format":2}`), read: newer, orphan: bad},
		{name: "empty", read: bad, orphan: bad},
	} {
		if err := new(journal.Reader).Read(run, c.data); !errors.Is(err, c.read) {
			t.Errorf("%s: Read gave %v, want %v", c.name, err, c.read)
		}
		if err := new(journal.Reader).ReadOrphan(c.data); !errors.Is(err, c.orphan) {
			t.Errorf("%s: ReadOrphan gave %v, want %v", c.name, err, c.orphan)
		}
		if got := journal.HasHeader(c.data); got != c.hasHeader {
			t.Errorf("%s: HasHeader gave %t", c.name, got)
		}
		if got := slices.Contains(journal.NamedHashes(c.data), run.Artifact); got != c.hasHeader {
			t.Errorf("%s: NamedHashes found the artifact: %t", c.name, got)
		}
	}
}

func TestAnOrphanThatIsCutShortKeepsItsInput(t *testing.T) {
	whole, _ := write(t, new(journal.Writer), true)
	var r journal.Reader
	if err := r.ReadOrphan(whole[:len(whole)-5]); err != nil || string(r.Input) != input || r.Output != nil {
		t.Errorf("read %s and %s, with error %v", r.Input, r.Output, err)
	}
}
