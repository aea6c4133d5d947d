package replay

import (
	"container/heap"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A job is an operation that is to be sent.
type job struct {
	op     *recording.Operation
	target route.Target // of op's request
	class  Class        // Read or Write
	// skippedWrite is the seq of a write before it that was not sent, or 0.
	skippedWrite int
	// inFlight is set while the book knows that the request is being replayed.
	inFlight *answer.Request

	// holds is the keys that later jobs may need. If there are any, done is closed when the job ends.
	holds []string
	done  chan struct{}
	// awaits has the done channel of each earlier job that holds a key which this one needs.
	awaits []chan struct{}

	weight int
	next   *job // on the same recorded connection
}

// windowBytes bounds the memory of the jobs that have been read and not finished.
const windowBytes = 8 << 20

// A schedule hands out jobs: always the earliest one whose recorded connection has no earlier job left.
// So a single worker gets them in recorded order, and the job that another awaits is always handed out first.
type schedule struct {
	mu      sync.Mutex
	room    sync.Cond       // signalled when the window has room for more jobs
	ready   sync.Cond       // signalled when there is a job to hand out
	heads   jobHeap         // the first job of each connection, unless a worker has it
	tails   map[int64]*job  // the last job of each connection
	holders map[string]*job // the last job to hold each key
	weight  int             // of the unfinished jobs, in bytes
	closed  bool
}

func newSchedule() *schedule {
	s := &schedule{tails: map[int64]*job{}, holders: map[string]*job{}}
	s.room.L = &s.mu
	s.ready.L = &s.mu
	return s
}

// add waits for room in the window, and adds j. For each key in needs, j will await the last job that holds it.
func (s *schedule) add(j *job, needs []string) {
	// A body is held twice: in its line, and decoded.
	j.weight = 512 + 2*j.op.Weight()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.weight > windowBytes {
		s.room.Wait()
	}
	s.weight += j.weight
	for _, key := range needs {
		if earlier := s.holders[key]; earlier != nil {
			j.awaits = append(j.awaits, earlier.done)
		}
	}
	if len(j.holds) > 0 {
		j.done = make(chan struct{})
	}
	for _, key := range j.holds {
		s.holders[key] = j
	}
	if tail := s.tails[j.op.Connection]; tail != nil {
		tail.next = j
	} else {
		heap.Push(&s.heads, j)
		s.ready.Signal()
	}
	s.tails[j.op.Connection] = j
}

// close says that no more jobs will be added.
func (s *schedule) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.ready.Broadcast()
}

// next ends the job that a worker has finished, if any, and waits for its next. It returns nil at the end.
func (s *schedule) next(finished *job) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if finished != nil {
		s.finish(finished)
	}
	for len(s.heads) == 0 {
		if s.closed {
			return nil // each job that is left follows one that a worker has
		}
		s.ready.Wait()
	}
	return heap.Pop(&s.heads).(*job)
}

func (s *schedule) finish(j *job) {
	if j.next != nil {
		heap.Push(&s.heads, j.next)
	} else {
		delete(s.tails, j.op.Connection)
	}
	if j.done != nil {
		close(j.done)
	}
	for _, key := range j.holds {
		if s.holders[key] == j {
			delete(s.holders, key)
		}
	}
	// Waking the reader after each job would cost more than the job, so it waits for an eighth of the window.
	s.weight -= j.weight
	if s.weight <= windowBytes*7/8 {
		s.room.Signal()
	}
}

// jobHeap implements heap.Interface, with the earliest job first.
type jobHeap []*job

func (h jobHeap) Len() int           { return len(h) }
func (h jobHeap) Less(i, j int) bool { return h[i].op.Seq < h[j].op.Seq }
func (h jobHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobHeap) Push(x any)        { *h = append(*h, x.(*job)) }

func (h *jobHeap) Pop() any {
	old := *h
	last := len(old) - 1
	j := old[last]
	old[last] = nil
	*h = old[:last]
	return j
}
