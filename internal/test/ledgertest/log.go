// Package ledgertest is the one test suite that every back end of a log and of
// a store must pass. Start with [Log] and [Store].
package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
)

// OpenLog opens the same log each time it is called, as another process would.
type OpenLog func(context.Context, ledger.Options) (*ledger.Log, error)

// Log runs the suite. fresh returns the function that opens a log that does not exist yet.
func Log(t *testing.T, fresh func(*testing.T) OpenLog) {
	for name, test := range map[string]func(*testing.T, OpenLog){
		"absent":        absentLog,
		"exact bytes":   exactBytes,
		"ranges":        ranges,
		"many writers":  manyWriters,
		"conditional":   conditional,
		"refusals":      refusals,
		"copy":          func(t *testing.T, open OpenLog) { copyRecords(t, open, fresh(t)) },
		"own marks":     ownMarks,
		"seen records":  seenRecords,
		"binding":       func(t *testing.T, open OpenLog) { binding(t, open, fresh(t), fresh(t)) },
		"keys":          keys,
		"snapshot":      snapshot,
		"large records": largeRecords,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var writing = ledger.Options{Write: true, Now: func() time.Time { return time.Unix(1700000000, 0) }}

func (open OpenLog) with(t *testing.T, opts ledger.Options) *ledger.Log {
	t.Helper()
	l, err := open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func numbered(from, to int) []ledger.Draft {
	var drafts []ledger.Draft
	for n := from; n <= to; n++ {
		drafts = append(drafts, ledger.Draft{Kind: "test", Members: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	return drafts
}

func records(t *testing.T, l *ledger.Log, opts ledger.ScanOptions) []ledger.Record {
	t.Helper()
	var all []ledger.Record
	summary, err := l.Scan(t.Context(), opts, func(batch []ledger.Record) error {
		for i := range batch {
			all = append(all, batch[i].Clone())
		}
		return nil
	})
	must(t, err)
	if n := len(all); summary.Records != int64(n) || summary.Torn != 0 || n > 0 && summary.Head != all[n-1].Position {
		t.Errorf("the summary of %d records is %+v", n, summary)
	}
	return all
}

func absentLog(t *testing.T, open OpenLog) {
	for _, opts := range []ledger.Options{{}, {Write: true, MustExist: true}, {}} {
		_, err := open(t.Context(), opts)
		wantError(t, fmt.Sprintf("opening with %+v", opts), err, fs.ErrNotExist)
	}
	open.with(t, writing)
	l := open.with(t, ledger.Options{})
	head, err := l.Head(t.Context())
	if err != nil || head != (ledger.Position{}) || len(records(t, l, ledger.ScanOptions{})) != 0 {
		t.Errorf("a new log has the head %v (%v)", head, err)
	}
}

func exactBytes(t *testing.T, open OpenLog) {
	l := open.with(t, writing)
	positions, err := l.Append(t.Context(),
		ledger.Draft{Kind: "empty"},
		ledger.Draft{
			Kind:    `a "kind"`,
			Members: []byte(`{"a":"\u0000é\\","g":9007199254740993,"l":[{"b":0.1}],"s":null,"z":true}`),
		},
	)
	must(t, err)
	first := `{"format":1,"kind":"empty","prev_sha256":null,"timestamp":1700000000}`
	second := `{"a":"\u0000é\\","format":1,"g":9007199254740993,"kind":"a \"kind\"","l":[{"b":0.1}],"prev_sha256":"` +
		ledger.Sum([]byte(first)).String() + `","s":null,"timestamp":1700000000,"z":true}`
	got := records(t, open.with(t, ledger.Options{}), ledger.ScanOptions{})
	if len(got) != 2 {
		t.Fatalf("read %d records, want 2", len(got))
	}
	for i, want := range []string{first, second} {
		at := ledger.Position{Line: int64(i + 1), Hash: ledger.Sum([]byte(want))}
		if string(got[i].Raw) != want || got[i].Position != at || positions[i] != at {
			t.Errorf("appended at %v, read at %v\n got %s\nwant %s", positions[i], got[i].Position, got[i].Raw, want)
		}
	}
}

func ranges(t *testing.T, open OpenLog) {
	const n = 9000
	l := open.with(t, writing)
	positions, err := l.Append(t.Context(), numbered(1, n)...)
	must(t, err)
	for _, r := range [][2]int64{
		{0, 0},
		{1, 1},
		{2, 2},
		{0, 7},
		{8200, 0},
		{4096, 4099},
		{4098, 4098},
		{n, 0},
		{n - 1, n + 5},
		{n + 1, 0},
		{n + 9, 0},
	} {
		first, last := min(max(r[0], 1), n+1), min(r[1], n)
		if last == 0 {
			last = n
		}
		var got []ledger.Position
		for _, record := range records(t, l, ledger.ScanOptions{From: r[0], To: r[1]}) {
			got = append(got, record.Position)
		}
		if !slices.Equal(got, positions[first-1:last]) {
			t.Errorf("lines %d to %d gave %d records, want %d to %d", r[0], r[1], len(got), first, last)
		}
	}
	for _, line := range []int64{1, 2, 5000, n} {
		byLine, err := l.Record(t.Context(), line)
		must(t, err)
		byHash, err := l.Find(t.Context(), positions[line-1].Hash)
		must(t, err)
		if string(byLine.Member("n")) != fmt.Sprint(line) || byHash.Line != line {
			t.Errorf("line %d is %s, and its hash is at %d", line, byLine.Raw, byHash.Line)
		}
	}
	for _, line := range []int64{-1, 0, n + 1, n + 2, 1<<63 - 1} {
		_, err := l.Record(t.Context(), line)
		wantError(t, fmt.Sprint("line ", line), err, ledger.ErrNoRecord)
	}
	_, err = l.Find(t.Context(), ledger.Sum(nil))
	wantError(t, "an unknown hash", err, ledger.ErrNoRecord)
}

func manyWriters(t *testing.T, open OpenLog) {
	const handles, callers, calls = 3, 4, 8
	var acknowledged sync.Map
	var wg sync.WaitGroup
	for h := range handles {
		wg.Go(func() {
			l, err := open(t.Context(), writing)
			if err != nil {
				t.Error(err)
				return
			}
			defer l.Close()
			var calling sync.WaitGroup
			for c := range callers {
				calling.Go(func() {
					for i := range calls {
						n := 2 * ((h*callers+c)*calls + i)
						at, err := l.Append(t.Context(), numbered(n, n+1)...)
						if err != nil || at[1].Line != at[0].Line+1 {
							t.Errorf("appended at %v: %v", at, err)
							return
						}
						acknowledged.Store(at[0], fmt.Sprint(n))
						acknowledged.Store(at[1], fmt.Sprint(n+1))
					}
				})
			}
			calling.Wait()
		})
	}
	wg.Wait()
	got := records(t, open.with(t, ledger.Options{}), ledger.ScanOptions{})
	if len(got) != 2*handles*callers*calls {
		t.Errorf("read %d records, want %d", len(got), 2*handles*callers*calls)
	}
	for _, r := range got {
		if want, _ := acknowledged.Load(r.Position); want != string(r.Member("n")) {
			t.Errorf("line %d is %s, but was acknowledged for %v", r.Line, r.Raw, want)
		}
	}
}

func conditional(t *testing.T, open OpenLog) {
	logs := []*ledger.Log{open.with(t, writing), open.with(t, writing)}
	var head ledger.Position
	for round := range int64(3) {
		var wins atomic.Int32
		var wg sync.WaitGroup
		for i := range 6 {
			wg.Go(func() {
				if _, err := logs[i%2].AppendAfter(t.Context(), head.Hash, numbered(i, i)...); err == nil {
					wins.Add(1)
				} else {
					wantError(t, "a loser", err, ledger.ErrHeadMoved)
				}
			})
		}
		wg.Wait()
		var err error
		if head, err = logs[0].Head(t.Context()); err != nil || wins.Load() != 1 || head.Line != round+1 {
			t.Fatalf("round %d had %d winners and left the head at %v (%v)", round, wins.Load(), head, err)
		}
	}
}

func refusals(t *testing.T, open OpenLog) {
	l := open.with(t, writing)
	for _, members := range []string{
		`[]`,
		`{"b":1,"a":2}`,
		`{"a": 1}`,
		"{\"a\":1}\n",
		`{"a":1.0}`,
		`{"kind":"x"}`,
		`{"prev_sha256":null}`,
		`{"a":"` + "\xff" + `"}`,
	} {
		_, err := l.Append(t.Context(), numbered(1, 1)[0], ledger.Draft{Kind: "test", Members: []byte(members)})
		if err == nil {
			t.Errorf("the members %q were accepted", members)
		}
	}
	if _, err := l.Append(t.Context(), ledger.Draft{}); err == nil {
		t.Error("a draft with no kind was accepted")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := l.Append(cancelled, numbered(1, 1)...)
	wantError(t, "a cancelled append", err, context.Canceled)
	_, err = l.Scan(cancelled, ledger.ScanOptions{}, nil)
	wantError(t, "a cancelled scan", err, context.Canceled)
	reader := open.with(t, ledger.Options{})
	_, err = reader.Append(t.Context(), numbered(1, 1)...)
	wantError(t, "appending as a reader", err, ledger.ErrReadOnly)
	must(t, l.Close())
	_, err = l.Append(t.Context(), numbered(1, 1)...)
	wantError(t, "appending after Close", err, fs.ErrClosed)
	if got := records(t, reader, ledger.ScanOptions{}); len(got) != 0 {
		t.Errorf("refused appends left %d records", len(got))
	}
}

func copyRecords(t *testing.T, openFrom, openTo OpenLog) {
	from := openFrom.with(t, writing)
	to := openTo.with(t, ledger.Options{Write: true})
	_, err := from.Append(t.Context(), numbered(1, 5)...)
	must(t, err)
	all := records(t, from, ledger.ScanOptions{})
	wantError(t, "a copy that skips the start", to.AppendRecords(t.Context(), all[1:]), ledger.ErrHeadMoved)
	if _, ok := errors.AsType[*ledger.BrokenError](to.AppendRecords(t.Context(), []ledger.Record{all[0], all[2]})); !ok {
		t.Error("a copy with a gap was not refused as broken")
	}
	must(t, to.AppendRecords(t.Context(), all[:2]))
	wantError(t, "a copy made twice", to.AppendRecords(t.Context(), all[:2]), ledger.ErrHeadMoved)
	must(t, to.AppendRecords(t.Context(), all[2:]))
	if got := records(t, to, ledger.ScanOptions{}); len(got) != 5 || got[4].Position != all[4].Position {
		t.Errorf("the copy has %d records and does not end like the original", len(got))
	}
}

// snapshot appends from inside a scan, which must neither wait for it nor see it.
func snapshot(t *testing.T, open OpenLog) {
	const n = 6000
	l := open.with(t, writing)
	_, err := l.Append(t.Context(), numbered(1, n)...)
	must(t, err)
	summary, err := l.Scan(t.Context(), ledger.ScanOptions{}, func([]ledger.Record) error {
		_, err := l.Append(t.Context(), numbered(0, 0)...)
		return err
	})
	if err != nil || summary.Records != n {
		t.Errorf("scanned %d records (%v), want %d", summary.Records, err, n)
	}
}

func largeRecords(t *testing.T, open OpenLog) {
	text := `"` + strings.Repeat("long ", 300_000) + `"`
	for range 2 {
		_, err := open.with(t, writing).Append(t.Context(), numbered(1, 1)[0], ledger.Draft{
			Kind:    "test",
			Members: []byte(`{"text":` + text + `}`),
		})
		must(t, err)
	}
	got := records(t, open.with(t, ledger.Options{}), ledger.ScanOptions{})
	if len(got) != 4 || string(got[1].Member("text")) != text || string(got[3].Member("text")) != text {
		t.Errorf("read %d records, or not the text that was written", len(got))
	}
}
