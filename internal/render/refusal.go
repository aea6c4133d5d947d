package render

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/text"
)

// ErrorMessage returns the message of err for a terminal. If it refuses an input at several paths, each gets a line.
func ErrorMessage(err error) string {
	misfit, ok := errors.AsType[*types.Misfit](err)
	if !ok || len(misfit.Problems) < 2 {
		return err.Error()
	}
	var list strings.Builder
	for _, p := range misfit.Problems {
		fmt.Fprintf(&list, "\n  %s", text.Escape(p.Path+" "+p.Message))
	}
	if misfit.More > 0 {
		fmt.Fprintf(&list, "\n  and %d more", misfit.More)
	}
	return strings.Replace(err.Error(), " "+misfit.Error(), list.String(), 1)
}

// A refusal is the members that --json has for an input that does not fit, as the problems of "reprise serve" do.
type refusal struct {
	Errors []types.Problem `json:"errors"`
	More   int             `json:"more_errors,omitzero"`
}

// SummarizeRefusal sets the report's summary to the paths at which an input was refused, if err is such a refusal.
func (r *JSONReport) SummarizeRefusal(err error) error {
	misfit, ok := errors.AsType[*types.Misfit](err)
	if !ok {
		return nil
	}
	return r.Summarize(refusal{misfit.Problems, misfit.More})
}
