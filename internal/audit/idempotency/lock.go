package idempotency

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/ledger"
)

// A key's lock is a mark that holds the name of a run's marker. It is in force while that marker or its
// tombstone exists and the key has not expired; after that it is stale.
//
// Only the run that created a lock removes it. If others removed stale locks, two processes that found the same
// one stale could remove each other's new lock. Instead, the hash of a stale lock's name is the next name to try.
const lockPrefix = "lock-"

// freeLock returns the first lock name that is not taken. If an earlier lock is in force, the error
// matches [engine.ErrKeyInUse] or [runs.ErrErased].
func (key *Key) freeLock(ctx context.Context, marks ledger.MarkStore) (string, error) {
	for name := lockPrefix + key.hash.String(); ; name = lockPrefix + ledger.Sum([]byte(name)).String() {
		marker, err := marks.ReadMark(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", &engine.StorageError{Err: err}
		}
		if err := key.checkStale(ctx, marks, string(marker)); err != nil {
			return "", err
		}
	}
}

// checkStale fails if the lock of the run with the given marker is still in force.
func (key *Key) checkStale(ctx context.Context, markStore ledger.MarkStore, marker string) error {
	for _, name := range []string{marker, marks.TombstonePrefix + marker} {
		holder, there, err := marks.ReadUnrecorded(ctx, markStore, name)
		began := holder.Started.Format(time.RFC3339)
		switch {
		case err != nil:
			return &engine.StorageError{Err: err}
		case !there || time.Since(holder.Started) >= key.keys.lifetime+time.Second:
			// This mark does not keep the lock in force.
		case name == marker:
			return fmt.Errorf("%w: it began to write at %s, and is still running or was killed (marker %s)",
				engine.ErrKeyInUse, began, name)
		default:
			return fmt.Errorf("the first request with this key began to write at %s, and %w (marker %s)",
				began, runs.ErrErased, name)
		}
	}
	return nil
}

// CheckFree implements [engine.Key]. It saves a run from making effects whose result would be discarded.
func (key *Key) CheckFree(ctx context.Context) error {
	// A lock is removed only after its run's record is appended, so checking in this order cannot miss both.
	var locked error
	for _, marks := range key.keys.storage.AllMarks() {
		if locked == nil {
			_, locked = key.freeLock(ctx, marks)
		}
	}
	if err := key.checkNoRecord(ctx); err != nil {
		return err
	}
	return locked
}

// checkNoRecord returns a [*ledger.DuplicateError] if any process has recorded a run with the key.
func (key *Key) checkNoRecord(ctx context.Context) error {
	log := key.keys.storage.Log
	if err := log.Check(ctx); err != nil {
		return &engine.StorageError{Err: err}
	}
	line, err := log.FindKey(key.hash)
	if err != nil {
		return &engine.StorageError{Err: err}
	} else if line != 0 {
		return &ledger.DuplicateError{Line: line}
	}
	return nil
}

// takeLock takes the key for the run with a marker, and returns the lock's name.
func (key *Key) takeLock(ctx context.Context, marker string) (string, error) {
	for {
		name, err := key.freeLock(ctx, key.keys.storage.Marks())
		if err != nil {
			return "", err
		}
		err = key.keys.storage.Marks().Mark(ctx, name, []byte(marker))
		if err == nil {
			return name, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", &engine.StorageError{Err: err}
		}
	}
}

// Lock implements [engine.Key].
func (key *Key) Lock(ctx context.Context, marker string) (string, error) {
	name, err := key.takeLock(ctx, marker)
	if err != nil {
		return "", err
	}
	return name, key.checkNoRecord(ctx)
}
