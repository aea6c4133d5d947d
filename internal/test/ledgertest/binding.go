package ledgertest

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/reprise/reprise/ledger"
)

func ownMarks(t *testing.T, open OpenLog) {
	ctx := t.Context()
	marks := open.with(t, writing).Marks()
	other := open.with(t, writing).Marks()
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

// seenRecords checks that a writer appends only if the log still has the record in Options.Seen, however many
// records others have appended since.
func seenRecords(t *testing.T, open OpenLog) {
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

// binding binds one store to a log, to an earlier state of that log, and to another log.
func binding(t *testing.T, open, openEarlier, openOther OpenLog) {
	ctx := t.Context()
	store, err := ledger.OpenDir(ctx, t.TempDir(), writing)
	must(t, err)
	defer store.Close()
	l := open.with(t, writing)
	other := openOther.with(t, writing)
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
	wantError(t, "reusing line 4", err, ledger.ErrCut)
}
