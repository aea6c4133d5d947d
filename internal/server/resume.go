package server

import (
	"errors"
	"strconv"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func (s *Server) resume(c *call) *problem {
	req, p := s.readRunRequest(c, "sha256")
	if p != nil {
		return p
	}
	if p := s.storage.check(); p != nil {
		return p
	}
	paused, p := s.findPaused(c, req.query["sha256"])
	if p != nil {
		return p
	}
	keyed := reprise.KeyedRequest{Scope: "resume " + strconv.FormatInt(paused.Line, 10), Key: req.key, Body: req.input}
	return s.once(c, keyed, func(key *reprise.Key) (*reprise.Result, error) {
		if p := s.Rules.mayResume(s.runs, paused); p != nil {
			return nil, p
		}
		c.rule, c.identity = paused.RuleID, newIdentity(paused.RuleID, paused.RuleVersion)
		result, err := s.resumer.Do(s.runs, paused.Line, reprise.Request{Input: req.input, Labels: req.labels, Key: key, Reserve: c.reserve}, s.options)
		if err != nil {
			return nil, s.resumeError(paused.Line, err)
		}
		return result, nil
	})
}

// resumeError gives a problem to the errors that only a resume has.
func (s *Server) resumeError(line int64, err error) error {
	_, refused := errors.AsType[*rule.InputError](err)
	_, unrecorded := errors.AsType[*reprise.StorageError](err)
	_, taken := errors.AsType[*ledger.DuplicateError](err)
	switch {
	case errors.Is(err, reprise.ErrResumed):
		return errors.Join(resumed.with("%v", err), err) // a retry with a key is told by it
	case errors.Is(err, reprise.ErrNotPaused), errors.Is(err, reprise.ErrNoJournal), errors.Is(err, ledger.ErrNewerFormat):
		return notResumable.with("%v", err)
	case errors.Is(err, ledger.ErrMissing), errors.Is(err, reprise.ErrErased):
		return notResumable.with("line %d has had its journal erased or lost", line)
	case refused, unrecorded, taken, s.runs.Err() != nil:
		return err
	}
	return s.unread(err)
}

// findPaused returns the record that a call names, if it is of a paused run.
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
	return paused, nil
}
