package ledgertest

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
)

func ownMarks(t *testing.T, open OpenLog) {
	ctx, marks, other := t.Context(), open.with(t, writing).Marks(), open.with(t, writing).Marks()
	must(t, marks.Mark(ctx, "a-1", nil))
	wantError(t, "marking twice", other.Mark(ctx, "a-1", nil), fs.ErrExist)
	for _, value := range []string{"a long value", "short"} {
		must(t, marks.SetMark(ctx, "a-2", []byte(value)))
		if got, err := other.ReadMark(ctx, "a-2"); err != nil || string(got) != value {
			t.Errorf("read %q (%v), want %q", got, err, value)
		}
	}
	must(t, marks.Mark(ctx, "b", []byte{0, 0xff}))
	reader := open.with(t, ledger.Options{}).Marks()
	if got, err := ledger.ListMarks(ctx, reader, "a-"); err != nil || !slices.Equal(got, []string{"a-1", "a-2"}) {
		t.Errorf("listed %q (%v)", got, err)
	}
	wantError(t, "marking as a reader", reader.Mark(ctx, "c", nil), ledger.ErrReadOnly)
	must(t, other.Unmark(ctx, "a-1"))
	_, err := marks.ReadMark(ctx, "a-1")
	wantError(t, "reading a removed mark", err, fs.ErrNotExist)
}

// sightings has each record of a log be the last that some writer saw, while others have appended since.
func sightings(t *testing.T, open OpenLog) {
	positions, err := open.with(t, writing).Append(t.Context(), numbered(1, 150)...)
	must(t, err)
	for _, line := range []int{1, 2, 40, 149, 150} {
		opts := writing
		opts.Seen = positions[line-1]
		must(t, open.with(t, opts).Check(t.Context()))
		opts.Seen.Hash[0]++
		_, err := open.with(t, opts).Append(t.Context(), numbered(0, 0)...)
		wantError(t, fmt.Sprint("appending after another line ", line), err, ledger.ErrCut)
	}
	opts := writing
	opts.Seen = ledger.Position{Line: 151, Hash: positions[149].Hash}
	wantError(t, "checking a log that is too short", open.with(t, opts).Check(t.Context()), ledger.ErrCut)
}

// binding has one store offered to a log, to an earlier state of it, and to another log.
func binding(t *testing.T, open, openEarlier, openOther OpenLog) {
	ctx := t.Context()
	store, err := ledger.OpenDir(ctx, t.TempDir(), writing)
	must(t, err)
	defer store.Close()
	l, other := open.with(t, writing), openOther.with(t, writing)
	must(t, errors.Join(l.Bind(ctx, store), other.Bind(ctx, store))) // while both are empty
	_, err = l.Append(ctx, numbered(1, 3)...)
	must(t, err)
	_, err = other.Append(ctx, numbered(7, 7)...)
	wantError(t, "appending to the log that came second", err, ledger.ErrOtherLog)

	earlier := openEarlier.with(t, writing)
	wantError(t, "binding an empty log", earlier.Bind(ctx, store), ledger.ErrOtherLog)
	all := records(t, l, ledger.ScanOptions{})
	must(t, earlier.AppendRecords(ctx, all[:2]))
	wantError(t, "binding a log that lacks its tail", earlier.Bind(ctx, store), ledger.ErrCut)
	must(t, earlier.AppendRecords(ctx, all[2:]))
	must(t, earlier.Bind(ctx, store))

	// The store tells a writer of records that it never saw itself.
	_, err = l.Append(ctx, numbered(4, 4)...)
	must(t, err)
	_, err = earlier.Append(ctx, numbered(5, 5)...)
	wantError(t, "giving out line 4 again", err, ledger.ErrCut)
}

func keyed(n int) ledger.Draft {
	key := ledger.Sum(fmt.Append(nil, n))
	return ledger.Draft{Kind: "test", Members: fmt.Appendf(nil, `{%q:"%s"}`, ledger.KeyMember, key), Key: key}
}

func keys(t *testing.T, open OpenLog) {
	ctx := t.Context()
	var now atomic.Int64
	opts := ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1700000000+now.Load(), 0) }}
	indexed := func() *ledger.Log {
		l := open.with(t, opts)
		must(t, l.IndexKeys(ctx, 24*time.Hour))
		return l
	}
	const count = 30
	var lines [count]atomic.Int64
	var racers sync.WaitGroup
	for _, l := range slices.Repeat([]*ledger.Log{indexed(), indexed()}, 3) {
		racers.Go(func() {
			for n := range count {
				var line int64
				at, err := l.Append(ctx, keyed(n))
				if taken, ok := errors.AsType[*ledger.DuplicateError](err); ok {
					line, err = taken.Line, nil
				} else if err == nil {
					line = at[0].Line
				}
				if first := lines[n].Swap(line); err != nil || first != 0 && first != line {
					t.Errorf("key %d is at lines %d and %d (%v)", n, first, line, err)
				}
			}
		})
	}
	racers.Wait()

	now.Store(24*3600 - 1)
	late := indexed()
	if line, err := late.FindKey(keyed(7).Key); err != nil || line != lines[7].Load() || len(records(t, late, ledger.ScanOptions{})) != count {
		t.Errorf("a new process finds key 7 at line %d (%v), not %d", line, err, lines[7].Load())
	}
	now.Add(2)
	_, err := late.Append(ctx, keyed(7))
	must(t, err)
	now.Add(2 * 3600)
	for n, want := range map[int]int64{7: count + 1, 8: 0} {
		if line, err := indexed().FindKey(keyed(n).Key); err != nil || line != want {
			t.Errorf("a day later key %d is at line %d (%v), want %d", n, line, err, want)
		}
	}
}
