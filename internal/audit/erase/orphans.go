package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// unnamed is the part of a survey that covers what no record names.
type unnamed struct {
	markers map[string]*marker // by name
	orphans []orphan
	// strays are the attachments that are neither journals nor artifacts, until something is found to name them.
	strays        compact.Set
	damagedStrays []ledger.Digest

	inputs        compact.Map[bool]        // the unsalted hashes of the markers' and orphans' inputs; true if selected
	orphanOrigins compact.Map[compact.Key] // as survey.origins, for the runs that orphans resume
}

// An orphan is a journal that no record names.
type orphan struct {
	journal        ledger.Digest
	input, resumes compact.Key
	bodies         []ledger.Digest
	marker         string
	found          []hit
	selected       bool
}

func (s *survey) noteInput(input compact.Key, selected bool) {
	s.inputs.Put(input, selected || s.isSelectedInput(input))
}

func (s *survey) isSelectedInput(input compact.Key) bool {
	selected, _ := s.inputs.Get(input)
	return selected
}

// findUnnamed classifies the attachments that no record names as orphans or strays. On its way through the store it
// searches the artifacts.
func (s *survey) findUnnamed(ctx context.Context, snapshot walker, mayBeShared bool) error {
	const enoughToRefuse = 10_000 // another log may have millions
	var seen compact.Set
	w := s.newInspector()
	err := snapshot.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		key := compact.KeyOf(hash)
		if s.needed.Has(key) {
			s.artifacts.search(hash, data)
			return nil
		}
		if s.recorded.Has(key) || !seen.Add(key) {
			return nil
		}
		if err := w.noteUnnamed(ctx, hash, data); err != nil {
			return fmt.Errorf("attachment %v: %w", hash, err)
		}
		if mayBeShared && len(s.orphans) >= enoughToRefuse {
			return s.refuseOrphans(ctx)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if mayBeShared {
		return s.refuseOrphans(ctx)
	}
	return s.dropRecordedOrphans(ctx)
}

func (w *inspector) noteUnnamed(ctx context.Context, hash ledger.Digest, data []byte) error {
	if data == nil {
		w.damagedStrays = append(w.damagedStrays, hash)
	}
	switch err := w.openOrphan(data); {
	case err == nil:
		return w.noteOrphan(ctx, hash)
	case errors.Is(err, ledger.ErrNewerFormat):
		return err
	case isArtifact(data): // an engine stores its artifact once, maybe long before a record names it
		w.artifacts.search(hash, data)
	default:
		w.strays.Add(compact.KeyOf(hash))
	}
	return nil
}

func (w *inspector) noteOrphan(ctx context.Context, hash ledger.Digest) (err error) {
	header := &w.journal.Header
	o := orphan{
		journal: hash,
		input:   compact.KeyOf(ledger.Sum(w.journal.Input)),
		resumes: compact.KeyOf(header.Resumes),
		bodies:  slices.Clone(w.bodies),
		marker:  header.Marker,
	}
	// No record promises that an orphan's bodies exist, so a missing one is not damage.
	o.selected, err = w.matches(ctx)
	if !o.selected && (err == nil || journal.FailsVerification(err)) {
		o.found, err = w.find(ctx)
	}
	if err != nil && !journal.FailsVerification(err) {
		return err
	}
	w.noteInput(o.input, false)
	if !header.Resumes.IsZero() {
		w.orphanOrigins.Put(o.resumes, compact.Key{})
	}
	w.orphans = append(w.orphans, o)
	return nil
}

func isArtifact(data []byte) bool {
	_, err := rule.Load(data)
	return err == nil || errors.Is(err, rule.ErrNewer)
}

// dropRecordedOrphans drops the orphans that have since got a record. A dry run has no
// snapshot, so it can see the journal of a run that is just being recorded.
func (s *survey) dropRecordedOrphans(ctx context.Context) error {
	if s.Execute || len(s.orphans) == 0 {
		return nil
	}
	err := s.readRecords(ctx)
	s.orphans = slices.DeleteFunc(s.orphans, func(o orphan) bool { return s.recorded.Has(compact.KeyOf(o.journal)) })
	return err
}

// refuseOrphans fails if there are any orphans, since they may be another log's journals.
func (s *survey) refuseOrphans(ctx context.Context) error {
	if err := s.dropRecordedOrphans(ctx); err != nil {
		return err
	}
	if len(s.orphans) > 0 && !s.Execute {
		time.Sleep(250 * time.Millisecond) // let commits in progress finish
		if err := s.dropRecordedOrphans(ctx); err != nil {
			return err
		}
	}
	if len(s.orphans) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s has journals that %s does not name, and had journals before it was bound to one log",
		ErrSharedStore, s.store, s.own())
}

// selectOrphans selects the orphans that hold a selected input. An orphan that
// matches the Where also selects the run that it resumes.
func (s *survey) selectOrphans() {
	for _, o := range s.orphans {
		if !o.selected {
			continue
		}
		s.inputs.Put(o.input, true)
		if origin, _ := s.orphanOrigins.Get(o.resumes); origin != (compact.Key{}) {
			s.selected.Add(origin)
		}
	}
	for i := range s.orphans {
		o := &s.orphans[i]
		origin, _ := s.orphanOrigins.Get(o.resumes)
		o.selected = s.AllOrphans || s.isSelectedInput(o.input) || s.selected.Has(origin)
	}
}
