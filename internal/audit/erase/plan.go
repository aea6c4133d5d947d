package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/ledger"
)

// plan is what an erasure is to remove, decided from a survey.
type plan struct {
	*survey
	mayBeShared bool // a journal that no record names may be another log's
	result      Result

	runs    compact.Lines // to erase, apart from those that an earlier erasure record lists
	earlier compact.Lines // selected, but already listed by an earlier erasure record
	kept    compact.Lines // those of both sets whose journals must be kept
	// related has the origins of the runs that are erased only because they share one with a
	// selected run. The report fills in the line of that selected run.
	related compact.Map[int64]

	journals       compact.Set           // to remove, of runs that have records
	orphanJournals compact.Set           // to remove
	bodies         compact.Map[bool]     // to remove; true if a selected run has it, and not only one erased earlier
	keptBodies     compact.Map[referrer] // with the first run that needs each
	verifiedBodies compact.Set
	shared         compact.Set // what result.Shared lists
	bodiesUnknown  bool        // a journal that is kept could not be read
}

// decide takes the survey and makes the plan.
func (p *plan) decide(ctx context.Context, snapshot walker) error {
	if err := p.take(ctx, snapshot, p.mayBeShared); err != nil {
		return err
	}
	p.journals = p.leftover
	p.leftover = compact.Set{}
	if err := p.planRuns(ctx); err != nil {
		return err
	}
	p.selected = compact.Set{}
	for logIndex := 1; logIndex < len(p.logs); logIndex++ {
		if err := p.keepOtherLog(ctx, logIndex); err != nil {
			return fmt.Errorf("%s: %w", p.logs[logIndex], err)
		}
	}
	p.planOrphans()
	p.planMarkers()
	for _, hash := range p.damagedStrays {
		if p.strays.Has(compact.KeyOf(hash)) {
			p.noteDamage(0, fmt.Errorf("attachment %v is %w", hash, ledger.ErrDamaged))
		}
	}
	if p.damage != nil && !p.DespiteDamage {
		return p.damage
	}
	if p.bodiesUnknown {
		p.strays = compact.Set{} // any of them may be a body of that journal
	}
	if err := p.findKept(ctx); err != nil {
		return err
	}
	p.summarize()
	return nil
}

// isTarget reports whether the run at a line is selected, directly or through its origin.
func (p *plan) isTarget(line int64) bool { return p.runs.Has(line) || p.earlier.Has(line) }

// planRuns finds all runs with a selected origin, and the attachments that the other runs need.
func (p *plan) planRuns(ctx context.Context) error {
	w := p.newInspector()
	return p.own().eachRun(ctx, func(r *ledger.Record, journalHash ledger.Digest) error {
		selected := p.classifyRun(r, journalHash)
		remove := p.isErased(r.Line) || p.runs.Has(r.Line)
		p.planJournal(r.Line, journalHash, selected, remove)
		if !p.withBodiesOrMarker.Has(r.Line) {
			return nil
		}
		if err := w.openRun(ctx, r); err != nil {
			return fmt.Errorf("line %d: %w", r.Line, err)
		}
		if remove {
			return p.dropParts(ctx, w)
		}
		p.keepParts(w, referrerAt(0, r.Line))
		return nil
	})
}

// classifyRun reports whether a run has a selected origin, and if so adds it to p.earlier, p.runs or p.later.
func (p *plan) classifyRun(r *ledger.Record, journalHash ledger.Digest) bool {
	resumes, _ := record.ResumesOf(r)
	origin := p.origin(journalHash, resumes)
	switch {
	case !p.selected.Has(origin):
		return false
	case p.isErased(r.Line):
		p.earlier.Add(r.Line)
	case r.Line > p.head:
		p.later.Add(r.Line)
	default:
		p.runs.Add(r.Line)
		if !p.selectedLines.Has(r.Line) {
			p.related.Put(origin, 0)
		}
	}
	return true
}

// planJournal decides whether to remove the journal of the run at a line.
func (p *plan) planJournal(line int64, hash ledger.Digest, selected, remove bool) {
	if !remove {
		p.keepJournal(hash, referrerAt(0, line), selected)
		p.bodiesUnknown = p.bodiesUnknown || p.damaged.Has(line)
		return
	}
	if p.missing.Has(line) {
		return
	}
	if !p.isErased(line) { // the journals of runs erased earlier are in the set from the start
		p.journals.Add(compact.KeyOf(hash))
	}
	if by, needed := p.needed.Get(compact.KeyOf(hash)); needed {
		p.keepJournal(hash, by, selected)
	}
}

// keepOtherLog keeps the attachments of another log's runs, unless that log has erased them.
func (p *plan) keepOtherLog(ctx context.Context, logIndex int) error {
	l := p.logs[logIndex]
	w := p.newInspector()
	return l.eachRun(ctx, func(r *ledger.Record, journalHash ledger.Digest) error {
		if l.erased.Lists(r.Line) {
			return nil
		}
		p.keepJournal(journalHash, referrerAt(logIndex, r.Line), true)
		err := w.openRun(ctx, r)
		if err == nil {
			l.used = true
			p.keepParts(w, referrerAt(logIndex, r.Line))
			var holds bool
			holds, err = w.holds(ctx)
			if holds {
				l.containingValues.Add(r.Line)
			}
		}
		if journal.FailsVerification(err) { // verifying that log will report it
			p.bodiesUnknown = true
			return nil
		}
		return err
	})
}

func (p *plan) keepJournal(journal ledger.Digest, by referrer, report bool) {
	if p.journals.Delete(compact.KeyOf(journal)) && report {
		p.reportShared(journal, by)
	}
}

// reportShared notes in the result that an attachment is kept because another run needs it.
func (p *plan) reportShared(hash ledger.Digest, by referrer) {
	if p.shared.Add(compact.KeyOf(hash)) {
		shared := SharedAttachment{Hash: hash, Line: by.line(), Log: p.logName(by.logIndex())}
		p.result.Shared = append(p.result.Shared, shared)
	}
}

// logName returns the name of a log for the report. It is empty for the log that is being erased from.
func (p *plan) logName(logIndex int) string {
	if logIndex == 0 {
		return ""
	}
	return p.logs[logIndex].String()
}

// keepParts keeps the bodies and the marker of the run that w has open.
func (p *plan) keepParts(w *inspector, by referrer) {
	if m := p.markers[w.journal.Header.Marker]; m != nil {
		m.recorded = true
		m.toRemove = false
	}
	for _, body := range w.bodies {
		key := compact.KeyOf(body)
		p.strays.Delete(key)
		if !p.keptBodies.Has(key) {
			p.keptBodies.Put(key, by)
		}
		if report, _ := p.bodies.Get(key); p.bodies.Delete(key) && report {
			p.reportShared(body, by)
		}
	}
}

// dropParts plans to remove the bodies and the marker of the run that w has open.
// It verifies the bodies first, since an erasure must never hide damage.
func (p *plan) dropParts(ctx context.Context, w *inspector) error {
	line := w.record.Line
	if m := p.markers[w.journal.Header.Marker]; m != nil && !m.recorded {
		m.recorded = true
		m.toRemove = true
	}
	for _, body := range w.bodies {
		p.dropBody(body, p.isTarget(line))
		if !p.runs.Has(line) || p.verifiedBodies.Has(compact.KeyOf(body)) {
			continue
		}
		switch _, err := w.bodyStore.Get(ctx, body); {
		case err == nil:
			p.verifiedBodies.Add(compact.KeyOf(body))
		case journal.FailsVerification(err):
			p.damaged.Add(line)
			p.noteDamage(line, fmt.Errorf("a body: %w", err))
		default:
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return nil
}

// dropBody plans to remove a body, unless a run that is kept needs it.
func (p *plan) dropBody(body ledger.Digest, report bool) {
	key := compact.KeyOf(body)
	p.strays.Delete(key)
	by, kept := p.keptBodies.Get(key)
	if !kept {
		by, kept = p.needed.Get(key)
	}
	if !kept {
		reported, _ := p.bodies.Get(key)
		p.bodies.Put(key, report || reported)
	} else if report {
		p.reportShared(body, by)
	}
}

func (p *plan) planOrphans() {
	for _, o := range p.orphans {
		if !o.selected {
			p.result.OtherOrphans++
			for _, body := range o.bodies {
				p.strays.Delete(compact.KeyOf(body))
			}
			continue
		}
		p.orphanJournals.Add(compact.KeyOf(o.journal))
		for _, body := range o.bodies {
			p.dropBody(body, true)
		}
		if m := p.markers[o.marker]; m != nil && !m.recorded {
			m.toRemove = true
		}
	}
}

// findKept finds the runs whose journals are shared.
func (p *plan) findKept(ctx context.Context) error {
	if p.shared.Len() == 0 {
		return nil
	}
	return p.own().eachRun(ctx, func(r *ledger.Record, journal ledger.Digest) error {
		if p.isTarget(r.Line) && p.shared.Has(compact.KeyOf(journal)) {
			p.kept.Add(r.Line)
		}
		return nil
	})
}

func (p *plan) summarize() {
	e := &p.result
	e.Earlier = p.earlier.Slice()
	e.Later = p.later.Slice()
	e.Kept = p.kept.Slice()
	e.Journals = p.journals.Len()
	e.Bodies = p.bodies.Len()
	e.Orphans = p.orphanJournals.Len()
	e.Strays = p.strays.Len()
	for line := range p.damaged.All() {
		if !p.runs.Has(line) {
			e.Damaged = append(e.Damaged, line)
		}
	}
	if len(p.Where) > 0 {
		e.Unjournaled = p.unjournaled
		e.UnseenPaths = p.paths.Unseen()
		e.Artifacts = p.artifacts.holders()
		e.UnreadArtifacts = p.artifacts.unread()
	}
}

// listClaims finds the resumes of selected runs that have no record. Their claims are kept: they
// hold no more than a record does, and they stop a run from being resumed twice.
func (p *plan) listClaims(ctx context.Context) error {
	err := p.store.EachMark(ctx, marks.ClaimPrefix, func(name string) error {
		paused, _ := ledger.ParseDigest(strings.TrimPrefix(name, marks.ClaimPrefix)) // zero is no record's hash
		if p.origins.Has(compact.KeyOf(paused)) {
			return nil
		}
		u, ok, err := marks.ReadUnrecorded(ctx, p.store, name)
		if err != nil || !ok || !p.isTarget(u.Resumes) {
			return err
		}
		// In a shared store the line may be another log's.
		stored, err := p.own().Record(ctx, u.Resumes)
		if err == nil && stored.Hash == paused {
			p.result.Claims = append(p.result.Claims, u)
		}
		return err
	})
	slices.SortFunc(p.result.Claims, func(a, b marks.Unrecorded) int { return strings.Compare(a.Mark, b.Mark) })
	return err
}
