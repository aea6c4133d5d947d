package recording

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
)

const (
	// queueBytes bounds the operations that wait to be stored.
	queueBytes = 16 << 20
	// wakeBytes of them are worth waking the storing goroutine for, ahead of its tick.
	wakeBytes = 128 << 10
	// An operation from largeWeight up takes long to store on any disk, so it waits
	// largePatience times as long.
	largeWeight   = 2 << 20
	largePatience = 10

	flushEvery = 50 * time.Millisecond
	syncEvery  = time.Second
)

var errStalled = errors.New("the disk is not keeping up")

// Writer redacts operations and appends them to a recording. What it is given
// survives a kill within a tenth of a second, and a power cut within about one.
type Writer struct {
	Name   string
	Header Header

	opts     Options
	home     *home
	redactor *redact.Redactor
	store    *store
	warn     sync.Once

	wake, quit chan struct{}
	workers    sync.WaitGroup

	mu    sync.Mutex
	queue []*Operation
	// Large operations have a budget of their own, so that one does not hold up the rest.
	small, large budget
	taken        chan struct{} // closed when the queue is next emptied
	closed       bool
	added        int
	dropped      int
}

// budget is a share of the queue.
type budget struct {
	used    int
	stalled bool // waiting for room was given up
}

func newWriter(opts Options, home *home, redactor *redact.Redactor, s *store) *Writer {
	w := &Writer{
		Name: home.name, Header: opts.Header, opts: opts, home: home, redactor: redactor, store: s,
		wake: make(chan struct{}, 1), quit: make(chan struct{}), taken: make(chan struct{}),
	}
	w.workers.Go(w.keepStoring)
	w.workers.Go(w.keepSyncing)
	return w
}

// Add hands op over, to be stored in the order of these calls. It is quick unless
// the disk has fallen behind, and safe for concurrent use. Failures are counted
// and reported by Finish, after which operations are ignored.
func (w *Writer) Add(op *Operation) {
	weight := op.Weight()
	room, patience := &w.small, w.opts.Patience
	if weight >= largeWeight {
		room, patience = &w.large, patience*largePatience
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for room.used >= queueBytes && !w.closed && !room.stalled {
		w.await(room, patience)
	}
	switch {
	case w.closed:
		return
	case room.stalled:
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
}

// await is called with mu held, which it lets go of meanwhile.
func (w *Writer) await(room *budget, patience time.Duration) {
	var giveUp <-chan time.Time
	if patience > 0 {
		giveUp = time.After(patience)
	}
	taken := w.taken
	w.mu.Unlock()
	select {
	case <-taken:
		w.mu.Lock()
	case <-giveUp:
		w.report(errStalled)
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
		w.warn.Do(func() { w.opts.OnFailure(err) })
	}
}

func (w *Writer) keepStoring() {
	tick := time.NewTicker(flushEvery)
	defer tick.Stop()
	var batch []*Operation
	for last := false; !last; {
		flush := true
		select {
		case <-w.wake:
			flush = false
		case <-tick.C:
		case <-w.quit:
			last = true
		}
		w.mu.Lock()
		batch, w.queue, w.small, w.large = w.queue, batch[:0], budget{}, budget{}
		close(w.taken)
		w.taken = make(chan struct{})
		w.mu.Unlock()
		for i, op := range batch {
			if op.Weight() >= largeWeight {
				w.store.flush()
			}
			if w.store.failure == nil {
				w.redact(op)
			}
			w.store.add(op)
			batch[i] = nil
		}
		if flush {
			w.store.flush()
		}
		if w.store.failure != nil {
			w.report(w.store.failure)
		}
	}
}

func (w *Writer) redact(op *Operation) {
	httpredact.Request(w.redactor, &op.Request)
	if op.Response != nil {
		httpredact.Response(w.redactor, op.Response)
	}
	if op.Reason != "" {
		op.Reason = w.redactor.Text(op.Reason)
	}
	if at := strings.LastIndexByte(op.Destination, '@'); at >= 0 {
		scheme, _, _ := strings.Cut(op.Destination, ":")
		op.Destination = scheme + "://" + op.Destination[at+1:]
	}
}

// keepSyncing runs apart, so that a slow sync holds nothing up. The file
// remembers a failure, and the next write reports it.
func (w *Writer) keepSyncing() {
	tick := time.NewTicker(syncEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = w.store.file.Sync()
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
	Bypassed []string // see [Summary]
	Lost     int      // operations that never reached Add
	CutShort bool     // its source may have had more, so a recording that it was to overwrite stays
}

// Finish stores what is left, closes the recording and appends its record to
// the audit log. With an error, the summary still says what was stored and lost,
// and what was stored can be opened.
func (w *Writer) Finish(end Ending) (Summary, error) {
	w.stop()
	defer w.home.release()
	s := w.store
	s.summary.Lost += w.dropped + end.Lost
	s.summary.Bypassed = end.Bypassed
	if w.dropped > 0 {
		s.fail(errStalled)
	}
	var lost error
	if s.failure != nil {
		lost = fmt.Errorf("%d of %d operations were lost: %w", s.summary.Lost, s.summary.Lost+s.summary.Operations(), s.failure)
	}
	if err := errors.Join(s.end(), s.file.Close()); err != nil {
		return s.summary, errors.Join(lost, fmt.Errorf("the recording could not be finished and is marked as interrupted: %w", err))
	}
	rec := record{w.Header.ID, Digest(s.hash.Sum(nil)).String(), w.Name, w.Header.Created, w.Header.Source, s.size, s.summary}
	if err := w.home.catalog.note(rec); err != nil {
		return s.summary, errors.Join(lost, fmt.Errorf("the recording has no record in the audit log and will replay as unchecked: %w", err))
	}
	if lost != nil || end.CutShort || s.summary.States[Complete] == 0 {
		return s.summary, lost
	}
	return s.summary, w.home.dropDisplaced()
}

// UnusedPaths lists, after Finish, the redaction paths that named nothing.
func (w *Writer) UnusedPaths() []string { return w.redactor.Unused() }

// Discard removes the recording, and restores one that it was to overwrite.
func (w *Writer) Discard() error {
	w.stop()
	return errors.Join(w.store.file.Close(), w.home.abandon())
}
