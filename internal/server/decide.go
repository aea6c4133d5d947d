package server

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func (s *Server) decide(c *call) *problem {
	req, p := s.readRunRequest(c, "as_of")
	if p != nil {
		return p
	}
	id := c.PathValue("id")
	keyed := reprise.KeyedRequest{Scope: "rule " + id, Key: req.key, Body: req.input, Terms: req.query.Get("as_of")}
	return s.once(c, keyed, func(key *reprise.Key) (*reprise.Result, error) {
		// The version is chosen only now, so that a slow client cannot outlast a retirement, and a retry can.
		r, p := s.Rules.choose(s.runs, id, req.query)
		if p != nil {
			return nil, p
		}
		c.rule, c.identity = r.id, r.identity
		if r.hasEffects {
			if p := s.storage.check(); p != nil {
				return nil, p
			}
		}
		return r.engine.Do(s.runs, reprise.Request{Input: req.input, Labels: req.labels, Key: key, Reserve: c.reserve})
	})
}

// admit takes a place among the requests in flight, which the caller must give back.
func (s *Server) admit() *problem {
	if !s.inFlight.take(1) {
		return overloaded.with("%d requests are in flight (serve.in_flight); nothing was run", s.Limits.InFlight)
	}
	return nil
}

// noResult says why a run that may have begun has no decision.
func (s *Server) noResult(err error) *problem {
	if _, refused := errors.AsType[*rule.InputError](err); refused {
		return badInput.with("%v", err)
	}
	if s.runs.Err() != nil {
		return notRecorded.with("the server stopped the run as it shut down")
	}
	s.storage.failed(err)
	if errors.Is(err, ledger.ErrCut) || errors.Is(err, ledger.ErrOtherLog) {
		return notRecorded.with("the audit log has lost records, as when it is rotated; the server's log says how to recover")
	}
	return notRecorded.with("the record could not be written; the server's log says why")
}

// identity is a rule's id and version, and the members of an answer that name them.
type identity struct{ id, version, members string }

func newIdentity(id, version string) identity {
	members := value.AppendString([]byte(`"rule_id":`), id)
	members = value.AppendString(append(members, `,"rule_version":`...), version)
	return identity{id, version, string(members)}
}

// report answers with a run that has its record.
func (s *Server) report(c *call, result *reprise.Result) {
	at, who := result.Record, c.identity
	c.line = at.Line
	if first := result.Earlier; first != nil {
		c.rule, who = first.RuleID, newIdentity(first.RuleID, first.RuleVersion)
		c.w.Header().Set("Idempotent-Replayed", "true")
	} else {
		s.storage.wrote()
		s.metrics.decided(who, result, time.Since(c.began))
	}
	if result.Status == rule.Failed {
		p := ruleFailed.with("%s", result.Error)
		p.RuleID, p.RuleVersion, p.Line, p.Hash = who.id, who.version, at.Line, at.Hash
		c.refuse(p)
		return
	}
	status := http.StatusOK
	b := strconv.AppendInt(append(c.buffer[:0], `{"line":`...), at.Line, 10)
	b = hex.AppendEncode(append(b, `,"sha256":"`...), at.Hash[:])
	b = append(append(append(b, `",`...), who.members...), ',')
	if result.Status == rule.Paused {
		status = http.StatusAccepted
		if s.options.Journal != nil {
			b = fmt.Appendf(b, `"resume":"/v1/records/%d/resume?sha256=%s",`, at.Line, at.Hash)
		}
	}
	if len(result.Output) > mostKept {
		c.answer(status, jsonType, b, result.Output[1:], []byte("\n"))
		return
	}
	c.buffer = append(append(b, result.Output[1:]...), '\n')
	c.answer(status, jsonType, c.buffer)
}
