package catalog

import (
	"sync"
	"time"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// queueBytes bounds the operations that wait to be stored.
	queueBytes = 16 << 20
	// spoolBytes bounds the memory of large bodies, from their first byte until it is their turn to be stored.
	spoolBytes = 8 << 20
	// wakeBytes is the amount in the queue at which the storing goroutine is woken before its next tick.
	wakeBytes = 128 << 10
	// An operation of largeWeight or more is slow to store on any disk, so Add waits largeTimeoutFactor times as long
	// for it.
	largeWeight        = 2 << 20
	largeTimeoutFactor = 10
	// maxOverflow is how many large operations are queued without room once the wait for it has timed out. They wait on
	// the disk, and on a busy machine the delay is as likely to be redaction as a stall.
	maxOverflow = 64
	// An operation of sweepWeight or more may leave much garbage, since gzip can grow a thousandfold.
	sweepWeight = 32 << 10

	flushEvery = 50 * time.Millisecond
	syncEvery  = time.Second
)

var errStalled = spool.ErrStalled

// A Writer redacts operations and appends them to a recording. It is the only way into a recording, so no source of
// traffic can store a secret by forgetting to redact. An operation survives a kill about a tenth of a second after Add,
// and a power cut after about one second.
//
// Add only puts the operation in a queue, so traffic does not normally wait for redaction or the disk. One goroutine
// takes the whole queue at a time, redacts each operation and appends it. A second goroutine syncs the file.
//
// The queue is bounded by memory. When it is full, Add blocks, and that backpressure slows the source: an import reads
// more slowly, and a relay delays its clients. A live service must not hang because a disk has, so after
// [Options.StallTimeout] Add drops operations and counts them, until the queue is next emptied.
//
// Large bodies share [Writer.Budget] while they arrive and while they wait. Redaction needs a body whole, so the
// storing goroutine loads them, one operation at a time. Memory is therefore bounded by the largest operation, however
// many are in progress.
//
// A failure never leaves a recording that looks complete. If a write fails, the file is truncated to its last whole
// line, and that operation and all later ones are counted as lost. Finish puts the number lost in the summary line, so
// a replay cannot pass. If the process is killed or the summary cannot be written, the recording opens as interrupted
// and has no record in the audit log.
type Writer struct {
	Name   string
	Header recording.Header
	// Budget is for the source of the operations to give to its decoders. Its files are in the recording's directory,
	// because the temporary directory is often in memory.
	Budget *spool.Budget

	opts       Options
	dir        *directory
	redactor   *redact.Redactor
	out        *appender
	reportOnce sync.Once

	wake, quit chan struct{}
	workers    sync.WaitGroup

	mu    sync.Mutex
	queue []*recording.Operation
	// Large operations have a budget of their own, so that one of them cannot block the small ones.
	small, large budget
	emptied      chan struct{} // closed when the queue is next emptied
	closed       bool
	added        int
	dropped      int
}

// A budget counts the memory that one size of operation uses in the queue.
type budget struct {
	used     int
	stalled  bool // a wait for room has timed out
	overflow int  // operations that were queued since then
}

func newWriter(opts Options, dir *directory, redactor *redact.Redactor, out *appender) *Writer {
	w := &Writer{
		Name:     dir.name,
		Header:   opts.Header,
		Budget:   spool.NewBudget(spoolBytes, dir.path, opts.StallTimeout*largeTimeoutFactor),
		opts:     opts,
		dir:      dir,
		redactor: redactor,
		out:      out,
		wake:     make(chan struct{}, 1),
		quit:     make(chan struct{}),
		emptied:  make(chan struct{}),
	}
	w.workers.Go(w.storeLoop)
	w.workers.Go(w.syncLoop)
	return w
}

// Add takes ownership of op, whose exchange must be a [proto.Exchange]. Operations are stored in the order of these
// calls. Add is quick unless the disk has fallen behind, and is safe for concurrent use. Failures are counted and
// reported by Finish, after which operations are ignored.
func (w *Writer) Add(op *recording.Operation) {
	if dropped := w.enqueue(op); dropped {
		w.report(errStalled)
	}
}

func (w *Writer) enqueue(op *recording.Operation) (dropped bool) {
	weight := op.Weight()
	room := &w.small
	timeout := w.opts.StallTimeout
	if weight >= largeWeight {
		room = &w.large
		timeout *= largeTimeoutFactor
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for room.used >= queueBytes && !w.closed && !room.stalled {
		w.waitForRoom(room, timeout)
	}
	if room.stalled {
		room.overflow++
		dropped = room == &w.small || room.overflow > maxOverflow
	}
	switch {
	case w.closed:
		release(op)
		return false
	case dropped:
		release(op)
		w.dropped++
	default:
		w.queue = append(w.queue, op)
		room.used += weight
		if room.used >= wakeBytes && room.used-weight < wakeBytes {
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
	w.added++
	return dropped
}

// waitForRoom is called with mu held, which it releases while it waits.
func (w *Writer) waitForRoom(room *budget, timeout time.Duration) {
	var giveUp <-chan time.Time
	if timeout > 0 {
		giveUp = time.After(timeout)
	}
	emptied := w.emptied
	w.mu.Unlock()
	select {
	case <-emptied:
		w.mu.Lock()
	case <-giveUp:
		w.mu.Lock()
		room.stalled = room.used >= queueBytes
	}
}

// Added returns how many operations Add has been given.
func (w *Writer) Added() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.added
}

func (w *Writer) report(err error) {
	if w.opts.OnFailure != nil {
		w.reportOnce.Do(func() { w.opts.OnFailure(err) })
	}
}

func (w *Writer) storeLoop() {
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	var batch []*recording.Operation
	for last := false; !last; {
		flush := true
		select {
		case <-w.wake:
			flush = false
		case <-tick.C:
		case <-w.quit:
			last = true
		}
		batch = w.takeQueue(batch)
		for i := range batch {
			if batch[i].Weight() < sweepWeight {
				w.loadAndStore(&batch[i])
			} else {
				heap.Sweep(func() { w.loadAndStore(&batch[i]) })
			}
		}
		if flush {
			w.out.flush()
		}
		if w.out.failure != nil {
			w.Budget.Stop(w.out.failure)
			w.report(w.out.failure)
		}
	}
}

// loadAndStore stores the operation in a slot of a batch, and empties the slot so that it becomes garbage.
func (w *Writer) loadAndStore(slot **recording.Operation) {
	w.load(*slot)
	w.store(*slot)
	*slot = nil
}

// load brings op's spooled bodies into memory. If it cannot, the recording fails, so that op is counted as lost.
func (w *Writer) load(op *recording.Operation) {
	exchange, ok := op.Exchange.(proto.Spooled)
	if !ok {
		return
	}
	defer exchange.Release()
	if w.out.failure != nil {
		return
	}
	if err := exchange.Load(); err != nil {
		w.out.flush()
		w.out.fail(err)
	}
}

// release drops the spooled bodies of an operation that will not be stored.
func release(op *recording.Operation) {
	if exchange, ok := op.Exchange.(proto.Spooled); ok {
		exchange.Release()
	}
}

// takeQueue returns the queued operations, and reuses spare for the new queue.
func (w *Writer) takeQueue(spare []*recording.Operation) []*recording.Operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch := w.queue
	w.queue = spare[:0]
	w.small = budget{}
	w.large = budget{}
	close(w.emptied)
	w.emptied = make(chan struct{})
	return batch
}

// syncLoop has its own goroutine, so that a slow sync does not delay writes. The file remembers a failure, and the next
// write reports it.
func (w *Writer) syncLoop() {
	tick := time.NewTicker(syncEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = w.out.file.Sync()
		case <-w.quit:
			return
		}
	}
}

func (w *Writer) stop() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	close(w.quit)
	w.workers.Wait()
}
