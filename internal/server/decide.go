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
	query, p := readQuery(c, "label", "as_of")
	if p != nil {
		return p
	}
	labels, p := readLabels(query)
	if p != nil {
		return p
	}
	input, p := s.readInput(c)
	if p != nil {
		return p
	}
	// The version is chosen once the input is here, so that a slow client cannot outlast a retirement.
	r, p := s.Rules.choose(s.runs, c.PathValue("id"), query)
	if p != nil {
		return p
	}
	c.rule = r.id
	if r.hasEffects {
		if p := s.storage.check(); p != nil {
			return p
		}
	}
	if p := s.admit(); p != nil {
		return p
	}
	result, err := func() (*reprise.Result, error) {
		defer s.inFlight.give(1)
		return r.engine.Run(s.runs, input, labels)
	}()
	if err != nil {
		return s.noResult(err)
	}
	return s.report(c, r.identity, result)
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
func (s *Server) report(c *call, who identity, result *reprise.Result) *problem {
	at := result.Record
	c.line = at.Line
	s.storage.wrote()
	s.metrics.decided(who, result, time.Since(c.began))
	if result.Status == rule.Failed {
		p := ruleFailed.with("%s", result.Error)
		p.RuleID, p.RuleVersion, p.Line, p.Hash = who.id, who.version, at.Line, at.Hash
		return p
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
	c.buffer = append(append(b, result.Output[1:]...), '\n')
	c.answer(status, jsonType, c.buffer)
	return nil
}

func (s *Server) resume(c *call) *problem {
	query, p := readQuery(c, "label", "sha256")
	if p != nil {
		return p
	}
	opts := s.options
	if opts.Labels, p = readLabels(query); p != nil {
		return p
	}
	answer, p := s.readInput(c)
	if p != nil {
		return p
	}
	if p := s.storage.check(); p != nil {
		return p
	}
	paused, p := s.findPaused(c, query["sha256"])
	if p != nil {
		return p
	}
	if p := s.admit(); p != nil {
		return p
	}
	result, err := func() (*reprise.Result, error) {
		defer s.inFlight.give(1)
		return s.resumer.Resume(s.runs, paused.Line, answer, opts)
	}()
	_, refused := errors.AsType[*rule.InputError](err)
	_, unrecorded := errors.AsType[*reprise.StorageError](err)
	switch {
	case err == nil:
		return s.report(c, newIdentity(paused.RuleID, paused.RuleVersion), result)
	case errors.Is(err, reprise.ErrResumed):
		return resumed.with("%v", err)
	case errors.Is(err, reprise.ErrNotPaused), errors.Is(err, reprise.ErrNoJournal), errors.Is(err, ledger.ErrNewerFormat):
		return notResumable.with("%v", err)
	case errors.Is(err, ledger.ErrMissing):
		return notResumable.with("line %d has had its journal erased or lost", paused.Line)
	case refused, unrecorded, s.runs.Err() != nil:
		return s.noResult(err)
	}
	return s.unread(err)
}

// findPaused returns the record that a call names, if this server may carry it on.
func (s *Server) findPaused(c *call, hashes []string) (*reprise.Record, *problem) {
	stored, p := s.findRecord(c)
	if p != nil {
		return nil, p
	}
	for _, text := range hashes {
		if hash, err := ledger.ParseDigest(text); err != nil {
			return nil, badInput.with("sha256 takes 64 hexadecimal digits")
		} else if hash != stored.Hash {
			return nil, notResumable.with("line %d of this server's log is another record than sha256 names", stored.Line)
		}
	}
	paused := new(reprise.Record)
	switch {
	case paused.Read(&stored) != nil || !paused.Paused:
		return nil, notResumable.with("line %d is not a paused run", stored.Line)
	case s.options.Journal == nil:
		return nil, notResumable.with("this server has no journal")
	}
	if p := s.Rules.mayResume(s.runs, paused); p != nil {
		return nil, p
	}
	c.rule = paused.RuleID
	return paused, nil
}
