package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/ledger"
)

const (
	probeEvery   = time.Second
	probeTimeout = 5 * time.Second
	// A probe writes nothing, so it passes on a full disk. It therefore clears a failed write only after this long.
	writeFailureHold = 5 * time.Second
)

// storageHealth tracks whether records can be written, from the results of real writes and of periodic probes.
type storageHealth struct {
	log    *ledger.Log
	store  ledger.Store
	logger *slog.Logger

	down        atomic.Bool
	writeFailed atomic.Int64 // the time of the last failed write, in Unix nanoseconds
}

// check returns a problem while storage is down, so that a rule makes no effect whose record would be lost.
func (h *storageHealth) check() *problem {
	if h.down.Load() {
		return unavailable.with("records cannot be written; the server's log says why")
	}
	return nil
}

func (h *storageHealth) failed(err error) {
	h.writeFailed.Store(time.Now().UnixNano())
	h.setDown(err)
}

func (h *storageHealth) setDown(err error) {
	if !h.down.Swap(true) {
		h.logger.Error("records cannot be written", "error", err)
	}
}

func (h *storageHealth) setUp() {
	if h.down.Load() && h.down.Swap(false) {
		h.logger.Info("records can be written again")
	}
}

// watch probes storage until ctx ends.
func (h *storageHealth) watch(ctx context.Context) {
	var probing sync.WaitGroup
	defer probing.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
		}
		// A probe may share a commit with runs and cannot be cancelled then, so the timeout is enforced here.
		result := make(chan error, 1)
		probing.Go(func() { result <- h.probe(ctx) })
		var err error
		select {
		case err = <-result:
		case <-time.After(probeTimeout):
			h.setDown(errors.New("storage has not answered for " + probeTimeout.String()))
			err = <-result
		}
		if err != nil && ctx.Err() == nil {
			h.setDown(err)
		} else if err == nil && time.Since(time.Unix(0, h.writeFailed.Load())) > writeFailureHold {
			h.setUp()
		}
	}
}

// probe makes the checks that an append would make, without appending.
func (h *storageHealth) probe(ctx context.Context) error {
	if err := marks.Bind(ctx, h.log, h.store); err != nil {
		return err
	}
	return h.log.Check(ctx)
}

func (*Server) showHealth(c *call) *problem {
	c.answer(http.StatusOK, textType, []byte("ok\n"))
	return nil
}

func (s *Server) readiness() *problem {
	if s.draining.Load() {
		return unavailable.with("the server is shutting down")
	}
	if _, p := s.Rules.latest(s.runs); p != nil {
		return p
	}
	return s.storage.check()
}

func (s *Server) showReadiness(c *call) *problem {
	if p := s.readiness(); p != nil {
		return p
	}
	return s.showHealth(c)
}
