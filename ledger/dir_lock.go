package ledger

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/wait"
)

// A store in a directory implements the grace period of a [Removal] with four lock files. A writer never waits for
// a removal, so a removal that is slow, stopped or killed delays no writer.
//
// Each open writer holds a shared lock. A removal waits for those writers by draining the lock: it takes the lock
// exclusively and releases it at once. A steady stream of new writers would starve that, so the removal first
// closes a gate, and writers that find the gate closed share a second lock instead. The next removal drains that
// one.
const (
	// removalLock is held exclusively for the whole of a removal, so that only one runs at a time.
	removalLock = ".removal"
	// gateLock is held exclusively by a removal from its snapshot to its end. The gate is then closed.
	gateLock = ".gate"
	// writerLock is shared by the writers that found the gate open. A removal drains it after closing the gate.
	writerLock = ".lock"
	// sideLock is shared by the writers that found the gate closed. The next removal drains it before its snapshot.
	sideLock = ".side"
)

// tryLock takes a lock without waiting. It returns nil and no error if someone else holds it.
func (s *dirStore) tryLock(name string, mode durable.LockMode) (*durable.File, error) {
	f, err := durable.TryOpenLocked(s.path(name), os.O_RDWR, mode)
	if errors.Is(err, fs.ErrNotExist) {
		// O_EXCL makes package durable give a file that root creates to the store's owner.
		f, err = durable.TryOpenLocked(s.path(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	}
	if errors.Is(err, fs.ErrExist) {
		f, err = durable.TryOpenLocked(s.path(name), os.O_RDWR, mode)
	}
	if errors.Is(err, durable.ErrLocked) {
		return nil, nil
	}
	return f, err
}

// awaitLock waits for a lock by polling. A blocking system call cannot be cancelled, so it could close the gate
// long after its removal had given up.
func (s *dirStore) awaitLock(ctx context.Context, name string, mode durable.LockMode) (*durable.File, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if f, err := s.tryLock(name, mode); f != nil || err != nil {
			return f, err
		}
		if err := wait.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// drain waits until nobody holds a lock.
func (s *dirStore) drain(ctx context.Context, name string) error {
	f, err := s.awaitLock(ctx, name, durable.Exclusive)
	if err != nil {
		return err
	}
	return f.Close()
}

// lockForWriting takes writerLock or, during a removal, sideLock.
func (s *dirStore) lockForWriting(ctx context.Context) (*sharedLock, error) {
	var side *durable.File
	defer func() {
		if side != nil {
			_ = side.Close() // nothing was written to it
		}
	}()
	for ctx.Err() == nil {
		gate, err := s.tryLock(gateLock, durable.Shared)
		if err != nil {
			return nil, err
		}
		if gate != nil {
			defer gate.Close()
			// This does not wait: only a removal that has closed the gate takes writerLock exclusively.
			file, err := s.awaitLock(ctx, writerLock, durable.Shared)
			return &sharedLock{file: file}, err
		}
		// The gate must be seen closed while sideLock is held, which takes a second pass of the loop. Otherwise the
		// removal could end, and the next one drain sideLock, between the two steps.
		if side != nil {
			lock := &sharedLock{file: side, duringRemoval: true}
			side = nil
			return lock, nil
		}
		// If sideLock is busy, the next removal is draining it. Then the gate is open, and the next pass sees that.
		if side, err = s.tryLock(sideLock, durable.Shared); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// lockCache lets writers that open at about the same time share one file lock.
type lockCache struct {
	mu     sync.Mutex
	latest *sharedLock
}

// A sharedLock is writerLock or sideLock, held for one or more writers. The next removal waits for it.
type sharedLock struct {
	file          *durable.File
	duringRemoval bool
	taken         time.Time
	users         int
}

// lockReuseWindow is how long new writers may reuse a sharedLock without checking the gate.
const lockReuseWindow = 20 * time.Millisecond

// acquire returns a lock for one writer. The caller must release it.
func (s *dirStore) acquire(ctx context.Context) (*sharedLock, error) {
	s.locks.mu.Lock()
	if lock := s.locks.latest; lock != nil && lock.users > 0 && time.Since(lock.taken) < lockReuseWindow {
		lock.users++
		s.locks.mu.Unlock()
		return lock, nil
	}
	s.locks.mu.Unlock()
	lock, err := s.lockForWriting(ctx)
	if err != nil {
		return nil, err
	}
	lock.taken = time.Now()
	lock.users = 1
	s.locks.mu.Lock()
	defer s.locks.mu.Unlock()
	s.locks.latest = lock
	return lock, nil
}

func (s *dirStore) release(lock *sharedLock) {
	s.locks.mu.Lock()
	defer s.locks.mu.Unlock()
	lock.users--
	if lock.users == 0 {
		_ = lock.file.Close() // nothing was written to it
	}
}
