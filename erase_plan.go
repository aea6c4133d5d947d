package reprise

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/ledger"
)

// erasurePlan is what an erasure is to remove.
type erasurePlan struct {
	Erasure
	journals   []ledger.Digest // those that have records
	dependents []ledger.Digest // bodies, orphans and strays
	marks      []string
}

type planner struct {
	*survey
	plan erasurePlan

	going map[int64]bool          // the lines of the runs that are erased, now or earlier
	kept  map[ledger.Digest]int64 // what they have that must stay, and the line that needs it
}

func planErasure(ctx context.Context, log *ledger.Log, store ledger.Store, opts *EraseOptions) (erasurePlan, error) {
	s, err := takeSurvey(ctx, log, store, opts)
	if err != nil {
		return erasurePlan{}, err
	}
	p := &planner{survey: s, going: map[int64]bool{}, kept: map[ledger.Digest]int64{}}
	p.pickOrphans()
	if err := p.listRuns(ctx); err != nil {
		return erasurePlan{}, err
	}
	if s.damage != nil && !opts.DespiteDamage {
		return erasurePlan{}, s.damage
	}
	p.listAttachments()
	if err := p.listMarks(ctx); err != nil {
		return erasurePlan{}, err
	}
	for i, where := range opts.Where {
		if p.plan.Unjournaled = s.unjournaled; s.anySeen.Load() && !s.pathSeen[i].Load() {
			p.plan.UnseenPaths = append(p.plan.UnseenPaths, where.pathText())
		}
	}
	return p.plan, nil
}

// pickOrphans picks those that hold a picked input. One that a Where picked takes the run that it resumes along.
func (p *planner) pickOrphans() {
	for _, o := range p.orphans {
		if !o.picked {
			continue
		}
		p.inputs[o.input] = true
		if origin, resumes := p.origins[o.resumes]; resumes && p.picked[origin] == nil {
			p.picked[origin] = &surveyedRun{}
		}
	}
	for i := range p.orphans {
		o := &p.orphans[i]
		o.picked = p.AllOrphans || p.inputs[o.input] || p.picked[p.origin(o.journal, o.resumes)] != nil
	}
}

// surveyed returns what is known of the run at a line. Of most runs that is nothing.
func (p *planner) surveyed(line int64) surveyedRun {
	if i, ok := slices.BinarySearchFunc(p.runs, line, func(r surveyedRun, line int64) int { return cmp.Compare(r.line, line) }); ok {
		return p.runs[i]
	}
	return surveyedRun{}
}

// listRuns finds all runs with a picked origin, and the other runs whose journals would go with them.
func (p *planner) listRuns(ctx context.Context) error {
	atRisk := map[ledger.Digest]bool{}
	for _, run := range p.runs {
		if p.erased.by[run.line] != 0 {
			p.going[run.line], atRisk[run.journal] = true, true
		}
		for _, body := range run.bodies {
			atRisk[body] = true
		}
	}
	archive, record := NewArchive(p.store.NewReader()), new(Record)
	_, err := p.log.Scan(ctx, ledger.ScanOptions{To: p.head}, func(records []ledger.Record) error {
		for i := range records {
			r := &records[i]
			journal, ok := r.Digest("journal_sha256")
			if !ok || !r.IsKind(KindRun) {
				continue
			}
			resumes, _ := r.Digest("resumes")
			switch picked := p.picked[p.origin(journal, resumes)]; {
			case picked == nil && atRisk[journal] && !p.going[r.Line]:
				p.kept[journal] = r.Line
			case picked == nil:
			case p.going[r.Line]:
				p.plan.Earlier = append(p.plan.Earlier, r.Line)
			default:
				_ = record.Read(r) // the survey has read it
				if err := p.listRun(ctx, archive, record, picked); err != nil {
					return fmt.Errorf("line %d: %w", r.Line, err)
				}
			}
		}
		return nil
	})
	return err
}

func (p *planner) listRun(ctx context.Context, archive *Archive, r *Record, picked *surveyedRun) error {
	known := p.surveyed(r.Line)
	run := ErasedRun{Line: r.Line, RuleID: r.RuleID, RuleVersion: r.RuleVersion, Labels: r.Labels, Salted: r.Salted, Damaged: known.fault != nil}
	if !known.picked && picked.journal == r.Journal {
		run.SharesWith = picked.line
	} else if !known.picked {
		run.ResumedWith = picked.line
	}
	if known.bodies != nil {
		if _, err := archive.Journal(ctx, r); isDisproof(err) {
			run.Damaged = true
			p.noteDamage(r.Line, err)
		} else if err != nil {
			return err
		}
	}
	if p.going[r.Line] = true; !known.gone {
		p.plan.journals = append(p.plan.journals, r.Journal)
	}
	p.plan.Runs = append(p.plan.Runs, run)
	return nil
}

func (p *planner) listAttachments() {
	plan := &p.plan
	var bodies, orphans []ledger.Digest
	for _, run := range p.runs {
		if !p.going[run.line] {
			for _, body := range run.bodies {
				p.kept[body] = cmp.Or(p.kept[body], run.line)
			}
			if run.fault != nil {
				plan.Damaged = append(plan.Damaged, run.line)
			}
		} else if !run.gone && p.kept[run.journal] == 0 { // or else a later run has stored it again
			plan.journals, bodies = append(plan.journals, run.journal), append(bodies, run.bodies...)
		}
	}
	strays := map[ledger.Digest]bool{}
	for _, hash := range p.strays {
		strays[hash] = true
	}
	for _, o := range p.orphans {
		if o.picked {
			orphans, bodies = append(orphans, o.journal), append(bodies, o.bodies...)
		} else {
			plan.OtherOrphans++
		}
		for _, body := range o.bodies {
			delete(strays, body)
		}
	}
	if plan.Damaged != nil {
		clear(strays) // they may be the bodies of those runs
	}
	plan.journals, bodies, orphans = p.removable(plan.journals), p.removable(bodies), p.removable(orphans)
	stray := p.removable(slices.Collect(maps.Keys(strays)))
	plan.dependents = slices.Concat(bodies, orphans, stray)
	plan.Journals, plan.Bodies, plan.Orphans, plan.Strays = len(plan.journals), len(bodies), len(orphans), len(stray)
}

// removable returns, once each, those of some attachments that nothing else needs.
func (p *planner) removable(hashes []ledger.Digest) []ledger.Digest {
	slices.SortFunc(hashes, func(a, b ledger.Digest) int { return slices.Compare(a[:], b[:]) })
	return slices.DeleteFunc(slices.Compact(hashes), func(hash ledger.Digest) bool {
		line := cmp.Or(p.kept[hash], p.needed[hash])
		if line != 0 {
			p.plan.Shared = append(p.plan.Shared, SharedAttachment{hash, line})
		}
		return line != 0
	})
}

// listMarks picks markers. Claims stay: they hold no more than a record does, and keep a run from being resumed twice.
func (p *planner) listMarks(ctx context.Context) error {
	recorded, orphaned := map[string]bool{}, map[string]bool{}
	for _, run := range p.runs {
		if recorded[run.marker] = true; p.going[run.line] && p.marks[run.marker] {
			p.plan.marks = append(p.plan.marks, run.marker)
		}
	}
	for _, o := range p.orphans {
		orphaned[o.marker] = o.picked
	}
	for _, name := range slices.Sorted(maps.Keys(p.marks)) {
		paused, isClaim := strings.CutPrefix(name, claimPrefix)
		if isClaim && !p.isOpenClaim(paused) || !isClaim && (recorded[name] || !strings.HasPrefix(name, markerPrefix)) {
			continue
		}
		switch u, ok, err := readMark(ctx, p.store, name); {
		case err != nil:
			return err
		case ok && isClaim:
			p.plan.Claims = append(p.plan.Claims, u)
		case ok && (orphaned[name] || p.inputs[u.Input]):
			p.plan.marks, p.plan.Markers = append(p.plan.marks, name), append(p.plan.Markers, u)
		}
	}
	return nil
}

// isOpenClaim reports whether a hash is that of a picked, paused run that no record resumes.
func (p *planner) isOpenClaim(text string) bool {
	hash, _ := ledger.ParseDigest(text)
	origin, paused := p.origins[hash]
	return paused && p.picked[origin] != nil && !p.resumed[hash]
}
