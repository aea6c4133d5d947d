package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

func (s *Server) showRecord(c *call) *problem {
	record, p := s.findRecord(c)
	if p != nil {
		return p
	}
	c.line = record.Line
	// Send the record's exact bytes, so that a client can hash them. An encoder might respell them.
	body := fmt.Appendf(nil, `{"line":%d,"sha256":"%s","record":%s}`, record.Line, record.Hash, record.Raw)
	c.answer(http.StatusOK, jsonType, body, newline)
	return nil
}

// findRecord returns the record at the line that the request's path gives.
func (s *Server) findRecord(c *call) (ledger.Record, *problem) {
	line, err := strconv.ParseInt(c.PathValue("line"), 10, 64)
	if err != nil || line < 1 {
		return ledger.Record{}, badInput.with("the line must be a whole number, starting from 1")
	}
	if p := s.admit(); p != nil {
		return ledger.Record{}, p
	}
	defer s.inFlight.release(1)
	record, err := s.options.Log.Record(s.runs, line)
	if errors.Is(err, ledger.ErrNoRecord) {
		return record, notFound.with("the log has no line %d", line)
	} else if err != nil {
		return record, s.readProblem(err)
	}
	return record, nil
}

// readProblem logs an error from reading the log or the store, and returns the problem for it.
func (s *Server) readProblem(err error) *problem {
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		s.Logger.Error("the chain is broken", "line", broken.Line)
		return doesNotVerify.with("the chain is broken at line %d", broken.Line)
	}
	if errors.Is(err, reprise.ErrDiverged) || errors.Is(err, reprise.ErrBadJournal) || errors.Is(err, ledger.ErrDamaged) {
		// The error may quote the run, so it is not logged.
		s.Logger.Error("a paused run does not replay; reprise replay shows which")
		return doesNotVerify.with("%v", err)
	}
	s.Logger.Error("storage cannot be read", "error", err)
	return unavailable.with("storage cannot be read; the server's log says why")
}
