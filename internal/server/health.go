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
	// A probe writes nothing, so it passes on a full disk. It undoes a failed write only after this long.
	distrustFor = 5 * time.Second
)

// storageHealth is whether a record could be written now, as far as anyone has seen.
type storageHealth struct {
	log     *ledger.Log
	journal ledger.Store
	logger  *slog.Logger

	down        atomic.Bool
	writeFailed atomic.Int64 // when one last did, in Unix nanoseconds
}

// check keeps effects from happening when their record is likely to be lost.
func (h *storageHealth) check() *problem {
	if h.down.Load() {
		return unavailable.with("records cannot be written; the server's log says why")
	}
	return nil
}

func (h *storageHealth) failed(err error) {
	h.writeFailed.Store(time.Now().UnixNano())
	h.goDown(err)
}

func (h *storageHealth) goDown(err error) {
	if !h.down.Swap(true) {
		h.logger.Error("records cannot be written", "error", err)
	}
}

func (h *storageHealth) wrote() {
	if h.down.Load() && h.down.Swap(false) {
		h.logger.Info("records can be written again")
	}
}

func (h *storageHealth) watch(ctx context.Context) {
	var probing sync.WaitGroup
	defer probing.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
		}
		// A probe that shares a commit with runs waits as long as they do, so the time is kept here.
		outcome := make(chan error, 1)
		probing.Go(func() { outcome <- h.probe(ctx) })
		var err error
		select {
		case err = <-outcome:
		case <-time.After(probeTimeout):
			h.goDown(errors.New("storage has not answered for " + probeTimeout.String()))
			err = <-outcome
		}
		if err != nil && ctx.Err() == nil {
			h.goDown(err)
		} else if err == nil && time.Since(time.Unix(0, h.writeFailed.Load())) > distrustFor {
			h.wrote()
		}
	}
}

// probe goes as far towards appending as it can without adding anything.
func (h *storageHealth) probe(ctx context.Context) error {
	if err := marks.Bind(ctx, h.log, h.journal); err != nil {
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
	if _, p := s.Rules.now(s.runs); p != nil {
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
