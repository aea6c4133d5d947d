package reprise

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/ledger"
)

// A witness is what a store, or the log's own marks, remember of the logs that they serve.
type witness struct {
	marks ledger.MarkStore
	heads map[ledger.Digest]ledger.Position
}

func (v *verifier) readMarks(ctx context.Context, marks ledger.MarkStore) error {
	names, err := listUnrecorded(ctx, marks)
	if err != nil {
		return err
	}
	for _, name := range names {
		v.marks[name] = marks
	}
	heads, err := ledger.BoundLogs(ctx, marks)
	v.witnesses = append(v.witnesses, witness{marks, heads})
	return err
}

// checkMarks holds records against the heads that were seen, and strikes off the markers that they name.
func (v *verifier) checkMarks(lines []ledger.Record) error {
	if lines[0].Line == 1 {
		v.id = lines[0].Hash
	}
	for _, w := range v.witnesses {
		seen := w.heads[v.id]
		if i := seen.Line - lines[0].Line; 0 <= i && i < int64(len(lines)) && lines[i].Hash != seen.Hash {
			return &VerifyError{seen.Line, fmt.Errorf("it is not the record that %s saw there: the log was changed, or cut and written again", w.marks)}
		}
	}
	for i := 0; i < len(lines) && len(v.marks) > 0; i++ {
		delete(v.marks, strings.Trim(string(lines[i].Member("marker")), `"`))
	}
	return nil
}

// judgeWitnesses follows the scan.
func (v *verifier) judgeWitnesses() {
	for _, w := range v.witnesses {
		for id, seen := range w.heads {
			// An empty log has no first record to be known by.
			if (id == v.id || v.id.IsZero()) && seen.Line > v.result.Head.Line {
				v.result.Reached = max(v.result.Reached, seen.Line)
			}
		}
	}
	if v.Journal == nil || v.id.IsZero() {
		return
	}
	heads := v.witnesses[len(v.witnesses)-1].heads
	_, listed := heads[v.id]
	// A log that shared the store before it was bound is not listed until it is written again.
	v.result.OtherLog = len(heads) > 0 && !listed && !v.mayBeShared
}

func (v *verifier) findUnrecorded(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(v.marks)) {
		u, ok, err := readMark(ctx, v.marks[name], name)
		if err != nil {
			return err
		}
		if ok {
			v.result.Unrecorded = append(v.result.Unrecorded, u)
		}
	}
	return nil
}
