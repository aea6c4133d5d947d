package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// plan is what an erasure is to remove, decided from a survey.
type plan struct {
	*survey
	mayBeShared bool // a journal that no record names may be another log's
	result      Result

	runs    compact.Lines // that go, without those that an earlier record lists
	earlier compact.Lines // that are picked, and that an earlier record lists
	kept    compact.Lines // those of both whose journals stay
	// along has the origins of the runs that only go along with another, and for the report that run's line.
	along compact.Map[int64]

	journals       compact.Set       // that go and have records
	orphanJournals compact.Set       // that go
	bodies         compact.Map[bool] // that go; true if a picked run has it, and not only one that was erased earlier
	keptBodies     compact.Map[keeper]
	soundBodies    compact.Set
	shared         compact.Set // what result.Shared lists
	bodiesUnknown  bool        // a journal that stays could not be read
}

// decide takes the survey and makes the plan.
func (p *plan) decide(ctx context.Context, snapshot walker) error {
	if err := p.take(ctx, snapshot, p.mayBeShared); err != nil {
		return err
	}
	p.journals, p.leftover = p.leftover, compact.Set{}
	if err := p.planRuns(ctx); err != nil {
		return err
	}
	p.picked = compact.Set{}
	for place := 1; place < len(p.logs); place++ {
		if err := p.keepOtherLog(ctx, place); err != nil {
			return fmt.Errorf("%s: %w", p.logs[place], err)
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
		p.strays = compact.Set{} // they may be those bodies
	}
	if err := p.findKept(ctx); err != nil {
		return err
	}
	p.summarize()
	return nil
}

// isTarget reports whether the run at a line is picked, by itself or along with another.
func (p *plan) isTarget(line int64) bool { return p.runs.Has(line) || p.earlier.Has(line) }

// planRuns finds all runs with a picked origin, and what the others need.
func (p *plan) planRuns(ctx context.Context) error {
	w := p.newInspector()
	return p.own().eachRun(ctx, func(r *ledger.Record, journal ledger.Digest) error {
		resumes, _ := r.Digest("resumes")
		origin := p.origin(journal, resumes)
		picked, erased := p.picked.Has(origin), p.isErased(r.Line)
		switch {
		case picked && erased:
			p.earlier.Add(r.Line)
		case picked && r.Line <= p.head:
			p.runs.Add(r.Line)
			if !p.pickedLines.Has(r.Line) {
				p.along.Put(origin, 0)
			}
		case picked:
			p.later.Add(r.Line)
		}
		going := erased || p.runs.Has(r.Line)
		by, needed := p.needed.Get(compact.KeyOf(journal))
		switch {
		case !going:
			p.keepJournal(journal, keeperAt(0, r.Line), picked)
			p.bodiesUnknown = p.bodiesUnknown || p.damaged.Has(r.Line)
		case !p.gone.Has(r.Line):
			if !erased { // or else it is there already
				p.journals.Add(compact.KeyOf(journal))
			}
			if needed {
				p.keepJournal(journal, by, picked)
			}
		}
		if !p.withParts.Has(r.Line) {
			return nil
		}
		err := w.openRun(ctx, r)
		switch {
		case err == nil && going:
			err = p.dropParts(ctx, w)
		case err == nil:
			p.keepParts(w, keeperAt(0, r.Line))
		default:
			err = fmt.Errorf("line %d: %w", r.Line, err)
		}
		return err
	})
}

// keepOtherLog keeps all that the runs of another log have, unless that log has erased them.
func (p *plan) keepOtherLog(ctx context.Context, place int) error {
	l, w := p.logs[place], p.newInspector()
	return l.eachRun(ctx, func(r *ledger.Record, journalHash ledger.Digest) error {
		if l.erased.Lists(r.Line) {
			return nil
		}
		p.keepJournal(journalHash, keeperAt(place, r.Line), true)
		err := w.openRun(ctx, r)
		if err == nil {
			l.used = true
			p.keepParts(w, keeperAt(place, r.Line))
			var holds bool
			holds, err = w.holds(ctx)
			if holds {
				l.holding.Add(r.Line)
			}
		}
		if journal.FailsVerification(err) { // that is for its own verification to report
			p.bodiesUnknown = true
			return nil
		}
		return err
	})
}

func (p *plan) keepJournal(journal ledger.Digest, by keeper, report bool) {
	if p.journals.Delete(compact.KeyOf(journal)) && report {
		p.share(journal, by)
	}
}

func (p *plan) share(hash ledger.Digest, by keeper) {
	if p.shared.Add(compact.KeyOf(hash)) {
		p.result.Shared = append(p.result.Shared, SharedAttachment{hash, int64(by / maxLogs), p.logName(int(by % maxLogs))})
	}
}

// logName is empty for the log that is erased from.
func (p *plan) logName(place int) string {
	if place == 0 {
		return ""
	}
	return p.logs[place].String()
}

// keepParts keeps the bodies and the marker of the run that w has open.
func (p *plan) keepParts(w *inspector, by keeper) {
	if m := p.markers[w.journal.Header.Marker]; m != nil {
		m.recorded, m.going = true, false
	}
	for _, body := range w.bodies {
		key := compact.KeyOf(body)
		p.strays.Delete(key)
		if !p.keptBodies.Has(key) {
			p.keptBodies.Put(key, by)
		}
		if report, _ := p.bodies.Get(key); p.bodies.Delete(key) && report {
			p.share(body, by)
		}
	}
}

// dropParts dooms the bodies and the marker of the run that w has open. No erasure may hide damage, so it reads them first.
func (p *plan) dropParts(ctx context.Context, w *inspector) error {
	line := w.record.Line
	if m := p.markers[w.journal.Header.Marker]; m != nil && !m.recorded {
		m.recorded, m.going = true, true
	}
	for _, body := range w.bodies {
		p.dropBody(body, p.isTarget(line))
		if !p.runs.Has(line) || p.soundBodies.Has(compact.KeyOf(body)) {
			continue
		}
		switch _, err := w.bodyStore.Get(ctx, body); {
		case err == nil:
			p.soundBodies.Add(compact.KeyOf(body))
		case journal.FailsVerification(err):
			p.damaged.Add(line)
			p.noteDamage(line, fmt.Errorf("a body: %w", err))
		default:
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return nil
}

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
		p.share(body, by)
	}
}

func (p *plan) planOrphans() {
	for _, o := range p.orphans {
		if !o.picked {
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
			m.going = true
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
	e.Earlier, e.Later, e.Kept = p.earlier.Slice(), p.later.Slice(), p.kept.Slice()
	e.Journals, e.Bodies, e.Orphans, e.Strays = p.journals.Len(), p.bodies.Len(), p.orphanJournals.Len(), p.strays.Len()
	for line := range p.damaged.All() {
		if !p.runs.Has(line) {
			e.Damaged = append(e.Damaged, line)
		}
	}
	if len(p.Where) > 0 {
		e.Unjournaled, e.UnseenPaths = p.unjournaled, p.paths.Unseen()
	}
}

// listClaims finds the resumes of picked runs that have no record. Their claims stay: they
// hold no more than a record does, and keep a run from being resumed twice.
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
		record, err := p.own().Record(ctx, u.Resumes)
		if err == nil && record.Hash == paused {
			p.result.Claims = append(p.result.Claims, u)
		}
		return err
	})
	slices.SortFunc(p.result.Claims, func(a, b marks.Unrecorded) int { return strings.Compare(a.Mark, b.Mark) })
	return err
}
