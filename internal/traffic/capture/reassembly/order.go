package reassembly

import (
	"container/heap"
	"time"

	"github.com/reprise/reprise/internal/recording"
)

// maxOrdered bounds the memory of the operations that are held back.
const maxOrdered = 16 << 20

// order holds operations back while a connection that is waiting for a packet may still emit an earlier one. Replay
// follows this order, so a write must not come after a read that saw its result.
type order struct {
	emit   func(*recording.Operation)
	held   heldHeap
	weight int
	added  int64
}

type heldOp struct {
	op     *recording.Operation
	end    time.Time
	number int64
}

func (o *order) add(op *recording.Operation) {
	o.added++
	o.weight += op.Weight()
	heap.Push(&o.held, heldOp{op: op, end: op.Start.Add(op.Duration), number: o.added})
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

// heldHeap is a heap, with the operation that ended first on top.
type heldHeap []heldOp

func (t heldHeap) Len() int      { return len(t) }
func (t heldHeap) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *heldHeap) Push(x any)   { *t = append(*t, x.(heldOp)) }

func (t heldHeap) Less(i, j int) bool {
	return t[i].end.Before(t[j].end) || t[i].end.Equal(t[j].end) && t[i].number < t[j].number
}

func (t *heldHeap) Pop() any {
	last := len(*t) - 1
	(*t)[last] = heldOp{}
	*t = (*t)[:last]
	return nil
}
