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

// The locks of a store in a directory. A writer never waits for one, so a removal that is slow,
// stopped or killed holds nobody up. A removal waits for writers by draining the lock that they
// share: it takes that lock alone once no more can come, and lets go at once.
const (
	// removalLock is held by a removal throughout, to keep out the next.
	removalLock = ".removal"
	// gateLock announces a removal, which holds it from its snapshot to its end.
	gateLock = ".gate"
	// writerLock is shared by the writers that found the gate open. The removal that shuts it drains this.
	writerLock = ".lock"
	// sideLock is shared by the writers that found the gate shut. The next removal drains it before its snapshot.
	sideLock = ".side"
)

// tryLock returns nil if the lock is taken.
func (s *dirStore) tryLock(name string, mode durable.LockMode) (*durable.File, error) {
	f, err := durable.TryOpenLocked(s.path(name), os.O_RDWR, mode)
	if errors.Is(err, fs.ErrNotExist) {
		// With O_EXCL, a file that root makes goes to the store's owner.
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

// awaitLock polls. A blocking call cannot be withdrawn, so it could shut the gate long after its removal gave up.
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

func (s *dirStore) drain(ctx context.Context, name string) error {
	f, err := s.awaitLock(ctx, name, durable.Exclusive)
	if err != nil {
		return err
	}
	return f.Close()
}

// newHold takes the writer's lock or, during a removal, the side lock.
func (s *dirStore) newHold(ctx context.Context) (*hold, error) {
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
			file, err := s.awaitLock(ctx, writerLock, durable.Shared) // only whoever has shut the gate takes it alone
			return &hold{file: file}, err
		}
		// The gate must be seen shut while the side lock is held. Otherwise that removal
		// could have ended, and the next have drained the side lock, in between.
		if side != nil {
			h := &hold{file: side, duringRemoval: true}
			side = nil
			return h, nil
		}
		// If this is being drained, the gate has opened.
		if side, err = s.tryLock(sideLock, durable.Shared); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// holds lets writers that open at about the same time share one lock.
type holds struct {
	mu     sync.Mutex
	latest *hold
}

// A hold makes the next removal wait.
type hold struct {
	file          *durable.File
	duringRemoval bool
	taken         time.Time
	users         int
}

// joinFor is how long new writers may join a hold without passing the gate.
const joinFor = 20 * time.Millisecond

// join returns a hold, which the caller must leave.
func (s *dirStore) join(ctx context.Context) (*hold, error) {
	s.holds.mu.Lock()
	if h := s.holds.latest; h != nil && h.users > 0 && time.Since(h.taken) < joinFor {
		h.users++
		s.holds.mu.Unlock()
		return h, nil
	}
	s.holds.mu.Unlock()
	h, err := s.newHold(ctx)
	if err != nil {
		return nil, err
	}
	h.taken, h.users = time.Now(), 1
	s.holds.mu.Lock()
	defer s.holds.mu.Unlock()
	s.holds.latest = h
	return h, nil
}

func (s *dirStore) leave(h *hold) {
	s.holds.mu.Lock()
	defer s.holds.mu.Unlock()
	h.users--
	if h.users == 0 {
		_ = h.file.Close() // nothing was written to it
	}
}
