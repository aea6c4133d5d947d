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
	add(index int, op *recording.Operation) error
	end() error
}

// A timetable is the order of a file that has been read once already.
type timetable struct {
	emit  func(*recording.Operation)
	turns []turn
	early map[int]*recording.Operation
}

type turn struct {
	began int64 // Unix microseconds
	index int
}

func learnOrder(ctx context.Context, in io.Reader, emit func(*recording.Operation)) (*timetable, error) {
	t := &timetable{emit: emit, early: map[int]*recording.Operation{}}
	err := entries(ctx, in, func(index int, e *struct {
		Started string `json:"startedDateTime"`
	}) error {
		at, err := parseTime(e.Started)
		t.turns = append(t.turns, turn{at.UnixMicro(), index})
		return err
	})
	slices.SortFunc(t.turns, func(a, b turn) int { return cmp.Or(cmp.Compare(a.began, b.began), a.index-b.index) })
	return t, err
}

func (t *timetable) add(index int, op *recording.Operation) error {
	for t.early[index] = op; len(t.turns) > 0 && t.early[t.turns[0].index] != nil; t.turns = t.turns[1:] {
		t.emit(t.early[t.turns[0].index])
		delete(t.early, t.turns[0].index)
	}
	return nil
}

func (t *timetable) end() error {
	if len(t.turns)+len(t.early) > 0 {
		return errors.New("the file changed while it was being read")
	}
	return nil
}

const windowBytes = 64 << 20

// A window sorts what can be read only once. When it is full, the earlier half goes out.
type window struct {
	emit          func(*recording.Operation)
	limit, weight int
	held          []*recording.Operation
	passed        time.Time // when the last one to go out began
}

func (w *window) add(_ int, op *recording.Operation) error {
	if op.Start.Before(w.passed) {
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
		w.weight, w.passed = w.weight-w.held[n].Weight(), w.held[n].Start
		w.emit(w.held[n])
	}
	w.held = slices.Delete(w.held, 0, n)
}

func (w *window) end() error {
	w.release(0)
	return nil
}
