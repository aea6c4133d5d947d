package reassembly

import (
	"container/heap"
	"time"

	"github.com/reprise/reprise/internal/recording"
)

// maxOrdered bounds the memory of operations that wait their turn.
const maxOrdered = 16 << 20

// order holds operations back while a connection that waits for a packet may
// still give an earlier one. Replay follows this order, so a write must not
// fall behind the read that saw it.
type order struct {
	emit   func(*recording.Operation)
	held   turns
	weight int
	added  int64
}

type turn struct {
	op     *recording.Operation
	end    time.Time
	number int64
}

func (o *order) add(op *recording.Operation) {
	o.added++
	o.weight += op.Weight()
	heap.Push(&o.held, turn{op, op.Start.Add(op.Duration), o.added})
	for o.weight > maxOrdered {
		o.emitFirst()
	}
}

func (o *order) emitFirst() {
	op := o.held[0].op
	heap.Pop(&o.held)
	o.weight -= op.Weight()
	o.emit(op)
}

func (o *order) emitBefore(horizon time.Time) {
	for len(o.held) > 0 && o.held[0].end.Before(horizon) {
		o.emitFirst()
	}
}

func (o *order) flush() {
	for len(o.held) > 0 {
		o.emitFirst()
	}
}

// turns is a heap, with the operation that ended first on top.
type turns []turn

func (t turns) Len() int      { return len(t) }
func (t turns) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *turns) Push(x any)   { *t = append(*t, x.(turn)) }

func (t turns) Less(i, j int) bool {
	return t[i].end.Before(t[j].end) || t[i].end.Equal(t[j].end) && t[i].number < t[j].number
}

func (t *turns) Pop() any {
	last := len(*t) - 1
	(*t)[last], *t = turn{}, (*t)[:last]
	return nil
}
