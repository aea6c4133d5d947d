package batch

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/ledger"
)

// A startLock lets the batches of one rule begin their first runs one at a time, so that of two that begin
// together the second finds the first's marker or record. It is a mark that holds an attempt's id. As with
// a key's lock, one that a dead attempt holds is not removed at once, but gives the name of the next.
type startLock struct {
	*pastAttempts
	path []string // the stale marks that were passed, and then the one that is held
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

// await returns once a mark has gone or changed hands, or its holder is dead.
func (l *startLock) await(ctx context.Context, marks ledger.MarkStore, name string) (stale bool, err error) {
	id, err := marks.ReadMark(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, &engine.StorageError{Err: err}
	}
	// It is listed now, so that its records are looked at even if it has finished by then.
	if err := l.list(ctx); err != nil {
		return false, &engine.StorageError{Err: err}
	}
	holder := l.find(string(id))
	for {
		if now, err := marks.ReadMark(ctx, name); errors.Is(err, fs.ErrNotExist) || err == nil && string(now) != string(id) {
			return false, nil
		} else if err != nil {
			return false, &engine.StorageError{Err: err}
		}
		if holder == nil || holder.beat.showsDeath() {
			return true, nil
		}
		// Most holders leave long before a heartbeat could tell.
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

// release gives the lock up. A mark that stays behind keeps others waiting only until this attempt ends.
func (l *startLock) release(ctx context.Context) {
	for _, name := range l.path {
		_ = l.engine.Committer.Marks().Unmark(ctx, name)
	}
	l.path = nil
}
