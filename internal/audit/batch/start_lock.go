package batch

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
)

// A startLock lets the batches of one rule begin their first runs one at a time, so that if two start
// together, the second finds the first's marker or record. The lock is a mark that holds an attempt's id.
//
// A dead attempt's lock is not removed and retaken, since two waiters could then remove each other's. As with
// an idempotency key's lock, the hash of the stale lock's name gives the name of the next lock to try.
type startLock struct {
	*earlierAttempts
	path []string // the stale marks that were skipped, and then the one that is held
}

const startLockPrefix = "gate-"

func (l *startLock) isHeld() bool { return l.path != nil }

// acquire waits for as long as a live attempt holds the lock.
func (l *startLock) acquire(ctx context.Context) error {
	marks := l.engine.Committer.Marks()
	path := []string{startLockPrefix + ledger.Sum([]byte(l.engine.Template.RuleID)).String()}
	for {
		name := path[len(path)-1]
		err := marks.Mark(ctx, name, []byte(l.own))
		if err == nil {
			l.path = path
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return &engine.StorageError{Err: err}
		}
		stale, err := l.await(ctx, marks, name)
		if err != nil {
			return err
		}
		if stale {
			path = append(path, startLockPrefix+ledger.Sum([]byte(name)).String())
		}
	}
}

// await returns once a lock has been released or taken by another attempt, or its holder is dead.
func (l *startLock) await(ctx context.Context, marks ledger.MarkStore, name string) (stale bool, err error) {
	id, err := marks.ReadMark(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, &engine.StorageError{Err: err}
	}
	// List the holder now, so that its records are read even if it finishes during the wait.
	if err := l.list(ctx); err != nil {
		return false, &engine.StorageError{Err: err}
	}
	holder := l.find(string(id))
	for {
		current, err := marks.ReadMark(ctx, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return false, nil
		case err != nil:
			return false, &engine.StorageError{Err: err}
		case !bytes.Equal(current, id):
			return false, nil
		}
		if holder == nil || holder.beat.isFinal() {
			return true, nil
		}
		// Most holders release the lock well before their next heartbeat is due.
		if time.Since(holder.seenAt) > heartbeatEvery {
			if alive, err := holder.isAlive(ctx); err != nil || !alive {
				return true, err
			}
		}
		if err := pause(ctx, heartbeatEvery/50); err != nil {
			return false, err
		}
	}
}

// release removes the lock. If that fails, others wait only until this attempt ends.
func (l *startLock) release(ctx context.Context) {
	for _, name := range l.path {
		_ = l.engine.Committer.Marks().Unmark(ctx, name)
	}
	l.path = nil
}
