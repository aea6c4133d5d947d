package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/ledger/internal/group"
)

// Log is an audit log. It is safe for concurrent use, and any number of
// processes may have the same log open.
type Log struct {
	backend Backend
	now     func() time.Time
	queue   *group.Queue[[]*request]

	// Only the commit in progress uses these.
	lines []byte   // a buffer that each commit reuses
	seen  Position // the head after the last commit, or else at opening

	// attachQueue groups the calls of AppendWith and submits them to queue. It is separate so that a slow store
	// does not delay plain appends.
	attachQueue *group.Queue[*attachedRequest]
	joined      Batch // a buffer that each of its commits reuses

	mu       sync.Mutex
	bindings []*binding // copied on write, so a reader may keep the slice

	indexing sync.Mutex
	keys     atomic.Pointer[keyIndex]
}

// Backend keeps the lines of a log. It need not understand them: [Log] builds
// and checks the chain. Its methods may be called concurrently, except that
// one Extend finishes before the next begins.
type Backend interface {
	// Extend locks the log against all other writers, passes the log's end to build, and adds the lines that build
	// returns. Each ends in "\n", and last is the position of the last. Extend returns nil only once they would
	// survive a power cut, and never adds them twice. It may call build again if the lines of the earlier call were
	// certainly not added.
	Extend(ctx context.Context, build func(tail Tail) (lines []byte, last Position)) error
	// Head returns the position of the last record, which is durable.
	Head(ctx context.Context) (Position, error)
	// Lines streams the log from the given line to where it ends now. size is
	// about how many bytes that is, or 0 if that is not known.
	Lines(ctx context.Context, from int64) (r io.ReadCloser, size int64, err error)
	// Marks returns the marks that are kept with the log itself, the same each time.
	Marks() MarkStore
	// String names the log in messages. It holds no secret.
	String() string
	Close() error
}

// Tail is the end of a log, read while [Backend.Extend] holds the lock.
type Tail interface {
	// Head returns the position of the last record.
	Head() Position
	// Lines streams the log from a line that is not past the head. It suits lines near the end.
	Lines(ctx context.Context, from int64) (io.Reader, error)
}

// Options are the settings for opening a log or a store.
type Options struct {
	// Write allows changes, and creates the log or store if it is not there.
	// Opening then fails unless changes are possible.
	Write bool
	// MustExist stops Write from creating anything.
	MustExist bool
	// Seen is a record that the log must still have at every append; otherwise the error matches [ErrCut]. If it is
	// zero, [OpenFile] and the other back ends set it to the head that they find.
	Seen Position
	// Now gives the time of new records. The default is [time.Now].
	Now func() time.Time
	// OnTorn is called when an append has moved a torn last line to the file at path.
	OnTorn func(path string)
}

// NewLog returns the log that backend keeps. Of opts it uses Write, Seen and Now.
func NewLog(backend Backend, opts Options) *Log {
	l := &Log{backend: backend, now: opts.Now, seen: opts.Seen}
	if l.now == nil {
		l.now = time.Now
	}
	if opts.Write {
		l.queue = group.New(l.commit)
		l.attachQueue = group.NewGathering(l.commitAttached, maxGatherWait)
	}
	return l
}

// String names the log, without any password.
func (l *Log) String() string { return l.backend.String() }

// Close waits for the appends in progress and releases the log.
func (l *Log) Close() error {
	if l.queue != nil {
		l.attachQueue.Close()
		l.queue.Close()
	}
	for _, b := range l.boundStores() {
		b.flush()
	}
	var err error
	if index := l.keys.Load(); index != nil {
		err = index.close()
	}
	return errors.Join(err, l.backend.Close())
}

// Marks returns a place for the marks of a log that has no [Store]: the directory PATH.marks
// beside a file, or a table in a database.
func (l *Log) Marks() MarkStore { return l.backend.Marks() }

// Head returns the position of the last record, having made sure that it would
// survive a power cut. It does not verify the chain.
func (l *Log) Head(ctx context.Context) (Position, error) { return l.backend.Head(ctx) }

// Record returns the record at a line. It checks the links on either side of
// it, and no others. If there is none the error matches [ErrNoRecord].
func (l *Log) Record(ctx context.Context, line int64) (Record, error) {
	var found Record
	if line >= 1 {
		_, err := l.Scan(ctx, ScanOptions{From: line, To: max(line, line+1)}, func(records []Record) error {
			if records[0].Line == line {
				found = records[0].Clone()
			}
			return nil
		})
		if err != nil {
			return Record{}, err
		}
	}
	if found.Raw == nil {
		if head, err := l.Head(ctx); err == nil && line > head.Line {
			return Record{}, fmt.Errorf("%w: line %d is past the end of %s, which is line %d", ErrNoRecord, line, l, head.Line)
		}
		return Record{}, fmt.Errorf("line %d: %w", line, ErrNoRecord)
	}
	return found, nil
}

// Has reports whether the log has the record at a position. It is true for the zero Position.
func (l *Log) Has(ctx context.Context, at Position) (bool, error) {
	if at.Line == 0 {
		return true, nil
	}
	record, err := l.Record(ctx, at.Line)
	if errors.Is(err, ErrNoRecord) {
		return false, nil
	}
	return record.Hash == at.Hash, err
}

// Find verifies the whole chain and returns the record with the given hash. If
// there is none the error matches [ErrNoRecord].
func (l *Log) Find(ctx context.Context, hash Digest) (Record, error) {
	var found Record
	_, err := l.Scan(ctx, ScanOptions{}, func(records []Record) error {
		for i := range records {
			if records[i].Hash == hash {
				found = records[i].Clone()
			}
		}
		return nil
	})
	if err != nil {
		return Record{}, err
	}
	if found.Raw == nil {
		return Record{}, fmt.Errorf("hash %s: %w", hash, ErrNoRecord)
	}
	return found, nil
}
