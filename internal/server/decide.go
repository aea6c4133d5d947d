package server

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// decide handles POST /v1/rules/{id}.
func (s *Server) decide(c *call) *problem {
	req, p := s.readRunRequest(c, "as_of")
	if p != nil {
		return p
	}
	id := c.PathValue("id")
	keyed := reprise.KeyedRequest{
		Scope: "rule " + id,
		Key:   req.key,
		Body:  req.input,
		Terms: req.query.Get("as_of"),
	}
	return s.runOnce(c, keyed, func(key *reprise.Key) (*reprise.Result, error) {
		// Choose the version as late as possible. A slow client then cannot run a version that was retired while it
		// was sending, and a retry gets its first answer even if that version has been retired since.
		r, p := s.Rules.choose(s.runs, id, req.query)
		if p != nil {
			return nil, p
		}
		c.identity = r.identity
		if r.hasEffects {
			if p := s.storage.check(); p != nil {
				return nil, p
			}
		}
		return r.engine.Do(s.runs, req.forEngine(c, key))
	})
}

// admit counts a request as in flight, or refuses it. After a success the caller must call s.inFlight.release(1).
func (s *Server) admit() *problem {
	if !s.inFlight.acquire(1) {
		return overloaded.with("%d requests are in flight (serve.in_flight); nothing was run", s.Limits.InFlight)
	}
	return nil
}

// noResult returns the problem for a run that may have started but produced no decision.
func (s *Server) noResult(err error) *problem {
	if _, refused := errors.AsType[*rule.InputError](err); refused {
		return refusedInput(err)
	}
	if s.runs.Err() != nil {
		return notRecorded.with("the server stopped the run as it shut down")
	}
	s.storage.failed(err)
	if errors.Is(err, ledger.ErrCut) || errors.Is(err, ledger.ErrOtherLog) {
		return notRecorded.with(
			"the audit log has lost records, as when it is rotated; the server's log says how to recover")
	}
	return notRecorded.with("the record could not be written; the server's log says why")
}

// identity names a version of a rule.
type identity struct{ id, version string }

// decision is the start of the response to a run. The members of the run's output follow it in the same object.
type decision struct {
	Line        int64         `json:"line"`
	Hash        ledger.Digest `json:"sha256"`
	RuleID      string        `json:"rule_id"`
	RuleVersion string        `json:"rule_version"`
	Resume      string        `json:"resume,omitzero"`
}

// sendResult responds with a run whose record is durable.
func (s *Server) sendResult(c *call, result *reprise.Result) {
	at := result.Record
	c.line = at.Line
	if first := result.Earlier; first != nil {
		c.identity = identity{first.RuleID, first.RuleVersion}
		c.w.Header().Set("Idempotent-Replayed", "true")
	} else {
		s.storage.setUp()
		s.metrics.countDecision(c.identity, result, time.Since(c.began))
	}
	d := decision{Line: at.Line, Hash: at.Hash, RuleID: c.identity.id, RuleVersion: c.identity.version}
	status := http.StatusOK
	switch result.Status {
	case rule.Failed:
		p := ruleFailed.with("%s", result.Error)
		p.RuleID, p.RuleVersion = d.RuleID, d.RuleVersion
		p.Line, p.Hash = d.Line, d.Hash
		c.refuse(p)
		return
	case rule.Paused:
		status = http.StatusAccepted
		if s.options.Journal != nil {
			d.Resume = fmt.Sprintf("/v1/records/%d/resume?sha256=%s", at.Line, at.Hash)
		}
	}
	// Join the two objects as text. The output may be large, and must reach the client as it was recorded.
	head := encodeJSON(&d)
	head[len(head)-1] = ','
	c.answer(status, jsonType, head, result.Output[1:], newline)
}
