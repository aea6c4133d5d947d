package cli

import (
	"context"
	"errors"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
)

// showCase prints a run as a case for "reprise evidence".
func (a *app) showCase(ctx context.Context, r *archivedRun) error {
	if r.record != nil && !record.RuntimeOf(r.record).HasArtifact {
		return errors.New("only a rule's run can be a case")
	}
	journal, err := r.journal(ctx)
	if err != nil {
		return err
	}
	c, err := release.CaseOf(r.record, journal)
	if err != nil {
		return outcome.Exit(outcome.ExitVerifyFailed, err)
	}
	if isTerminal(a.stderr) {
		a.notef("the case holds the run's real input and answers; take out what is personal before it goes into Git")
	}
	return a.printJSONText(c.JSON())
}
