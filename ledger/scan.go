package ledger

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"sync"
)

// A hash chain looks sequential, but checking it is mostly parsing and hashing, and a line's hash depends only on
// that line. So a scan cuts the log into chunks of whole lines, and each of several workers takes one chunk at a time
// through five stages:
//
//	read     in order     take the next chunk from the stream
//	parse    in parallel  parse and hash its lines, and check the links inside the chunk
//	link     in order     check its first link against the previous chunk, and number its lines
//	prepare  in parallel  call Worker.Prepare
//	visit    in order     call Worker.Visit
//
// A mutex orders the reads. For the other two ordered stages, each chunk has a channel that is closed when it has
// passed the stage, and the next chunk waits for that. Errors are recorded only in the visit stage, so a scan always
// reports the earliest one in the log, whichever worker found one first.

// ScanOptions limit a scan and report its progress. The zero value scans the whole log.
type ScanOptions struct {
	// From and To are the first and last line wanted; zero leaves that end open.
	// From's link is checked. Lines before that and after To are not looked at.
	From, To int64
	// Progress is called, one call at a time, with the number of bytes scanned so far. total is an estimate, or 0
	// if there is none.
	Progress func(done, total int64)
}

// Summary is what a scan verified, up to its end or its error.
type Summary struct {
	Records int64    // how many records were verified and visited
	Head    Position // the last of them
	// Torn is the size of an unfinished line after the last record, as a crash
	// or a full disk leaves. It was never acknowledged, and the next append sets it aside.
	Torn int64
}

// Worker is the caller's part of one goroutine of [Log.ScanParallel]. Each batch
// goes to one worker's Prepare and then to the same worker's Visit, so the two
// can share state without locks. Either may be nil.
type Worker struct {
	// Prepare runs alongside other workers. If an earlier batch fails, Visit does not follow.
	Prepare func([]Record) error
	// Visit runs for one batch at a time, in the order of the log.
	Visit func([]Record) error
}

// Scan verifies the log as it stands now and passes its records to visit, in
// order, in batches that are never empty. The records are valid until visit
// returns; see [Record.Clone]. visit may be nil, and may append to the log.
//
// At the first line that is not a record or does not link to the one before it,
// Scan returns a [*BrokenError], having visited all earlier records. The last of
// those may be the one that was changed. An error from visit ends the scan and
// is returned as it is.
func (l *Log) Scan(ctx context.Context, opts ScanOptions, visit func([]Record) error) (Summary, error) {
	return l.ScanParallel(ctx, opts, func() Worker { return Worker{Visit: visit} })
}

// ScanParallel is [Log.Scan] for work that should use every core. It calls
// newWorker a few times, one call at a time.
func (l *Log) ScanParallel(ctx context.Context, opts ScanOptions, newWorker func() Worker) (Summary, error) {
	return scanLines(ctx, l.backend.Lines, opts, newWorker)
}

// A lineSource is [Backend.Lines].
type lineSource func(ctx context.Context, from int64) (io.ReadCloser, int64, error)

func scanLines(ctx context.Context, lines lineSource, opts ScanOptions, newWorker func() Worker) (Summary, error) {
	s := &scan{ctx: ctx, from: max(opts.From, 1), to: cmp.Or(opts.To, math.MaxInt64), progress: opts.Progress}
	if opts.From < 0 || s.to < s.from {
		return Summary{}, fmt.Errorf("lines %d to %d are not a range", opts.From, opts.To)
	}
	// The record before the range is read too, for its hash.
	first := max(s.from-1, 1)
	r, size, err := lines(ctx, first)
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()
	s.source = newChunker(r, first == 1)
	s.size = size
	s.head.Line = first - 1
	s.prevUnknown = first > 1

	// There are more workers than cores, to keep the cores busy while some workers wait for an ordered stage.
	const maxWorkers = 24
	s.spare = min(2*runtime.GOMAXPROCS(0), maxWorkers) - 1
	s.newWorker = newWorker
	s.work(newWorker())
	s.workers.Wait()
	return s.summary, s.err
}

// scan is the state that the workers of one scan share.
type scan struct {
	ctx      context.Context
	from, to int64
	size     int64
	progress func(done, total int64)
	workers  sync.WaitGroup

	reading   sync.Mutex
	source    *chunker
	last      stageSignals // of the chunk read last
	spare     int          // workers not yet started
	newWorker func() Worker

	// Only the worker in the link stage uses these.
	head        Position
	prevUnknown bool // the scan starts mid-log and has no record yet, so a link cannot be checked
	finished    bool // the scan has reached its last line or an error

	// Only the worker in the visit stage uses these.
	summary Summary
	done    int64
	err     error
}

// stageSignals has a channel for each ordered stage, which is closed when a chunk has passed that stage.
type stageSignals struct{ linked, visited chan struct{} }

func await(signal chan struct{}) {
	if signal != nil {
		<-signal
	}
}

// work takes chunks through the five stages until none is left.
func (s *scan) work(w Worker) {
	c := new(chunk)
	for {
		previous, current, ok := s.read(c)
		if !ok {
			return
		}
		c.parse()

		await(previous.linked)
		records, broken := s.link(c)
		close(current.linked)

		var err error
		if w.Prepare != nil && len(records) > 0 {
			err = w.Prepare(records)
		}

		await(previous.visited)
		if s.err == nil {
			s.visit(c, records, w, err, broken)
		}
		close(current.visited)
	}
}

// read fills c with the next chunk, and starts another worker if there is more to read. It returns the signals of
// the previous chunk and of this one.
func (s *scan) read(c *chunk) (previous, current stageSignals, ok bool) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if !s.source.next(s.ctx, c) {
		return previous, current, false
	}
	if s.spare > 0 && !s.source.stopped.Load() {
		s.spare--
		w := s.newWorker()
		s.workers.Go(func() { s.work(w) })
	}
	previous = s.last
	s.last = stageSignals{make(chan struct{}), make(chan struct{})}
	return previous, s.last, true
}

// link checks a chunk's first link and numbers its records. It returns those that are valid and in range, and the
// error that follows them, if any.
func (s *scan) link(c *chunk) ([]Record, error) {
	if s.finished {
		c.torn = 0
		return nil, nil
	}
	records := c.records
	f := c.flaw
	if len(records) > 0 && !s.prevUnknown && !records[0].follows(&s.head.Hash) {
		f = records[0].badLink(s.head.Hash)
		records = nil
	}
	reached := int64(len(records)) >= s.to-s.head.Line
	if reached {
		records = records[:s.to-s.head.Line]
	}
	for i := range records {
		records[i].Line = s.head.Line + 1 + int64(i)
	}
	if len(records) > 0 {
		s.head = records[len(records)-1].Position
		s.prevUnknown = false
		if records[0].Line < s.from {
			records = records[1:]
		}
	}
	var err error
	switch {
	case reached:
	case f == c.flaw && c.unfinished != nil && isTorn(c.unfinished, s.head.Line == 0):
		c.torn = len(c.unfinished)
	case f != nil:
		err = f.at(s.head.Line + 1)
	default:
		err = c.err
	}
	s.finished = reached || err != nil
	if s.finished {
		s.source.stopped.Store(true)
	}
	return records, err
}

// visit passes records to the caller and updates the summary. err is from Prepare, and broken is from link.
func (s *scan) visit(c *chunk, records []Record, w Worker, err, broken error) {
	if err == nil && len(records) > 0 {
		if w.Visit != nil {
			err = w.Visit(records)
		}
		if err == nil {
			s.summary.Records += int64(len(records))
			s.summary.Head = records[len(records)-1].Position
		}
	}
	s.summary.Torn += int64(c.torn)
	s.err = cmp.Or(err, broken)
	if s.err != nil {
		s.source.stopped.Store(true)
	} else if s.progress != nil {
		s.done += int64(len(c.text))
		s.progress(s.done, s.size)
	}
}
