package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

func (v *verifier) readAllMarks(ctx context.Context) error {
	err := v.readMarks(ctx, v.log.Marks())
	v.result.MarksDenied = errors.Is(err, fs.ErrPermission)
	if err != nil && !v.result.MarksDenied {
		return err
	}
	if v.Store == nil {
		return nil
	}
	if err := v.readMarks(ctx, v.Store); err != nil {
		return err
	}
	v.mayBeShared, err = marks.MayBeShared(ctx, v.Store)
	return err
}

func (v *verifier) readMarks(ctx context.Context, place ledger.MarkStore) error {
	names, err := marks.ListUnrecorded(ctx, place)
	if err != nil {
		return err
	}
	for _, name := range names {
		v.unrecorded[name] = place
	}
	heads, err := marks.ReadHeads(ctx, place)
	v.heads = append(v.heads, heads)
	return err
}

// checkMarks verifies a batch against any head that lies within it, and drops the markers that its records name.
func (v *verifier) checkMarks(lines []ledger.Record) error {
	if lines[0].Line == 1 {
		v.id = lines[0].Hash
	}
	hashInBatch := func(line int64) (ledger.Digest, bool) {
		if i := line - lines[0].Line; 0 <= i && i < int64(len(lines)) {
			return lines[i].Hash, true
		}
		return ledger.Digest{}, false
	}
	for _, heads := range v.heads {
		if found := heads.Judge(v.id, hashInBatch); found.State == marks.Rewritten {
			err := fmt.Errorf("it is not the record that %s saw there: "+
				"the log was changed, or cut and written again", heads.Place)
			return &runs.VerifyError{Line: found.Seen.Line, Err: err}
		}
	}
	for i := 0; i < len(lines) && len(v.unrecorded) > 0; i++ {
		delete(v.unrecorded, strings.Trim(string(lines[i].Member("marker")), `"`))
	}
	return nil
}

// judgeHeads follows the scan, and notes a log that is cut short or a store that is another log's.
func (v *verifier) judgeHeads() {
	// The scan has compared the hashes, so only the log's length matters here.
	inLog := func(line int64) (ledger.Digest, bool) { return ledger.Digest{}, line <= v.result.Head.Line }
	var found marks.Finding
	for _, heads := range v.heads {
		found = heads.Judge(v.id, inLog)
		if found.State == marks.CutShort || found.State == marks.Emptied {
			v.result.Reached = max(v.result.Reached, found.Seen.Line)
		}
	}
	// The last finding is the store's. A log that shared it before it was bound is not listed until its next write.
	v.result.OtherLog = v.Store != nil && found.State == marks.OtherLog && !v.mayBeShared
}

// findUnrecorded reads the marks that no record named. One that has since been removed
// belonged to a run that ended during the scan.
func (v *verifier) findUnrecorded(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(v.unrecorded)) {
		u, ok, err := marks.ReadUnrecorded(ctx, v.unrecorded[name], name)
		if err != nil {
			return err
		}
		if ok {
			v.result.Unrecorded = append(v.result.Unrecorded, u)
		}
	}
	return nil
}
