package server

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

const keyHeader = "Idempotency-Key"

// The IETF draft requires a key to be a quoted RFC 8941 string, but most clients omit the quotes. Both are accepted.
var (
	quotedKey = regexp.MustCompile(`^"((?:[ !#-\[\]-~]|\\["\\])+)"(?:;.*)?$`)
	bareKey   = regexp.MustCompile(`^[!#-+\--~]+$`) // no comma, since a comma joins repeated headers
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// readKey returns the request's idempotency key, or "" if it has none. A problem never includes the key.
func readKey(c *call) (string, *problem) {
	const longest = 255
	values := c.Header[keyHeader]
	if values == nil {
		return "", nil
	}
	var key string
	if match := quotedKey.FindStringSubmatch(values[0]); match != nil {
		key = unescaper.Replace(match[1])
	} else if bareKey.MatchString(values[0]) {
		key = values[0]
	}
	if len(values) > 1 || key == "" || len(key) > longest {
		return "", badInput.with(
			`%s takes one key of 1 to %d ASCII characters, such as a UUID in quotes`, keyHeader, longest)
	}
	return key, nil
}

// runFunc executes a rule. Its key is nil for a request without one. Its error may be a *problem.
type runFunc func(*reprise.Key) (*reprise.Result, error)

// runOnce runs a decision or a resume and sends the response. If req has a key that was used before, it sends the
// earlier result instead of running again.
func (s *Server) runOnce(c *call, req reprise.KeyedRequest, run runFunc) *problem {
	result, err := s.runAdmitted(c, req, run)
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if err != nil {
		return s.noResult(err)
	}
	s.sendResult(c, result)
	return nil
}

// runAdmitted counts the request as in flight while it runs, but not while the client reads the response.
func (s *Server) runAdmitted(c *call, req reprise.KeyedRequest, run runFunc) (*reprise.Result, error) {
	if p := s.admit(); p != nil {
		return nil, p
	}
	defer s.inFlight.release(1)
	// Fingerprinting the body for a key copies it, and so does decoding it for the run.
	if err := c.reserve(2 * int64(len(req.Body))); err != nil {
		return nil, unavailable.with("the server is shutting down")
	}
	if req.Key == "" {
		return run(nil)
	}
	req.Reserve = c.reserve
	return s.runKeyed(req, run)
}

// runKeyed runs a request that has a key. It turns errors about the key into problems, and returns the run's own
// error unchanged.
func (s *Server) runKeyed(req reprise.KeyedRequest, run runFunc) (*reprise.Result, error) {
	var runErr error
	result, err := s.keys.Once(s.runs, req, func(key *reprise.Key) (result *reprise.Result, _ error) {
		result, runErr = run(key)
		return result, runErr
	})
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, reprise.ErrKeyReused):
		return nil, keyReused.with("%v; send a new key with a new request", err)
	case errors.Is(err, reprise.ErrKeyInUse):
		return nil, keyInUse.with("%v", err)
	case errors.Is(err, reprise.ErrErased): // the run's journal was erased, or its marker if it has no record
		return nil, answerGone.with("%v", err)
	case errors.Is(err, runErr):
		return nil, err
	case errors.Is(err, ledger.ErrMissing), errors.Is(err, reprise.ErrNoJournal):
		return nil, answerGone.with("%v", err)
	}
	return nil, s.readProblem(err)
}

// expireKeys deletes the stored answers of expired keys every hour, until ctx ends.
func (s *Server) expireKeys(ctx context.Context) {
	for {
		if err := s.keys.Expire(ctx); err != nil && ctx.Err() == nil {
			s.Logger.Error("the answers of expired keys were not removed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}
