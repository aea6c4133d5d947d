package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// checkedRun is the result of checking one run's attachments.
type checkedRun struct {
	state  runs.State
	marker string // that its journal names
}

// journalWorkers returns the check of each run's artifact and journal.
func (v *verifier) journalWorkers(ctx context.Context) func() ledger.Worker {
	q := runs.Query{Log: v.log, Store: v.Store, Depth: runs.WithArtifact}
	return runs.Workers(ctx, q, func() runs.Handler[checkedRun] {
		return runs.Handler[checkedRun]{Examine: checkRun, Emit: v.countRun}
	})
}

func checkRun(run *runs.Run) (checked checkedRun, emit bool, err error) {
	checked.state = run.State
	switch run.State {
	case runs.NotRun:
		return checked, false, nil
	case runs.NoJournal, runs.Erased, runs.Unexplained, runs.UnknownRuntime:
		return checked, true, nil
	case runs.Available:
		if err := CheckEnding(&run.Record, run.Contents.Journal); err != nil {
			return checked, false, err
		}
		checked.marker = run.Contents.Header.Marker
		return checked, true, nil
	default:
		return checked, false, run.Err
	}
}

// CheckEnding returns an error that matches [journal.ErrBadJournal] unless a run's output ends as its record says.
func CheckEnding(run *record.Record, j *journal.Journal) error {
	stored := journal.EndingOf(j.Output)
	if recorded := run.Ending(); stored != recorded {
		return journal.Mismatchf("its output has the outcome %s, but the record says %s", stored, recorded)
	}
	return nil
}

func (v *verifier) countRun(line *ledger.Record, run *checkedRun) error {
	switch run.state {
	case runs.Available:
		v.result.Journals++
	case runs.NoJournal:
		v.result.Unjournaled++
	case runs.Erased:
		v.result.Erased++
	case runs.Unexplained:
		v.result.Unexplained++
	case runs.UnknownRuntime:
		v.result.UnknownRuntime++
	default:
		return fmt.Errorf("line %d: unexpected state %v of a run", line.Line, run.state)
	}
	if run.marker != "" {
		delete(v.unrecorded, run.marker)
	}
	return nil
}

// checkResumes checks that each resumption follows its pause, and is the only one. It also notes erasure records.
func (v *verifier) checkResumes(lines []ledger.Record) error {
	for i := range lines {
		line := &lines[i]
		v.hasErasure = v.hasErasure || line.IsKind(record.KindErasure)
		if resumes, ok := line.Digest("resumes"); ok {
			if !v.paused[resumes] {
				err := errors.New("it resumes a run that is not paused earlier in the log, or that was resumed before")
				return &runs.VerifyError{Line: line.Line, Err: err}
			}
			delete(v.paused, resumes)
			delete(v.unrecorded, marks.ClaimName(resumes))
		}
		if string(line.Member("paused")) == "true" {
			v.paused[line.Hash] = true
		}
	}
	return nil
}
