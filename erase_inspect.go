package reprise

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// An inspector reads one journal after another for a survey. It is not safe for concurrent use.
type inspector struct {
	*survey
	journalReader, bodyReader ledger.Reader // two, so that a body does not overwrite its journal

	record  Record
	journal journalReader
	effects []byte // the journal's lines
	bodies  []ledger.Digest
}

// newInspector is called after the records have been read, or the store's snapshot has been taken.
func (s *survey) newInspector() *inspector {
	return &inspector{survey: s, journalReader: s.store.NewSnapshotReader(), bodyReader: s.store.NewSnapshotReader()}
}

// openRun reads a run's record and its journal.
func (w *inspector) openRun(ctx context.Context, line *ledger.Record) error {
	if err := w.record.Read(line); err != nil {
		return err
	}
	return w.open(ctx)
}

// open reads the journal of w.record.
func (w *inspector) open(ctx context.Context) error {
	data, err := w.journalReader.Get(ctx, w.record.Journal)
	if err != nil {
		return fmt.Errorf("its journal: %w", err)
	}
	if w.effects, err = w.journal.split(&w.record, data); err != nil {
		return err
	}
	return w.findBodies()
}

// openOrphan is open for a journal that has no record to be verified against.
func (w *inspector) openOrphan(data []byte) error {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if err := w.journal.readHeader(header); err != nil {
		return err
	}
	input, rest, _ := bytes.Cut(rest, []byte("\n"))
	rest = bytes.TrimSuffix(rest, []byte("\n"))
	last := bytes.LastIndexByte(rest, '\n') + 1
	w.journal.Input, _ = unwrap(input, inputPrefix)
	w.journal.Output, _ = unwrap(rest[last:], outputPrefix)
	w.record, w.effects = Record{}, rest[:last]
	return w.findBodies()
}

func (w *inspector) findBodies() error {
	w.bodies = w.bodies[:0]
	for line := range bytes.Lines(w.effects) {
		entry, err := tape.ParseEntry(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return badJournal("an effect is malformed")
		}
		for _, a := range entry.Attachments {
			w.bodies = append(w.bodies, a.SHA256)
		}
	}
	return nil
}

// matches reports whether the journal meets every Where, of which there must be one.
func (w *inspector) matches(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(w.Where, Where.needsTape) {
		get := func(hash ledger.Digest) ([]byte, error) { return w.bodyReader.Get(ctx, hash) }
		if err := w.journal.readTape(&w.record, w.effects, get); err != nil {
			return false, err
		}
	}
	return w.survey.matches(&w.journal.Journal), nil
}

func (s *survey) matches(j *Journal) bool {
	s.paths.note(j)
	return len(s.Where) > 0 && (&Filter{Where: s.Where}).matchesJournal(j)
}

// holds reports whether the value of every Where is somewhere in the journal or its bodies.
func (w *inspector) holds(ctx context.Context) (bool, error) {
	found, err := w.find(ctx)
	return found != nil, err
}

func (w *inspector) find(ctx context.Context) ([]hit, error) {
	return w.search.inJournal(w.journal.Input, w.effects, w.journal.Output, func(hash ledger.Digest) ([]byte, error) {
		return w.bodyReader.Get(ctx, hash)
	})
}
