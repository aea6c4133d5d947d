package ledger

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/durable"
)

// lock takes the store's lock, which writers share and a removal has alone. The
// way to it is through the gate, which a waiting removal keeps shut, so that a
// stream of overlapping writers cannot starve it.
func (s *dirStore) lock(ctx context.Context, mode durable.LockMode) (*durable.File, error) {
	gate, err := s.lockFile(ctx, gateFile, mode)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	return s.lockFile(ctx, lockFile, mode)
}

func (s *dirStore) lockFile(ctx context.Context, name string, mode durable.LockMode) (*durable.File, error) {
	f, err := durable.OpenLocked(ctx, s.path(name), os.O_RDWR, mode)
	if errors.Is(err, fs.ErrNotExist) {
		return durable.OpenLocked(ctx, s.path(name), os.O_RDWR|os.O_CREATE, mode)
	}
	return f, err
}

// holds lets writers that open at about the same time share one lock.
type holds struct {
	mu     sync.Mutex
	latest *sharedHold
}

type sharedHold struct {
	file  *durable.File
	taken time.Time
	users int
}

// joinFor is how long new writers may join a hold without passing the gate.
const joinFor = 20 * time.Millisecond

// hold keeps removals out until release is called.
func (s *dirStore) hold(ctx context.Context) (release func(), err error) {
	s.holds.mu.Lock()
	h := s.holds.latest
	if h != nil && h.users > 0 && time.Since(h.taken) < joinFor {
		h.users++
	} else {
		s.holds.mu.Unlock()
		file, err := s.lock(ctx, durable.Shared)
		if err != nil {
			return nil, err
		}
		h = &sharedHold{file: file, taken: time.Now(), users: 1}
		s.holds.mu.Lock()
		s.holds.latest = h
	}
	s.holds.mu.Unlock()
	return func() {
		s.holds.mu.Lock()
		defer s.holds.mu.Unlock()
		if h.users--; h.users == 0 {
			_ = h.file.Close() // nothing was written to it
		}
	}, nil
}
