package server

import (
	"errors"
	"strconv"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// resume handles POST /v1/records/{line}/resume.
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
	keyed := reprise.KeyedRequest{
		Scope: "resume " + strconv.FormatInt(paused.Line, 10),
		Key:   req.key,
		Body:  req.input,
	}
	return s.runOnce(c, keyed, func(key *reprise.Key) (*reprise.Result, error) {
		if p := s.Rules.mayResume(s.runs, paused); p != nil {
			return nil, p
		}
		c.identity = identity{paused.RuleID, paused.RuleVersion}
		result, err := s.resumer.Do(s.runs, paused.Line, req.forEngine(c, key), s.options)
		if err != nil {
			return nil, s.resumeError(paused.Line, err)
		}
		return result, nil
	})
}

// resumeError turns the errors that are specific to a resume into problems.
func (s *Server) resumeError(line int64, err error) error {
	_, refused := errors.AsType[*rule.InputError](err)
	_, unrecorded := errors.AsType[*reprise.StorageError](err)
	_, duplicate := errors.AsType[*ledger.DuplicateError](err)
	switch {
	case errors.Is(err, reprise.ErrResumed):
		return errors.Join(resumed.with("%v", err), err) // Keys.Once needs the original error to detect a retry
	case errors.Is(err, reprise.ErrNotPaused), errors.Is(err, reprise.ErrNoJournal),
		errors.Is(err, ledger.ErrNewerFormat):
		return notResumable.with("%v", err)
	case errors.Is(err, ledger.ErrMissing), errors.Is(err, reprise.ErrErased):
		return notResumable.with("the journal of line %d was erased or lost", line)
	case refused, unrecorded, duplicate, s.runs.Err() != nil:
		return err
	}
	return s.readProblem(err)
}

// findPaused returns the paused run that the request's path names. Its record must match each of hashes.
func (s *Server) findPaused(c *call, hashes []string) (*reprise.Record, *problem) {
	stored, p := s.findRecord(c)
	if p != nil {
		return nil, p
	}
	for _, text := range hashes {
		hash, err := ledger.ParseDigest(text)
		if err != nil {
			return nil, badInput.with("sha256 takes 64 hexadecimal digits")
		}
		if hash != stored.Hash {
			return nil, notResumable.with("line %d of this server's log does not have the given sha256", stored.Line)
		}
	}
	paused := new(reprise.Record)
	switch {
	case paused.Read(&stored) != nil || !paused.Paused:
		return nil, notResumable.with("line %d is not a paused run", stored.Line)
	case s.options.Journal == nil:
		return nil, notResumable.with("this server has no store for journals")
	}
	return paused, nil
}
