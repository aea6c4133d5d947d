package har

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
)

// A sorter emits a file's operations in the order in which they began.
type sorter interface {
	// add takes the entry at an index of the file. op is nil if the entry is set aside.
	add(index int, op *recording.Operation) error
	end() error
}

// A knownOrder sorts a file whose order is known from an earlier pass. It holds only the entries that come early.
type knownOrder struct {
	emit      func(*recording.Operation)
	remaining []position
	early     map[int]*recording.Operation
}

type position struct {
	began int64 // Unix microseconds
	index int
}

func readOrder(ctx context.Context, in io.Reader, emit func(*recording.Operation)) (*knownOrder, error) {
	t := &knownOrder{emit: emit, early: map[int]*recording.Operation{}}
	type startOnly struct {
		Started string `json:"startedDateTime"`
	}
	err := entries(ctx, in, new(string), func(index int, e *startOnly) error {
		at, err := parseTime(e.Started)
		t.remaining = append(t.remaining, position{at.UnixMicro(), index})
		return err
	})
	slices.SortFunc(t.remaining, func(a, b position) int {
		return cmp.Or(cmp.Compare(a.began, b.began), a.index-b.index)
	})
	return t, err
}

func (t *knownOrder) add(index int, op *recording.Operation) error {
	t.early[index] = op
	for len(t.remaining) > 0 {
		next := t.remaining[0].index
		op, arrived := t.early[next]
		if !arrived {
			break
		}
		if op != nil {
			t.emit(op)
		}
		delete(t.early, next)
		t.remaining = t.remaining[1:]
	}
	return nil
}

func (t *knownOrder) end() error {
	if len(t.remaining)+len(t.early) > 0 {
		return errors.New("the file changed while it was being read")
	}
	return nil
}

const windowBytes = 64 << 20

// A window sorts a file that can be read only once. When it is full, it emits the earlier half of what it holds.
type window struct {
	emit          func(*recording.Operation)
	limit, weight int
	held          []*recording.Operation
	lastEmitted   time.Time // the start of the last operation emitted
}

func (w *window) add(_ int, op *recording.Operation) error {
	if op == nil {
		return nil
	}
	if op.Start.Before(w.lastEmitted) {
		return errors.New("it is too far out of order to be sorted from a pipe\nhint: import the file by its name")
	}
	w.held = append(w.held, op)
	w.weight += op.Weight()
	if w.weight > w.limit {
		w.release(w.limit / 2)
	}
	return nil
}

func (w *window) release(keep int) {
	slices.SortStableFunc(w.held, func(a, b *recording.Operation) int { return a.Start.Compare(b.Start) })
	n := 0
	for ; w.weight > keep; n++ {
		w.weight -= w.held[n].Weight()
		w.lastEmitted = w.held[n].Start
		w.emit(w.held[n])
	}
	w.held = slices.Delete(w.held, 0, n)
}

func (w *window) end() error {
	w.release(0)
	return nil
}
