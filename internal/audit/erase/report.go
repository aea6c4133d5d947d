package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// report lists the runs and then the holders. It reads the log again, to avoid keeping them all in memory.
func (p *plan) report(ctx context.Context) error {
	reportRun, reportHolder := p.Report, p.ReportHolder
	if reportRun == nil {
		reportRun = func(run ErasedRun) error {
			p.result.Runs = append(p.result.Runs, run)
			return nil
		}
	}
	if reportHolder == nil {
		reportHolder = func(h Holder) error {
			p.result.Holders = append(p.result.Holders, h)
			return nil
		}
	}
	countHolder := func(h Holder) error {
		if h.Likely {
			p.result.likelyHolders++
		}
		return reportHolder(h)
	}
	if err := p.reportRuns(ctx, reportRun); err != nil {
		return err
	}
	for logIndex := range p.logs {
		if err := p.reportHoldingRuns(ctx, logIndex, countHolder); err != nil {
			return err
		}
	}
	return p.reportUnrecordedHolders(countHolder)
}

func (p *plan) reportRuns(ctx context.Context, report func(ErasedRun) error) error {
	if p.runs.IsEmpty() {
		return nil
	}
	if err := p.findSelectedRelatives(ctx); err != nil {
		return err
	}
	var r record.Record
	return p.own().eachRun(ctx, func(line *ledger.Record, _ ledger.Digest) error {
		if !p.runs.Has(line.Line) {
			return nil
		}
		if err := r.Read(line); err != nil {
			return &runs.VerifyError{Line: line.Line, Err: err}
		}
		run := ErasedRun{
			Line:        r.Line,
			RuleID:      r.RuleID,
			RuleVersion: r.RuleVersion,
			Labels:      r.Labels,
			Salted:      r.Salted,
			Damaged:     p.damaged.Has(r.Line),
		}
		if !p.selectedLines.Has(r.Line) {
			// Two runs with one origin have one journal unless either resumes a run.
			with, _ := p.related.Get(p.origin(r.Journal, r.Resumes))
			if r.Resumes.IsZero() && !p.selectedResumes.Has(with) {
				run.SharesWith = with
			} else {
				run.ResumedWith = with
			}
		}
		return report(run)
	})
}

// findSelectedRelatives fills in p.related with the first selected run of each origin.
func (p *plan) findSelectedRelatives(ctx context.Context) error {
	if p.related.Len() == 0 {
		return nil
	}
	return p.own().eachRun(ctx, func(r *ledger.Record, journal ledger.Digest) error {
		resumes, _ := record.ResumesOf(r)
		origin := p.origin(journal, resumes)
		if first, wanted := p.related.Get(origin); wanted && first == 0 && p.selectedLines.Has(r.Line) {
			p.related.Put(origin, r.Line)
		}
		return nil
	})
}

func (p *plan) reportHoldingRuns(ctx context.Context, logIndex int, report func(Holder) error) error {
	l := p.logs[logIndex]
	if l.containingValues.IsEmpty() {
		return nil
	}
	w := p.newInspector()
	return l.eachRun(ctx, func(r *ledger.Record, _ ledger.Digest) error {
		if !l.containingValues.Has(r.Line) || logIndex == 0 && (p.runs.Has(r.Line) || p.later.Has(r.Line)) {
			return nil
		}
		var found []hit
		err := w.openRun(ctx, r)
		if err == nil {
			found, err = w.find(ctx)
		}
		if runs.Diagnose(ctx, l.Log, p.store, r.Line, err).State == runs.Erased {
			return nil
		}
		if err != nil {
			return fmt.Errorf("line %d of %s: %w", r.Line, l, err)
		}
		h := p.search.describe(found)
		h.Log = p.logName(logIndex)
		h.Line = r.Line
		return report(h)
	})
}

func (p *plan) reportUnrecordedHolders(report func(Holder) error) error {
	for _, o := range p.orphans {
		if o.selected || o.found == nil {
			continue
		}
		h := p.search.describe(o.found)
		h.Orphan = o.journal
		if err := report(h); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.markers)) {
		m := p.markers[name]
		if m.toRemove || m.recorded || m.CanonicalInput == nil {
			continue
		}
		found, _ := p.search.inJournal(m.CanonicalInput, nil, nil, nil) // it has no bodies to read
		if found == nil {
			continue
		}
		h := p.search.describe(found)
		h.Marker = name
		if err := report(h); err != nil {
			return err
		}
	}
	return nil
}
