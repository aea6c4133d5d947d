package logcopy

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/idempotency"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// copiedMark lists, one name a line, the marks that were copied to a destination. A later [Copy] may remove only
// those. Any other mark belongs to a run that was made there, and may be the only trace of its writes.
const copiedMark = "copied"

// listMarks returns the sorted names of the marks that can be copied.
func (c *copier) listMarks(ctx context.Context, place ledger.MarkStore) ([]string, error) {
	names, err := ledger.ListMarks(ctx, place, "")
	return slices.DeleteFunc(names, func(name string) bool {
		return name == copiedMark || marks.IsBinding(name) || c.from.WithoutAnswers && idempotency.IsAnswerMark(name)
	}), err
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// copyMarks copies the marks that the destination lacks, and removes the copied ones that the source no longer has.
func (c *copier) copyMarks(ctx context.Context, from, to ledger.MarkStore) error {
	present, err := c.listMarks(ctx, to)
	if err != nil {
		return atDestination(err)
	}
	names, err := c.listMarks(ctx, from)
	if err != nil {
		return err
	}
	list, err := to.ReadMark(ctx, copiedMark)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return atDestination(err)
	}
	var copied []string
	for name := range strings.FieldsSeq(string(list)) {
		if has(names, name) {
			copied = append(copied, name)
		} else if has(present, name) { // its run was in progress then, and has since ended
			if err := to.Unmark(ctx, name); err != nil {
				return atDestination(err)
			}
		}
	}
	lacking := slices.DeleteFunc(names, func(name string) bool { return has(present, name) })
	// List the marks before creating them, so that after an interruption none is mistaken for the destination's own.
	copied = append(copied, lacking...)
	slices.Sort(copied)
	if updated := strings.Join(slices.Compact(copied), "\n"); updated != string(list) {
		if err := to.SetMark(ctx, copiedMark, []byte(updated)); err != nil {
			return atDestination(err)
		}
	}
	for _, name := range lacking {
		value, err := from.ReadMark(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // its run has just ended
		} else if err != nil {
			return err
		}
		if err := to.Mark(ctx, name, value); err != nil {
			return atDestination(err)
		}
		c.report.Marks++
	}
	return nil
}
