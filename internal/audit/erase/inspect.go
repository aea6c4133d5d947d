package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// An inspector reads one journal after another for a survey. It is not safe for concurrent use.
type inspector struct {
	*survey
	journalStore, bodyStore ledger.Reader // separate, so that reading a body does not overwrite its journal

	// These describe the journal that is open.
	record  record.Record
	journal journal.Reader
	effects []tape.Entry
	bodies  []ledger.Digest
}

// newInspector must be called after the records have been read, or the store's snapshot has been taken.
func (s *survey) newInspector() *inspector {
	return &inspector{survey: s, journalStore: s.store.NewSnapshotReader(), bodyStore: s.store.NewSnapshotReader()}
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
	data, err := w.journalStore.Get(ctx, w.record.Journal)
	if err != nil {
		return fmt.Errorf("its journal: %w", err)
	}
	if err := w.journal.Read(&w.record, data); err != nil {
		return err
	}
	return w.readEffects()
}

// openOrphan is open for a journal that has no record to be verified against.
func (w *inspector) openOrphan(data []byte) error {
	if err := w.journal.ReadOrphan(data); err != nil {
		return err
	}
	w.record = record.Record{}
	return w.readEffects()
}

// readEffects sets w.effects and w.bodies.
func (w *inspector) readEffects() (err error) {
	w.effects, err = w.journal.AppendEffects(w.effects[:0])
	w.bodies = w.bodies[:0]
	for i := range w.effects {
		for _, body := range w.effects[i].Attachments {
			w.bodies = append(w.bodies, body.SHA256)
		}
	}
	return err
}

// bodyReader returns a function that reads a body.
func (w *inspector) bodyReader(ctx context.Context) func(ledger.Digest) ([]byte, error) {
	return func(hash ledger.Digest) ([]byte, error) { return w.bodyStore.Get(ctx, hash) }
}

// matches reports whether the journal matches every Where. It is false if there are none.
func (w *inspector) matches(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(w.Where, runs.NeedsTape) {
		if err := w.journal.LoadTape(&w.record, w.bodyReader(ctx)); err != nil {
			return false, err
		}
	}
	return w.survey.matches(&w.journal.Journal), nil
}

func (s *survey) matches(j *journal.Journal) bool {
	s.paths.Note(j)
	return len(s.Where) > 0 && (&runs.Filter{Where: s.Where}).MatchesJournal(j)
}

// holds reports whether the value of every Where is somewhere in the journal or its bodies.
func (w *inspector) holds(ctx context.Context) (bool, error) {
	found, err := w.find(ctx)
	return found != nil, err
}

// find returns the places in the journal that have those values, or nil unless it has all of them.
func (w *inspector) find(ctx context.Context) ([]hit, error) {
	return w.search.inJournal(w.journal.Input, w.effects, w.journal.Output, w.bodyReader(ctx))
}
