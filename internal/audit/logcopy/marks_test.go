package logcopy_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
)

func TestOnlyCopiedMarksAreRemovedFromTheDestination(t *testing.T) {
	ctx, from, to := t.Context(), open(t, t.TempDir()), open(t, t.TempDir())
	record(t, from, "run-ending", 0, 0)
	_, err := logcopy.Copy(ctx, from, to, nil)
	must(t, errors.Join(err, from.Store.Unmark(ctx, "run-ending"), to.Store.Mark(ctx, "run-killed-here", nil)))
	_, err = logcopy.Copy(ctx, from, to, nil)
	must(t, err)
	left, err := ledger.ListMarks(ctx, to.Store, "run-")
	if err != nil || !slices.Equal(left, []string{"run-killed-here"}) {
		t.Errorf("left %q, %v", left, err)
	}
}

func TestWithoutAnswersLeavesKeptAnswersBehind(t *testing.T) {
	ctx := t.Context()
	source := audittest.NewSite(t)
	source.Journal = nil // so that the answer is kept in a mark
	program := audittest.Governed(audittest.Greet)
	const input = `{"name":"anna"}`
	_, err := source.Once(ctx, program, input)
	must(t, err)

	for withoutAnswers, want := range map[bool]int{false: 1, true: 0} {
		destination := audittest.NewSite(t)
		destination.Journal = nil
		from := logcopy.Side{Log: source.Log, WithoutAnswers: withoutAnswers}
		report, err := logcopy.Copy(ctx, from, logcopy.Side{Log: destination.Log}, nil)
		must(t, err)
		answers, err := ledger.ListMarks(ctx, destination.Log.Marks(), "answer-")
		must(t, err)
		if report.Records != 1 || len(answers) != want {
			t.Errorf("WithoutAnswers %t: copied %d records and the answers %q", withoutAnswers, report.Records, answers)
		}

		// Either way the destination knows the key, and must not decide again.
		var retry *reprise.Result
		retry, err = destination.Once(ctx, program, input)
		if withoutAnswers && !errors.Is(err, ledger.ErrMissing) {
			t.Errorf("a retry without its answer gave %+v, %v", retry, err)
		}
		if !withoutAnswers && (err != nil || retry.Earlier == nil || string(retry.Response) != `"anna"`) {
			t.Errorf("a retry with its answer gave %+v, %v", retry, err)
		}
	}
}
