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

// unnamed is the part of a survey about what no record names.
type unnamed struct {
	markers map[string]*marker // by name
	orphans []orphan
	// strays are the attachments that are neither journals nor artifacts, until something is found to name them.
	strays        compact.Set
	damagedStrays []ledger.Digest

	inputs        compact.Map[bool]        // the unsalted hashes of the markers' and orphans' inputs; true if picked
	orphanOrigins compact.Map[compact.Key] // as survey.origins, for the runs that orphans resume
}

// An orphan is a journal that no record names.
type orphan struct {
	journal        ledger.Digest
	input, resumes compact.Key
	bodies         []ledger.Digest
	marker         string
	found          []hit
	picked         bool
}

func (s *survey) noteInput(input compact.Key, picked bool) {
	s.inputs.Put(input, picked || s.isPickedInput(input))
}

func (s *survey) isPickedInput(input compact.Key) bool {
	picked, _ := s.inputs.Get(input)
	return picked
}

// findUnnamed sorts what no record names into orphans and strays.
func (s *survey) findUnnamed(ctx context.Context, snapshot walker, mayBeShared bool) error {
	const enoughToRefuse = 10_000 // another log may have millions
	var seen compact.Set
	w := s.newInspector()
	err := snapshot.Walk(ctx, func(hash ledger.Digest, data []byte) error {
		if key := compact.KeyOf(hash); s.recorded.Has(key) || s.needed.Has(key) || !seen.Add(key) {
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
	case !isArtifact(data): // an engine stores its artifact once, maybe long before a record names it
		w.strays.Add(compact.KeyOf(hash))
	}
	return nil
}

func (w *inspector) noteOrphan(ctx context.Context, hash ledger.Digest) (err error) {
	header := &w.journal.Header
	o := orphan{journal: hash, bodies: slices.Clone(w.bodies), marker: header.Marker}
	o.input, o.resumes = compact.KeyOf(ledger.Sum(w.journal.Input)), compact.KeyOf(header.Resumes)
	// Nothing vouches for an orphan's bodies, so it is no damage if they are gone.
	o.picked, err = w.matches(ctx)
	if !o.picked && (err == nil || journal.FailsVerification(err)) {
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

// dropRecordedOrphans is for a dry run, which has no snapshot and so meets the journals of runs that are being recorded.
func (s *survey) dropRecordedOrphans(ctx context.Context) error {
	if s.Execute || len(s.orphans) == 0 {
		return nil
	}
	err := s.readRecords(ctx)
	s.orphans = slices.DeleteFunc(s.orphans, func(o orphan) bool { return s.recorded.Has(compact.KeyOf(o.journal)) })
	return err
}

// refuseOrphans fails if there are any.
func (s *survey) refuseOrphans(ctx context.Context) error {
	if err := s.dropRecordedOrphans(ctx); err != nil {
		return err
	}
	if len(s.orphans) > 0 && !s.Execute {
		time.Sleep(250 * time.Millisecond) // for the commits that are under way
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

// pickOrphans picks those that hold a picked input. One that a Where picked takes the run that it resumes along.
func (s *survey) pickOrphans() {
	for _, o := range s.orphans {
		if !o.picked {
			continue
		}
		s.inputs.Put(o.input, true)
		if origin, _ := s.orphanOrigins.Get(o.resumes); origin != (compact.Key{}) {
			s.picked.Add(origin)
		}
	}
	for i := range s.orphans {
		o := &s.orphans[i]
		origin, _ := s.orphanOrigins.Get(o.resumes)
		o.picked = s.AllOrphans || s.isPickedInput(o.input) || s.picked.Has(origin)
	}
}
