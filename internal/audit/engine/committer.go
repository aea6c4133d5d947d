package engine

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

// Storage is a log and its store, both open for writing.
type Storage struct {
	Log   *ledger.Log
	Store ledger.Store // nil if there are no journals
}

// Marks returns where the runs' markers are kept.
func (s Storage) Marks() ledger.MarkStore {
	if s.Store != nil {
		return s.Store
	}
	return s.Log.Marks()
}

// AllMarks returns [Storage.Marks], followed by the mark stores that this log's runs used with other settings.
func (s Storage) AllMarks() []ledger.MarkStore { return s.Log.BoundMarks(s.Marks()) }

// A Committer makes the runs of one program durable. It is safe for concurrent use.
type Committer struct {
	Storage
	packed bool

	artifact []byte      // nil for a Go function
	stored   atomic.Bool // the artifact is in the store
	bound    atomic.Bool
}

// Bind must be called before any run, so that no run has an effect that the log would refuse to record.
// It does nothing if c is nil.
func (c *Committer) Bind(ctx context.Context) error {
	if c == nil || c.bound.Load() {
		return nil
	}
	if err := marks.Bind(ctx, c.Log, c.Store); err != nil {
		return &StorageError{err}
	}
	c.bound.Store(true)
	return nil
}

// commit returns once the pending runs' records are durable. The runs have already
// happened, so it continues even if ctx has ended.
func (c *Committer) commit(ctx context.Context, p *Pending) ([]ledger.Position, error) {
	ctx = context.WithoutCancel(ctx)
	if c.Store != nil && c.packed && (c.artifact == nil || c.stored.Load()) {
		positions, err := c.Log.AppendWith(ctx, c.Store, &p.attachments, p.records()...)
		return c.afterAppend(ctx, p, positions, err)
	}
	release, err := c.Attach(ctx, p)
	if err != nil {
		return nil, err
	}
	defer release()
	return c.Append(ctx, p)
}

// Attach makes the pending runs' attachments durable, and keeps erasure out until release is called.
func (c *Committer) Attach(ctx context.Context, p *Pending) (release func(), err error) {
	if c.Store == nil || len(p.ends) == 0 {
		return func() {}, nil
	}
	w, err := c.Store.NewWriter(ctx)
	if err != nil {
		return nil, &StorageError{err}
	}
	if err := c.put(ctx, w, &p.attachments); err != nil {
		return nil, &StorageError{errors.Join(err, w.Close())}
	}
	// Everything written is durable, so closing the writer only releases a lock.
	return func() { _ = w.Close() }, nil
}

func (c *Committer) put(ctx context.Context, w ledger.Writer, batch *ledger.Batch) error {
	if c.artifact != nil && !c.stored.Load() {
		if _, err := w.Put(ctx, c.artifact); err != nil {
			return err
		}
		c.stored.Store(true)
	}
	if c.packed {
		return w.PutBatch(ctx, batch)
	}
	for _, data := range batch.All() {
		if _, err := w.Put(ctx, data); err != nil {
			return err
		}
	}
	return nil
}

// Append appends the runs' records and then removes their markers. It follows [Committer.Attach].
func (c *Committer) Append(ctx context.Context, p *Pending) ([]ledger.Position, error) {
	if len(p.ends) == 0 {
		return nil, nil
	}
	positions, err := c.Log.Append(ctx, p.records()...)
	return c.afterAppend(ctx, p, positions, err)
}

// afterAppend takes the result of appending the pending runs' records, and removes their markers if it succeeded.
func (c *Committer) afterAppend(ctx context.Context, p *Pending, positions []ledger.Position, err error,
) ([]ledger.Position, error) {
	if err != nil {
		return nil, &StorageError{err}
	}
	for _, name := range p.markers {
		// A leftover marker is harmless: its run's journal or record names it, so verification ignores it.
		_ = c.Marks().Unmark(ctx, name)
	}
	return positions, nil
}

// beginWriting creates a run's marker, and then checks that the run may write: the log would accept
// its record, no other run has its key, and no other attempt has taken its batch over. It returns
// the name of the key's lock. key and attempt may be nil.
func (c *Committer) beginWriting(ctx context.Context, u marks.Unrecorded, key Key, attempt Attempt,
) (lock string, err error) {
	if err := marks.WriteUnrecorded(ctx, c.Marks(), u); err != nil {
		return "", &StorageError{err}
	}
	if key == nil {
		err = AsStorageError(c.Log.Check(ctx))
	} else {
		lock, err = key.Lock(ctx, u.Mark)
	}
	if err == nil && attempt != nil {
		err = attempt.BeginWrite(ctx)
	}
	if err != nil {
		// Nothing was written. If the marker cannot be removed, that errs on the safe side.
		_ = c.Marks().Unmark(context.WithoutCancel(ctx), u.Mark)
	}
	return lock, err
}
