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

// copiedMark lists, one name a line, the marks that copies have made in a place. Only those may a later
// copy remove. Any other is of a run that was made there, and may be the only trace of its writes.
const copiedMark = "copied"

// listMarks leaves out those that do not go with a copy.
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

func (c *copier) copyMarks(ctx context.Context, from, to ledger.MarkStore) error {
	present, err := c.listMarks(ctx, to)
	if err != nil {
		return writing(err)
	}
	names, err := c.listMarks(ctx, from)
	if err != nil {
		return err
	}
	list, err := to.ReadMark(ctx, copiedMark)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writing(err)
	}
	var copied []string
	for name := range strings.FieldsSeq(string(list)) {
		if has(names, name) {
			copied = append(copied, name)
		} else if has(present, name) { // its run was under way then, and has ended since
			if err := to.Unmark(ctx, name); err != nil {
				return writing(err)
			}
		}
	}
	lacking := slices.DeleteFunc(names, func(name string) bool { return has(present, name) })
	if now := strings.Join(slices.Compact(slices.Sorted(slices.Values(slices.Concat(copied, lacking)))), "\n"); now != string(list) {
		if err := to.SetMark(ctx, copiedMark, []byte(now)); err != nil {
			return writing(err)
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
			return writing(err)
		}
		c.report.Marks++
	}
	return nil
}
