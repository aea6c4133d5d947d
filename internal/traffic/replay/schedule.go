package replay

import (
	"container/heap"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A job is an operation that is to be sent.
type job struct {
	op     *recording.Operation
	target route.Target // of op's request
	route  string       // its method and route, as a baseline names them
	class  Class
	writes bool
	// skippedWrite is the seq of a write before it that was not sent, or 0.
	skippedWrite int
	// calls is set if the replay answers the service's calls.
	calls *answer.Request
	// statements is set if it observes a forwarded database.
	statements *observe.Request

	// followsReads is true if it may need what an earlier read gave, or change what that read sees.
	followsReads bool
	// conflicts has a key for each of its calls that another job's could be mistaken for. If there are any, done is
	// closed when the job ends, and awaits has the done channel of the last earlier job with each.
	conflicts []string
	done      chan struct{}
	awaits    []chan struct{}

	interval
	order        int // in which the jobs were added
	weight       int
	next         *job // on the same recorded connection
	older, newer *job // among the unfinished jobs
}

// windowBytes bounds the memory of the jobs that have been read and not finished.
const windowBytes = 8 << 20

// A schedule hands out jobs: always the earliest one whose recorded connection has no earlier job left. So a single
// worker gets them in recorded order, and the job that another awaits is always handed out first.
//
// It keeps the order that the recording shows between a write and any other request. If one had ended before the other
// began, the client may have waited for it, and so the replay does.
type schedule struct {
	mu      sync.Mutex
	room    sync.Cond       // signalled when the window has room for more jobs
	ready   sync.Cond       // signalled when there may be a job to hand out
	heads   jobHeap         // the first job of each connection, unless a worker has it
	tails   map[int64]*job  // the last job of each connection
	holders map[string]*job // the last job with each conflict key
	// oldest and newest are the ends of the list of unfinished jobs, of which writes counts the writes.
	oldest, newest *job
	writes         int
	weight         int // of the unfinished jobs, in bytes
	added          int
	closed         bool
}

func newSchedule() *schedule {
	s := &schedule{tails: map[int64]*job{}, holders: map[string]*job{}}
	s.room.L = &s.mu
	s.ready.L = &s.mu
	return s
}

// add waits for room in the window, and adds j.
func (s *schedule) add(j *job) {
	// A body is held twice: in its line, and decoded.
	j.weight = 512 + 2*j.op.Weight()
	j.interval = intervalOf(j.op)
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.weight > windowBytes {
		s.room.Wait()
	}
	s.added++
	j.order = s.added
	s.weight += j.weight
	s.link(j)
	if len(j.conflicts) > 0 {
		j.done = make(chan struct{})
	}
	for _, key := range j.conflicts {
		if earlier := s.holders[key]; earlier != nil {
			j.awaits = append(j.awaits, earlier.done)
		}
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

func (s *schedule) link(j *job) {
	if j.writes {
		s.writes++
	}
	j.older = s.newest
	if s.newest != nil {
		s.newest.newer = j
	} else {
		s.oldest = j
	}
	s.newest = j
}

func (s *schedule) unlink(j *job) {
	if j.writes {
		s.writes--
	}
	if j.older != nil {
		j.older.newer = j.newer
	} else {
		s.oldest = j.newer
	}
	if j.newer != nil {
		j.newer.older = j.older
	} else {
		s.newest = j.older
	}
	j.older = nil
	j.newer = nil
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
	for !s.hasReady() {
		if s.closed && len(s.heads) == 0 {
			s.ready.Broadcast()
			return nil // each job that is left follows one that a worker has
		}
		s.ready.Wait()
	}
	j := heap.Pop(&s.heads).(*job)
	if s.hasReady() {
		s.ready.Signal()
	}
	return j
}

// hasReady reports whether the earliest job that no worker has may start.
func (s *schedule) hasReady() bool {
	if len(s.heads) == 0 {
		return false
	}
	j := s.heads[0]
	if s.writes == 0 && !j.followsReads {
		return true
	}
	for earlier := s.oldest; earlier != j; earlier = earlier.newer {
		if earlier.end <= j.start && (earlier.writes || j.followsReads) {
			return false
		}
	}
	return true
}

func (s *schedule) finish(j *job) {
	s.unlink(j)
	if j.next != nil {
		heap.Push(&s.heads, j.next)
	} else {
		delete(s.tails, j.op.Connection)
	}
	if j.done != nil {
		close(j.done)
	}
	for _, key := range j.conflicts {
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
func (h jobHeap) Less(i, j int) bool { return h[i].order < h[j].order }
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
