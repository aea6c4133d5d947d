package reprise

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/tape"
)

// StorageError is a record, a journal or a mark that could not be written. The run
// has no result, though its effects may have happened.
type StorageError struct{ Err error }

func (e *StorageError) Error() string { return "the run could not be recorded: " + e.Err.Error() }
func (e *StorageError) Unwrap() error { return e.Err }

func storageError(err error) error {
	if err == nil {
		return nil
	}
	return &StorageError{err}
}

// trail is where one program's runs are recorded.
type trail struct {
	log    *ledger.Log
	store  ledger.Store // nil if there are no journals
	packed bool

	artifact []byte // nil for a Go function
	stored   atomic.Bool
	bound    atomic.Bool
}

// marks returns where the runs' markers are kept.
func (t *trail) marks() ledger.MarkStore {
	if t.store != nil {
		return t.store
	}
	return t.log.Marks()
}

// allMarks returns those marks first, and then any that runs of this log with another journal, or none, have left.
func (t *trail) allMarks() []ledger.MarkStore { return t.log.BoundMarks(t.marks()) }

// bind comes before any run, so that none has an effect that the log would refuse to record.
func (t *trail) bind(ctx context.Context) error {
	if t == nil || t.bound.Load() {
		return nil
	}
	if err := Bind(ctx, t.log, t.store); err != nil {
		return &StorageError{err}
	}
	t.bound.Store(true)
	return nil
}

// A lot is finished runs that wait to be recorded together.
type lot struct {
	attachments ledger.Batch
	members     []byte // of each record in turn
	ends        []int
	drafts      []ledger.Draft
	markers     []string      // and locks, which go once the records are there
	key         ledger.Digest // of its one run
	journals    journalWriter
	nonces      nonces
}

func (l *lot) reset() {
	if l.attachments.Size() > 2*groupBytes {
		l.attachments = ledger.Batch{}
	}
	l.attachments.Reset()
	l.key = ledger.Digest{}
	l.members, l.ends, l.markers = l.members[:0], l.ends[:0], l.markers[:0]
}

func (l *lot) records() []ledger.Draft {
	l.drafts = l.drafts[:0]
	start := 0
	for _, end := range l.ends {
		l.drafts, start = append(l.drafts, ledger.Draft{Kind: KindRun, Members: l.members[start:end], Key: l.key}), end
	}
	return l.drafts
}

// A completed run is all that goes into a record and its journal.
type completed struct {
	facts
	header        journalHeader
	input, output []byte
	entries       []tape.Entry
	lock          string // of its key, if it wrote
}

// newHeader starts the journal header of a run that is about to begin.
func (s *stamp) newHeader(limits journalLimits, random *nonces) journalHeader {
	h := journalHeader{Artifact: s.Artifact, Format: journalFormat, Kind: journalKind, Limits: limits, Resumes: s.Resumes}
	if s.Salted {
		random.read(h.Salt[:])
	}
	return h
}

func (t *trail) add(l *lot, s *stamp, c *completed) (err error) {
	c.facts.input, c.facts.output = c.header.fingerprint(c.input), c.header.fingerprint(c.output)
	if t.store != nil {
		if c.journal, err = l.journals.add(&l.attachments, &c.header, c.input, c.entries, c.output); err != nil {
			return &StorageError{err}
		}
	} else {
		c.marker = c.header.Marker
	}
	if !s.Salted {
		c.nonce = l.nonces.next()
	}
	l.members = s.appendMembers(l.members, &c.facts)
	l.ends = append(l.ends, len(l.members))
	if c.header.Marker != "" {
		l.markers = append(l.markers, c.header.Marker)
	}
	if c.lock != "" {
		l.markers = append(l.markers, c.lock)
	}
	return nil
}

// commit returns once the lot's records would survive a power cut. The runs have
// happened, so it goes on even if ctx has ended.
func (t *trail) commit(ctx context.Context, l *lot) ([]ledger.Position, error) {
	ctx = context.WithoutCancel(ctx)
	if t.store != nil && t.packed && (t.artifact == nil || t.stored.Load()) {
		positions, err := t.log.AppendWith(ctx, t.store, &l.attachments, l.records()...)
		return t.recorded(ctx, l, positions, err)
	}
	release, err := t.attach(ctx, l)
	if err != nil {
		return nil, err
	}
	defer release()
	return t.append(ctx, l)
}

// attach makes the lot's attachments durable, and keeps erasure out until release is called.
func (t *trail) attach(ctx context.Context, l *lot) (release func(), err error) {
	if t.store == nil || len(l.ends) == 0 {
		return func() {}, nil
	}
	w, err := t.store.NewWriter(ctx)
	if err != nil {
		return nil, &StorageError{err}
	}
	if err := t.put(ctx, w, &l.attachments); err != nil {
		return nil, &StorageError{errors.Join(err, w.Close())}
	}
	// All that the writer wrote is durable, so closing it only lets go of a lock.
	return func() { _ = w.Close() }, nil
}

func (t *trail) put(ctx context.Context, w ledger.Writer, batch *ledger.Batch) error {
	if t.artifact != nil && (!t.packed || !t.stored.Load()) {
		if _, err := w.Put(ctx, t.artifact); err != nil {
			return err
		}
		t.stored.Store(true)
	}
	if t.packed {
		return w.PutBatch(ctx, batch)
	}
	for _, data := range batch.All() {
		if _, err := w.Put(ctx, data); err != nil {
			return err
		}
	}
	return nil
}

func (t *trail) append(ctx context.Context, l *lot) ([]ledger.Position, error) {
	if len(l.ends) == 0 {
		return nil, nil
	}
	positions, err := t.log.Append(ctx, l.records()...)
	return t.recorded(ctx, l, positions, err)
}

// recorded takes the outcome of appending the lot's records.
func (t *trail) recorded(ctx context.Context, l *lot, positions []ledger.Position, err error) ([]ledger.Position, error) {
	if err != nil {
		return nil, &StorageError{err}
	}
	for _, name := range l.markers {
		// A marker that stays behind is named by its run's journal or record, so it is not reported.
		_ = t.marks().Unmark(ctx, name)
	}
	return positions, nil
}
