package ledgertest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
)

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
					line = taken.Line
					err = nil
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
	line, err := late.FindKey(keyed(7).Key)
	if err != nil || line != lines[7].Load() || len(records(t, late, ledger.ScanOptions{})) != count {
		t.Errorf("a new process finds key 7 at line %d (%v), not %d", line, err, lines[7].Load())
	}
	now.Add(2)
	_, err = late.Append(ctx, keyed(7))
	must(t, err)
	now.Add(2 * 3600)
	for n, want := range map[int]int64{7: count + 1, 8: 0} {
		if line, err := indexed().FindKey(keyed(n).Key); err != nil || line != want {
			t.Errorf("a day later key %d is at line %d (%v), want %d", n, line, err, want)
		}
	}
}
