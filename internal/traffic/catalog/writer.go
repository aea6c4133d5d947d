package catalog

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto"
)

const (
	// queueBytes bounds the operations that wait to be stored.
	queueBytes = 16 << 20
	// wakeBytes is the amount in the queue at which the storing goroutine is woken before its next tick.
	wakeBytes = 128 << 10
	// An operation from largeWeight up takes long to store on any disk, so it waits
	// largeTimeoutFactor times as long.
	largeWeight        = 2 << 20
	largeTimeoutFactor = 10

	flushEvery = 50 * time.Millisecond
	syncEvery  = time.Second
)

var errStalled = errors.New("the disk is not keeping up")

// Writer redacts operations and appends them to a recording. What it is given
// survives a kill within a tenth of a second, and a power cut within about one.
//
// Add only queues an operation, so that traffic never waits for redaction or the disk. One goroutine takes the whole
// queue at a time, redacts each operation and appends it. This is the only way into a recording, so no source of
// traffic can store a secret by forgetting to redact.
type Writer struct {
	Name   string
	Header recording.Header

	opts     Options
	dir      *directory
	redactor *redact.Redactor
	out      *appender
	warn     sync.Once

	wake, quit chan struct{}
	workers    sync.WaitGroup

	mu    sync.Mutex
	queue []*recording.Operation
	// Large operations have a budget of their own, so that one does not hold up the rest.
	small, large budget
	emptied      chan struct{} // closed when the queue is next emptied
	closed       bool
	added        int
	dropped      int
}

// budget is a share of the queue.
type budget struct {
	used    int
	stalled bool // a wait for room has timed out
}

func newWriter(opts Options, dir *directory, redactor *redact.Redactor, out *appender) *Writer {
	w := &Writer{
		Name:     dir.name,
		Header:   opts.Header,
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
	weight := op.Weight()
	share := &w.small
	timeout := w.opts.StallTimeout
	if weight >= largeWeight {
		share = &w.large
		timeout *= largeTimeoutFactor
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for share.used >= queueBytes && !w.closed && !share.stalled {
		w.waitForRoom(share, timeout)
	}
	switch {
	case w.closed:
		return
	case share.stalled:
		w.dropped++
	default:
		w.queue = append(w.queue, op)
		share.used += weight
		if share.used >= wakeBytes && share.used-weight < wakeBytes {
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
	w.added++
}

// waitForRoom is called with mu held, which it releases while it waits.
func (w *Writer) waitForRoom(share *budget, timeout time.Duration) {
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
		w.report(errStalled)
		w.mu.Lock()
		share.stalled = share.used >= queueBytes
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
		w.warn.Do(func() { w.opts.OnFailure(err) })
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
		for i, op := range batch {
			w.store(op)
			batch[i] = nil
		}
		if flush {
			w.out.flush()
		}
		if w.out.failure != nil {
			w.report(w.out.failure)
		}
	}
}

// takeQueue returns the queued operations, and gives the queue the memory of spare.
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

func (w *Writer) store(op *recording.Operation) {
	if op.Weight() >= largeWeight {
		w.out.flush() // so that what is buffered does not wait for it
	}
	exchange, ok := op.Exchange.(proto.Exchange)
	if !ok {
		w.out.refuse(fmt.Errorf("an operation with the ability %q cannot be redacted", op.Ability()))
		return
	}
	if w.out.failure == nil {
		exchange.Redact(w.redactor)
		w.redactEnvelope(op)
	}
	w.out.add(op)
}

func (w *Writer) redactEnvelope(op *recording.Operation) {
	if op.Reason != "" {
		op.Reason = w.redactor.Text(op.Reason)
	}
	if at := strings.LastIndexByte(op.Destination, '@'); at >= 0 {
		scheme, _, _ := strings.Cut(op.Destination, ":")
		op.Destination = scheme + "://" + op.Destination[at+1:]
	}
}

// syncLoop has its own goroutine, so that a slow sync holds nothing up. The file
// remembers a failure, and the next write reports it.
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

// Ending is what only the recorder knows when it stops.
type Ending struct {
	Bypassed []string // see [recording.Summary]
	Lost     int      // operations that never reached Add
	CutShort bool     // its source may have had more, so a recording that it was to overwrite stays
}

// Finish stores what is left, closes the recording and appends its record to
// the audit log. With an error, the summary still says what was stored and lost,
// and what was stored can be opened.
func (w *Writer) Finish(end Ending) (recording.Summary, error) {
	w.stop()
	defer w.dir.release()
	s := w.out
	s.summary.Lost += w.dropped + end.Lost
	s.summary.Bypassed = end.Bypassed
	if w.dropped > 0 {
		s.fail(errStalled)
	}
	var lost error
	if s.failure != nil {
		lost = fmt.Errorf("%d of %d operations were lost: %w",
			s.summary.Lost, s.summary.Lost+s.summary.Operations(), s.failure)
	}
	if err := errors.Join(s.end(), s.file.Close()); err != nil {
		err = fmt.Errorf("the recording could not be finished and is marked as interrupted: %w", err)
		return s.summary, errors.Join(lost, err)
	}
	rec := auditRecord{
		ID:      w.Header.ID,
		SHA256:  recording.Digest(s.hash.Sum(nil)).String(),
		Name:    w.Name,
		Created: w.Header.Created,
		Source:  w.Header.Source,
		Bytes:   s.size,
		Summary: s.summary,
	}
	if err := w.dir.catalog.appendAuditRecord(rec); err != nil {
		err = fmt.Errorf("the recording has no record in the audit log and will replay as unchecked: %w", err)
		return s.summary, errors.Join(lost, err)
	}
	if lost != nil || end.CutShort || s.summary.States[recording.Complete] == 0 {
		return s.summary, lost
	}
	return s.summary, w.dir.removeReplaced()
}

// UnusedPaths lists, after Finish, the redaction paths that named nothing.
func (w *Writer) UnusedPaths() []string { return w.redactor.Unused() }

// Discard removes the recording, and restores one that it was to overwrite.
func (w *Writer) Discard() error {
	w.stop()
	return errors.Join(w.out.file.Close(), w.dir.abandon())
}
